"""A program as a caller gives it: its text, or an object with the text under "program"."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from planroute.plans.check import format_faults
from planroute.plans.program.compiler import Compiled
from planroute.state.errors import Faults
from planroute.state.plan import Program


def is_program(raw: Any) -> bool:
    return isinstance(raw, str) or (isinstance(raw, dict) and "program" in raw)


def checked_program(raw: Any, compile: Callable[[str], Compiled], max_steps: int, first_step: int = 1) -> Program:
    """Raises Faults. The steps of a stored program are a view of its text, and so are worked out anew."""
    fields = {"program": raw} if isinstance(raw, str) else {key: part for key, part in raw.items() if key != "steps"}
    if not isinstance(fields["program"], str):
        raise Faults('"program" must be the text of a Python program')
    if "answer" in fields:
        raise Faults('a program has no "answer": it calls reply(text)')
    compiled = compile(fields["program"])
    if len(compiled.steps) > max_steps:
        raise Faults(f"the plan has {len(compiled.steps)} steps, and the limit is max_steps={max_steps}")
    try:
        return compiled.program(first_step, **fields)
    except ValidationError as error:
        raise Faults(*format_faults(error, Program)) from None
