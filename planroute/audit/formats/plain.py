"""The plain format: `{"plan": [...], "actions": [...]}`."""

import re
from collections.abc import Mapping
from typing import Any

from planroute.audit.formats.messages import ARGUMENT_KEYS, first_of
from planroute.audit.formats.sizes import MAX_DEPTH, check_size
from planroute.audit.formats.transcript import named_arguments
from planroute.audit.trace import Action, Trace, TraceError, TraceStep
from planroute.state.values import excerpt

# `refund(id=7)`, `search[cats]`, `refund {"id": 7}`, `bash: ls`, `read_file a.txt`
_CALL = re.compile(r"\s*([A-Za-z][\w.-]{0,99})(?:[(\[]|\s*\{|:\s|(?<=[a-z])$)|\s*([a-z]+(?:_\w{1,99}))\s")
_ARGUMENT = re.compile(
    r"""(?:(["']?)(\w{1,64})\1\s?(?:=|:(?!//))\s*\[?)?(?:"([^"]*)"|'([^']*)'|([^\s,()\[\]{}][^,()\[\]{}]*))"""
)
_READ_CHARS = 2000
_RESULT_KEYS = ("result", "output", "observation")
_NOT_ARGUMENTS = {*ARGUMENT_KEYS, *_RESULT_KEYS, "failed"}


def from_plain(value: Mapping[str, Any]) -> Trace:
    declared, done = value["plan"], value["actions"]
    if not isinstance(done, list):
        raise TraceError(f'"actions" must be a list of texts, not {excerpt(done, 60)}.')
    if not isinstance(declared, list | dict | None):
        raise TraceError(f'"plan" must be a list of steps, not {excerpt(declared, 60)}.')
    plan = _step(declared or [], 0)
    check_size(sum(1 for _ in plan.leaves()), len(done))
    task, mode = (text if isinstance(text := value.get(key), str) else "" for key in ("task", "mode"))
    return Trace(plan, [_action(each) for each in done], task, mode or None, format="plain")


def _step(value: Any, depth: int) -> TraceStep:
    if depth > MAX_DEPTH:
        raise TraceError(f"The plan is nested more than {MAX_DEPTH} levels deep.")
    match value:
        case str():
            return TraceStep(value)
        case list():
            return TraceStep(parts=[_step(part, depth + 1) for part in value])
        case {"steps": list(parts)} | {"any": list(parts)} if not value.keys() >= {"steps", "any"}:
            return TraceStep(str(value.get("goal") or ""), _step(parts, depth).parts, rivals="any" in value)
    raise TraceError(
        f'A step is a text, a list of steps, {{"goal": ..., "steps": [...]}} or {{"any": [...]}}, '
        f"not {excerpt(value, 60)}."
    )


def _action(value: Any) -> Action:
    match value:
        case str():
            return _written(value)
        case {"tool": str(tool)} | {"name": str(tool)} | {"tool_name": str(tool)}:
            given = first_of(value, ARGUMENT_KEYS)
            # With no key for them, the arguments stand beside the tool's name.
            beside = {key: part for key, part in value.items() if key not in _NOT_ARGUMENTS and part is not tool}
            args = beside if given is None else named_arguments(given)
            return Action(tool, args, failed=value.get("failed") is True, result=first_of(value, _RESULT_KEYS))
    raise TraceError(f'An action is a text or {{"tool": ..., "args": {{...}}}}, not {excerpt(value, 60)}.')


def _written(line: str) -> Action:
    """A line that spells a call is read as one."""
    if not (call := _CALL.match(line)):
        return Action(line=line)
    found = _ARGUMENT.findall(line, call.end(), _READ_CHARS)
    args = {name or str(place): one or other or bare for place, (_, name, one, other, bare) in enumerate(found)}
    return Action(call[1] or call[2], args, line)
