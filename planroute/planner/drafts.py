"""Plans as models write them: the schema that they are given, and the way from a draft to a checked plan."""

from typing import Any, Literal

from planroute.executor.spec import AgentSpec
from planroute.models.asking import Role
from planroute.plans.check import checked_plan
from planroute.plans.grammar import schemas
from planroute.plans.references import references, renamed
from planroute.runtime.turn import Halt, Turn
from planroute.state.errors import Faults
from planroute.state.events import PlanEvent
from planroute.state.plan import Plan
from planroute.state.scope import Scope
from planroute.state.values import Schema, excerpt, object_schema
from planroute.tools.schemas import retyped
from planroute.tools.tool import Toolbox

TEXT: Schema = {"type": "string"}
ID: Schema = {"type": "string", "pattern": "^[A-Za-z0-9_-]+$"}
NAMES: Schema = {"type": "array", "items": TEXT}
_OPEN: Schema = {"type": "object", "additionalProperties": True}

_SECONDS: Schema = {"type": "number"}
_OPTIONS: dict[str, Schema] = {
    "for_each": TEXT,
    "when": TEXT,
    "expect": _OPEN,
    "defaults": _OPEN,
    "retries": {"type": "integer"},
    "timeout_s": _SECONDS,
    "fallback": object_schema(optional=["timeout_s"], tool=TEXT, args=_OPEN, timeout_s=_SECONDS),
    "repeat": {"type": "boolean"},
}
# Tool names are no enum here: a request must stay small with hundreds of tools, and the check names faults better.
STEPS: Schema = {
    "type": "array",
    "items": {
        "anyOf": [
            object_schema(optional=_OPTIONS, tool=TEXT, id=ID, args=_OPEN, **_OPTIONS),
            object_schema(optional=_OPTIONS, goal=TEXT, id=ID, tools=NAMES, **_OPTIONS),
        ]
    },
}
_GOALS: Schema = {"type": "array", "items": object_schema(goal=TEXT, tools=NAMES)}


def steps_schema(agent: AgentSpec) -> Schema:
    return _GOALS if agent.method.goals_only else STEPS


def steps_of(agent: AgentSpec, said: dict[str, Any], role: Role, scope: Scope | None = None) -> Any:
    """The steps in a planner's or a replanner's reply."""
    steps = tidied(said.get("steps"), agent.tools, steps_schema(agent))
    if not agent.method.goals_only or not isinstance(steps, list):
        return steps
    if not all(isinstance(step, dict) and "goal" in step for step in steps):
        raise Faults('each step is {"goal": …, "tools": […]}')
    numbered = [{**step, "id": f"step{n}"} for n, step in enumerate(steps, len(scope.ended) + 1 if scope else 1)]
    return schemas.with_lookups(numbered, agent.tools) if agent.models.needs_grammar(role) else numbered


def tidied(steps: Any, tools: Toolbox, schema: Schema) -> Any:
    """Steps without what models and servers add: nulls, empty fields, and JSON wrapped in strings."""
    steps = retyped(steps, schema)
    if not isinstance(steps, list):
        return steps
    return _without_twins([_tidied_call(step, tools) for step in steps], tools)


def _without_twins(steps: list[Any], tools: Toolbox) -> list[Any]:
    """Give a step that repeats an id a new one, where no reference is left unclear. The check reports the rest."""
    first: dict[str, Any] = {}
    last_use = {reference.root: index for index, step in enumerate(steps) for reference, _, _ in references(step)}
    for index, step in enumerate(steps):
        if not isinstance(step, dict) or not (tool := tools.get(str(step.get("tool")))):
            continue
        name = str(step.get("id"))
        twin, fresh = first.setdefault(name, step), f"{name}_{index + 1}"
        if twin is not step and twin == step and tool.effect == "read":
            # The same read again: later steps mean the newer result. A write like that may be a stutter.
            steps[index:] = [{**step, "id": fresh}, *renamed(steps[index + 1 :], name, fresh)]
        elif twin != step and last_use.get(name, 0) <= index:
            step["id"] = fresh
    return steps


def _tidied_call(call: Any, tools: Toolbox) -> Any:
    if not isinstance(call, dict):
        return call
    call = {key: value for key, value in call.items() if value not in (None, "", [], {})}
    if type(call.get("id")) is int:
        call["id"] = str(call["id"])
    if "args" in call and (tool := tools.get(str(call.get("tool")))):
        call["args"] = retyped(call["args"], tool.parameters)
    if "fallback" in call:
        call["fallback"] = _tidied_call(call["fallback"], tools)
    return call


def halt_if_asking(said: dict[str, Any], steps: Any) -> None:
    """A draft with a question and no steps ends the turn with that question."""
    if not steps and isinstance(question := said.get("question"), str) and question.strip():
        raise Halt("needs_input", f"a value is missing: {question}", question)


def check(agent: AgentSpec, turn: Turn, raw: Any, scope: Scope | None = None, tools: Toolbox | None = None) -> Plan:
    """Check a plan, or a revision of a scope's. Raises Faults."""
    journal = turn.journal
    known = {name: record.value for name, record in scope.results.items()} if scope else {}
    if scope and isinstance(raw, dict) and isinstance(raw.get("steps"), list):
        # A revision may list finished steps again. They stay finished.
        finished = [record.step.stored() for record in scope.results.values()]
        raw = {**raw, "steps": [step for step in raw["steps"] if step not in finished]}
    return checked_plan(
        raw,
        agent.tools if tools is None else tools,
        max_steps=agent.max_steps(turn),
        known=known,
        inputs=journal.turn["inputs"],
        kind=journal.plan_kind,
    )


def adopt(
    turn: Turn,
    plan: Plan,
    source: Literal["model", "caller", "person", "candidate"],
    scope: str = "",
    candidate: int | None = None,
) -> Scope:
    """Record a checked plan, with the zone and the time in which it is meant."""
    journal = turn.journal
    earlier = journal.scopes.get(scope)
    start = earlier.event["plan"] if earlier else journal.turn
    event = PlanEvent(
        type="plan",
        id=journal.next_plan_id(scope),
        scope=scope,
        revision=earlier.event["revision"] + 1 if earlier else 0,
        source=source,
        plan={"timezone": start["timezone"], "now": start["now"], **plan.stored()},
    )
    if candidate:
        event["candidate"] = candidate
    turn.record(event)
    return journal.scopes[scope]


def note_of(said: dict[str, Any]) -> str:
    return excerpt(said.get("note") or "", 1000)


def rest_of(scope: Scope) -> list[str]:
    """The steps that have not run, as a model is shown them."""
    return [excerpt(record.step.stored(), 2000) for record in scope.open]
