"""A plan's steps as they were declared, and the outline that a baseline's loop was shown but not held to."""

import ast
import json
from collections.abc import Iterator

from planroute.audit.trace import Step
from planroute.plans.names import functions
from planroute.plans.program.parse import parse
from planroute.state.errors import Faults
from planroute.state.journal import Journal
from planroute.state.plan import BASELINES, Statement, stored_plan
from planroute.state.plan import Step as PlanStep

_ENDINGS = {"reply", "ask", "fail"}
_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.For, ast.While, ast.comprehension, ast.Try, ast.Lambda)


def declared_step(step: PlanStep, name: str) -> Step:
    tools = (*step.tool_names,)
    if isinstance(step, Statement):
        return Step(step.text, id=name, kind="code", tools=tools)
    return Step(step.text, id=name, kind="call" if step.tool else "goal", tools=tools)


def outline_of(journal: Journal) -> Step | None:
    """A baseline's plan is what its loop was shown, if anything. Which call served which step is for the rules."""
    if not journal.dispatch or journal.dispatch["mode"] not in BASELINES:
        return None
    steps = [declared_step(step, step.id) for step in stored_plan(journal.outline).steps] if journal.outline else []
    may_have_ended = False
    for step in (step for step in steps if step.kind == "code"):
        nodes = _nodes(step.text)
        calls = [
            (node.func.id, node) for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        ]
        called, words = {word for word, _ in calls}, functions(step.tools)
        step.needs = [need for tool, word in words.items() for need in _calls_of(tool, word, calls)]
        # The program never ran, so nothing tells which way it would have gone, in a helper function or a goal too.
        is_plain = called >= {*words.values()} and not any(isinstance(node, _BRANCHES) for node in nodes)
        step.optional = may_have_ended or not is_plain
        may_have_ended |= bool(called & _ENDINGS)
    return Step(parts=steps)


def _nodes(code: str) -> list[ast.AST]:
    try:
        return [*ast.walk(parse(code))]
    except Faults:
        return []


def _calls_of(tool: str, word: str, calls: list[tuple[str, ast.Call]]) -> Iterator[Step]:
    """Each with only the arguments that are written out. What the others would have been is not known."""
    for arguments in [_constants(call) for name, call in calls if name == word] or [""]:
        yield Step(f"{tool}({arguments})", kind="call", tools=(tool,))


def _constants(call: ast.Call) -> str:
    given = [*((None, value) for value in call.args), *((each.arg, each.value) for each in call.keywords)]
    fixed = [
        (name, json.dumps(value.value, ensure_ascii=False, default=str))
        for name, value in given
        if isinstance(value, ast.Constant)
    ]
    return ", ".join(f"{name}={value}" if name else value for name, value in fixed)
