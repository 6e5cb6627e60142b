"""A plan's steps as they were declared, and the outline that a baseline's loop was shown but not held to."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any

from planroute.audit.trace import TraceStep
from planroute.plans.names import functions
from planroute.plans.program.parse import parse
from planroute.state.errors import Faults
from planroute.state.journal import Journal
from planroute.state.modes import BASELINES
from planroute.state.plan import Statement, Step, stored_plan

_ENDINGS = {"reply", "ask", "fail"}
_BRANCHES = (
    ast.If,
    ast.IfExp,
    ast.BoolOp,
    ast.For,
    ast.While,
    ast.comprehension,
    ast.Try,
    ast.Match,
    ast.Lambda,
    ast.FunctionDef,
)


def declared_step(step: Step, name: str) -> TraceStep:
    tools = (*step.tool_names,)
    if isinstance(step, Statement):
        return TraceStep(step.text, id=name, kind="code", tools=tools)
    return TraceStep(step.text, id=name, kind="call" if step.tool else "goal", tools=tools)


def outline_of(journal: Journal) -> TraceStep | None:
    """A baseline's plan is what its loop was shown, if anything. Which call served which step is for the rules."""
    if not journal.dispatch or journal.dispatch["mode"] not in BASELINES:
        return None
    planned = stored_plan(journal.outline).steps if journal.outline else []
    steps = [declared_step(step, step.id) for step in planned]
    expect_calls(zip(steps, planned, strict=True))
    return TraceStep(parts=steps)


def expect_calls(plan: Iterable[tuple[TraceStep, Step]]) -> None:
    """Note on each step of one plan the calls that its text alone promises, with no knowledge of how it ran."""
    may_have_ended = False
    for step, planned in plan:
        if isinstance(planned, Statement):
            nodes = _nodes(step.text)
            calls = [(n.func.id, n) for n in nodes if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)]
            called, words = {word for word, _ in calls}, functions(step.tools)
            step.needs = [need for tool, word in words.items() for need in _calls_of(tool, word, calls)]
            # The text does not tell which way a program goes, in a helper function or a goal either.
            is_plain = called >= {*words.values()} and not any(isinstance(node, _BRANCHES) for node in nodes)
            step.optional = may_have_ended or not is_plain
            may_have_ended |= bool(called & _ENDINGS)
            continue
        step.optional = bool(planned.when or planned.for_each)
        if planned.tool:
            call = TraceStep(planned.tool, kind="call", tools=(planned.tool,))
            call.constants = [(name, value) for name, value in planned.args.items() if _is_plain(value)]
            step.kind, step.needs = "code", [call]


def _is_plain(value: Any) -> bool:
    """A text with a reference, or with an escape for one, is changed on its way to the tool."""
    return isinstance(value, int | float) or (isinstance(value, str) and "${" not in value)


def _nodes(code: str) -> list[ast.AST]:
    try:
        return [*ast.walk(parse(code))]
    except Faults:
        return []


def _calls_of(tool: str, word: str, calls: list[tuple[str, ast.Call]]) -> Iterator[TraceStep]:
    """Each with only the arguments that are written out. What the others would have been is not known."""
    for constants in [_constants(call) for name, call in calls if name == word] or [[]]:
        yield TraceStep(tool, kind="call", tools=(tool,), constants=constants)


def _constants(call: ast.Call) -> list[tuple[str | None, Any]]:
    given = [*((None, value) for value in call.args), *((each.arg, each.value) for each in call.keywords)]
    # None stands for an argument that is left out.
    return [
        (name, value.value)
        for name, value in given
        if isinstance(value, ast.Constant) and isinstance(value.value, str | int | float)
    ]
