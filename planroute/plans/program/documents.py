"""A program as a caller gives it: its text, or an object with the text under "program"."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from planroute.plans.check import changed_tools, format_faults, input_faults
from planroute.plans.program.compiler import Compiled
from planroute.state.errors import Faults
from planroute.state.plan import Program
from planroute.state.values import decoded
from planroute.tools.tool import Toolbox


def is_program(raw: Any) -> bool:
    return isinstance(raw, str) or (isinstance(raw, dict) and "program" in raw)


def checked_program(
    raw: Any,
    compile: Callable[[str], Compiled],
    max_steps: int,
    first_step: int = 1,
    *,
    tools: Toolbox | None = None,
    inputs: Mapping[str, Any] | None = None,
) -> Program:
    """Raises Faults. The steps of a stored program are a view of its text, and so are worked out anew.

    Its `signatures` are compared with `tools`, and `inputs` with its schemas for them, if these are given.
    """
    fields = {"program": raw} if isinstance(raw, str) else {key: part for key, part in raw.items() if key != "steps"}
    if not isinstance(fields["program"], str):
        raise Faults('"program" must be the text of a Python program')
    if isinstance(decoded(fields["program"]), dict | list):
        # It is Python too, and would complete without making a call.
        raise Faults("this text is JSON, and not a program; pass a plan file as a dict")
    if "answer" in fields:
        raise Faults('a program has no "answer": it calls reply(text)')
    try:
        declared = Program.model_validate({**fields, "steps": []})
    except ValidationError as error:
        faults = [*format_faults(error, Program)]
    else:
        faults = [*changed_tools(declared.signatures, tools or {}), *input_faults(declared.inputs, inputs)]
    try:
        compiled = compile(fields["program"])
    except Faults as error:
        raise Faults(*faults, *error.faults) from None
    if len(compiled.steps) > max_steps:
        faults.append(f"the plan has {len(compiled.steps)} steps, and the limit is max_steps={max_steps}")
    if faults:
        raise Faults(*faults)
    return compiled.program(first_step, **fields)
