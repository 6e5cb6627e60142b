"""The check of a whole plan, before any of it runs. It reports every fault at once."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from planroute.plans.references import ESCAPE, NOTHING, Reference, Unresolved, dig, mistyped, references, whole
from planroute.plans.signatures import changes
from planroute.plans.uses import Use, is_item, uses
from planroute.state.errors import Faults
from planroute.state.plan import Condition, Plan, Step, Subgoal
from planroute.state.values import Schema, decoded, excerpt
from planroute.tools.schemas import (
    branches,
    can_fit,
    mismatches,
    schema_at,
    schema_fault,
    type_name,
    type_text,
)
from planroute.tools.tool import Toolbox

P = TypeVar("P", bound=Plan)

# OpenAI takes 128 tools in a request, and one is the worker's own.
MAX_GOAL_TOOLS = 127

_CLOCK: Schema = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("now", "today", "timezone")},
    "additionalProperties": False,
}


def checked_plan(
    raw: Any,
    tools: Toolbox,
    *,
    max_steps: int,
    known: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
    kind: type[P] = Plan,  # type: ignore[assignment]
) -> P:
    """Parse and check a plan, or raise Faults.

    `known` has the results of finished steps. With `inputs` None, any `${inputs.NAME}` is taken on trust.
    """
    if not isinstance(raw, dict) or not isinstance(raw.get("steps"), list):
        raise Faults(f'a plan is an object with a list of "steps", not {excerpt(raw, 80)}')
    if len(raw["steps"]) > max_steps:
        raise Faults(f"the plan has {len(raw['steps'])} steps, and the limit is max_steps={max_steps}")
    faults: list[str] = []
    checker = _Checker(tools, {**(known or {}), **({} if inputs is None else {"inputs": inputs})})
    step_kind = Subgoal if kind is not Plan else Step
    steps = []
    for number, entry in enumerate(raw["steps"], 1):
        step_id = entry.get("id") if isinstance(entry, dict) else None
        label = f"step {excerpt(step_id or number, 64)}"
        try:
            steps.append(step_kind.model_validate(entry))
        except ValidationError as error:
            faults.extend(f"{label}: {fault}" for fault in format_faults(error, step_kind))
            checker.schemas[str(step_id)] = {}
        else:
            faults.extend(f"{label}: {fault}" for fault in checker.step_faults(steps[-1]))
    for reference, _, _ in references(raw.get("answer")):
        faults.extend(f"answer: {fault}" for fault in checker.use_faults(Use(reference, "", None, False)))
    faults.extend(f"answer: {fault}" for fault in checker.typing_faults(raw.get("answer")))
    try:
        plan = kind.model_validate({**raw, "steps": steps})
    except ValidationError as error:
        faults.extend(format_faults(error, kind))
    else:
        faults[:0] = [*changed_tools(plan.signatures, tools), *input_faults(plan.inputs, inputs)]
    if faults:
        raise Faults(*dict.fromkeys(faults))
    return plan


def changed_tools(signatures: Mapping[str, Mapping[str, str]], tools: Toolbox) -> Iterator[str]:
    for name, then in signatures.items():
        if name in tools:
            yield from (f"the tool {name} has changed: {change}" for change in changes(then, tools[name]))


def input_faults(schemas: dict[str, Schema], given: Mapping[str, Any] | None) -> Iterator[str]:
    declared = {"properties": schemas, "required": [*schemas], "additionalProperties": False}
    if schemas and (fault := schema_fault(declared, lambda _: False)):
        yield f"inputs: {fault}"
    elif schemas and given is not None:
        yield from (f"input {found}" for found in mismatches(dict(given), declared))


def format_faults(error: ValidationError, kind: type[Plan | Step]) -> Iterator[str]:
    for each in error.errors():
        field = ".".join(map(str, each["loc"]))
        if each["type"] == "extra_forbidden":
            yield f"unknown key {excerpt(field, 64)!r}{suggestion(field, kind.model_fields)}"
        else:
            yield f"{field}: {each['msg'].removeprefix('Value error, ')}".removeprefix(": ")


def suggestion(name: str, options: Any) -> str:
    close = difflib.get_close_matches(name[:64].lower(), options, n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def _holds_reference(value: Any) -> bool:
    return next(references(value), None) is not None


class _Checker:
    def __init__(self, tools: Toolbox, values: Mapping[str, Any]) -> None:
        self.tools = tools
        self.values = values
        self.schemas: dict[str, Schema] = {"inputs": {}, "clock": _CLOCK}
        self.ids: set[str] = set()

    def step_faults(self, step: Step) -> Iterator[str]:
        if step.id == "inputs":
            yield "the id 'inputs' is taken by the turn's inputs"
        elif step.id in self.ids or step.id in self.values:
            yield f"an earlier step has this id; ids must be unique, so call this one {step.id}_2"
        yield from self._shape_faults(step)
        for name in step.tool_names:
            if name not in self.tools:
                yield f"there is no tool {excerpt(name, 64)!r}{suggestion(name, self.tools)}"
        yield from self._call_faults(step.tool, step.args)
        if step.fallback:
            yield from self._call_faults(step.fallback.tool, step.fallback.args)
        texts = [step.args, step.fallback and step.fallback.args, step.goal]
        yield from self.typing_faults(texts, *(["item"] if step.for_each else []))
        rules = {
            "expect": step.expect,
            "when.fits": step.when.fits if isinstance(step.when, Condition) else None,
        }
        broken = {part: fault for part, rule in rules.items() if rule and (fault := schema_fault(rule, whole))}
        yield from (f"{part}: {fault}" for part, fault in broken.items())
        for use in uses(step, self.tools):
            if is_item(step, use.reference):
                if use.where.startswith(("when", "for_each")):
                    yield f"{use.where} cannot use ${{item}}: it is decided once, for the whole step"
                elif source := whole(step.for_each):
                    yield from self._fit_faults(use, self._item_schema(source))
            else:
                yield from self.use_faults(use)
        for need in step.needs if isinstance(step, Subgoal) else ():
            if need not in self.ids and need not in self.values:
                yield f"it needs {need!r}, which is not an earlier subgoal"
        self.ids.add(step.id)
        self.schemas[step.id] = {} if broken else self._result_schema(step)

    def typing_faults(self, value: Any, *more_roots: str) -> Iterator[str]:
        for text in mistyped(value, {*self.schemas, *self.values, *more_roots}):
            literal = f"write {ESCAPE} for ${{" if text.startswith("${") else f"put {NOTHING} before the name"
            yield f"{excerpt(text, 64)} is no reference; write ${{step.field}}, or if it is meant as text, {literal}"

    def _shape_faults(self, step: Step) -> Iterator[str]:
        if (step.tool is None) == (step.goal is None):
            yield 'a step has either a "tool" or a "goal"'
        elif step.goal and step.args:
            yield 'a goal step has no "args"'
        elif step.tool and step.tools:
            yield 'a call step has no "tools"'
        if len(step.tools) > MAX_GOAL_TOOLS and not (isinstance(step, Subgoal) and step.split):
            yield f"a goal step may have {MAX_GOAL_TOOLS} tools at most; name those that it needs"
        condition = step.when.value if isinstance(step.when, Condition) else step.when
        for part, value in (("when", condition), ("for_each", step.for_each)):
            if value is not None and not whole(value):
                yield f"{part} must be one reference, such as ${{step.field}}; nothing is evaluated"
        planned = [step.tool] if step.tool else step.tools
        writes = [name for name in planned if name in self.tools and self.tools[name].effect == "write"]
        if step.retries and writes:
            yield f"{writes[0]} is a write, and a write is never retried; drop retries, or mark it idempotent"

    def _call_faults(self, name: str | None, args: dict[str, Any]) -> Iterator[str]:
        if name in self.tools:
            tool = self.tools[name]
            held = [*references(args)]
            for found in mismatches(args, tool.accepts, _holds_reference) if held else tool.misfits(args):
                yield f"{name} argument {found}"
            for reference, at, alone in held:
                if not alone and not can_fit({"type": "string"}, schema_at(tool.accepts, at)):
                    yield f"{name} argument {'.'.join(at)} takes no text, so {reference} must stand alone"

    def use_faults(self, use: Use) -> Iterator[str]:
        reference = use.reference
        if reference.root in self.values and reference.root not in self.ids:
            try:
                value = decoded(dig(self.values[reference.root], reference.path, reference.root))
            except Unresolved as error:
                if use.certain or reference.root == "inputs":
                    yield f"{reference} does not resolve: {error}"
            else:
                if not isinstance(value, dict | list) and not can_fit({"type": type_name(value)}, use.wants):
                    yield f"{reference} is {excerpt(repr(value))}, but {use.where} takes {type_text(use.wants)}"
        elif reference.root in self.schemas:
            yield from self._fit_faults(use, self.schemas[reference.root])
        else:
            hint = f"; write {ESCAPE} for a literal ${{" if reference.root.isupper() else ""
            if reference.root in self.tools:
                yield f"{reference} needs a step with the tool and the id {reference.root} before it; add that step"
                return
            yield f"{reference} does not point to an earlier step{suggestion(reference.root, self.ids) or hint}"

    def _fit_faults(self, use: Use, source: Schema) -> Iterator[str]:
        reference = use.reference
        gives = schema_at(source, reference.path)
        if gives is None:
            yield f"{reference} does not exist: {reference.root} gives {type_text(source)}"
        elif use.wants is not None and not can_fit(gives, use.wants):
            yield f"{reference} is {type_text(gives)}, but {use.where} takes {type_text(use.wants)}"

    def _item_schema(self, source: Reference) -> Schema:
        return schema_at(self.schemas.get(source.root, {}), (*source.path, "0")) or {}

    def _result_schema(self, step: Step) -> Schema:
        names = [step.tool, step.fallback.tool] if step.fallback else [step.tool]
        options = [self.tools[name].promised if name in self.tools else {} for name in names]
        if step.defaults:
            one: Schema = {}
        elif all(options):
            one = {"anyOf": [branch for option in options for branch in branches(option)]}
        else:
            one = step.expect or {}
        return {"type": "array", "items": one} if step.for_each else one
