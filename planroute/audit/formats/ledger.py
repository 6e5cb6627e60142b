"""A planroute ledger as a trace: the plan as it stood at the end, and the calls that were really made."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby, takewhile
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from planroute.audit.formats.evidence import EvidenceBuilder
from planroute.audit.formats.outline import declared_step, expect_calls, outline_of
from planroute.audit.formats.sizes import MAX_DEPTH
from planroute.audit.masking import masked_events
from planroute.audit.trace import Action, Trace, TraceError, TraceStep
from planroute.plans.references import references
from planroute.state import events as ev
from planroute.state import keys
from planroute.state.errors import SetupError
from planroute.state.journal import Journal, step_key
from planroute.state.plan import Subgoal
from planroute.state.scope import Scope, StepRecord


@dataclass
class _Node:
    step: TraceStep
    record: StepRecord
    scope: Scope
    plan: ev.PlanEvent
    parts: list["_Node"] = field(default_factory=list)

    @property
    def begun(self) -> bool:
        return bool(self.record.end or self.record.calls) or any(part.begun for part in self.parts)


def from_ledger(events: Any) -> Trace:
    """For a ledger from outside, which may be damaged."""
    if not events or not isinstance(events, list):
        raise TraceError("Its ledger is empty: the run never began.")
    try:
        Journal(_events().validate_python(events[:1]))  # A newer version is named before its events confuse us.
        _events().validate_python(events, strict=True)
        journal = Journal(masked_events(events))
        if any(event["scope"].count("/") >= MAX_DEPTH for event in journal.events if event["type"] == "plan"):
            raise TraceError(f"The plan is nested more than {MAX_DEPTH} levels deep.")
    except ValidationError as error:
        first = error.errors()[0]
        raise TraceError(f"The ledger is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except KeyError as error:
        raise TraceError(f"The ledger is damaged: an event refers to {error}, which it does not hold.") from None
    except SetupError as error:
        raise TraceError(str(error)) from None
    return from_journal(journal)


@cache
def _events() -> TypeAdapter[list[ev.Event]]:
    return TypeAdapter(list[Annotated[ev.Event, Field(discriminator="type")]])


def from_journal(journal: Journal) -> Trace:
    top = _tree(journal, _committed(journal))
    if journal.end and journal.end["status"] == "rejected" and not any(node.begun for node in top):
        # A person's veto before the first call is no departure by the agent.
        top = []
    leaves = {node.record.place["key"]: node for node in _leaves(top)}
    placed: dict[str, list[Any]] = defaultdict(list)
    stops: dict[str, list[ev.StopEvent]] = defaultdict(list)
    made: list[Any] = []
    for event in journal.events:
        if key := step_key(event):
            placed[key].append(event)
        elif event["type"] == "stop":
            stops[event["plan"]].append(event)
        if event["type"] in ("call", "reuse") and _is_real(event, key in leaves):
            made.append(event)
    made = _in_plan_order(made, leaves, journal)
    index = {id(event): number for number, event in enumerate(made)}
    for key, node in leaves.items():
        builder = EvidenceBuilder(journal, node.plan, node.scope, node.record, node.step, stops[node.plan["id"]])
        builder.collect(placed[key], index)
    turn = next((event for event in journal.events if event["type"] == "turn"), None)
    return Trace(
        outline_of(journal) or TraceStep(parts=_steps(top)),
        [action_of(event, journal) for event in made],
        task=journal.request if turn else "",
        mode=journal.dispatch["mode"] if journal.dispatch else None,
        journal=journal,
    )


def as_declared(trace: Trace, *, revised: bool = True) -> Trace:
    """A ledger's trace without what only an executor knows, such as which step made a call or called itself done.

    A flat loop has none of that, so runs of a mode and of a baseline can be compared only in this form.

    Args:
        trace: From `from_journal` or `from_ledger`.
        revised: Whether a revision takes the place of the steps that were left. Giving up never does.
    """
    journal = trace.journal
    assert journal
    if outline := outline_of(journal):
        return replace(trace, plan=outline)
    plans = [plan for plan in _committed(journal) if plan["plan"]["steps"]]
    if not revised:
        plans = _unrevised(plans)
    top = _tree(journal, plans)
    for _, nodes in groupby(_leaves(top), lambda node: node.plan["id"]):
        expect_calls((node.step, node.record.step) for node in nodes)
    return replace(trace, plan=TraceStep(parts=_steps(top)))


def first_plan(journal: Journal) -> TraceStep:
    """The plan before any revision."""
    return outline_of(journal) or TraceStep(parts=_steps(_tree(journal, _unrevised(_committed(journal)))))


def action_of(event: ev.CallEvent | ev.ReuseEvent, journal: Journal) -> Action:
    action = Action(event["tool"], event["args"], key=event["key"])
    if event["type"] == "reuse":
        action.result = event["value"]
    elif result := journal.calls[event["key"]].result:
        action.args = result.get("sent") or action.args
        action.result, action.failed = result.get("error", result.get("value")), result["outcome"] != "ok"
    else:
        action.failed = True
    return action


def step_of(record: StepRecord) -> TraceStep:
    return declared_step(record.step, record.place["step"])


def _is_real(event: Any, in_plan: bool) -> bool:
    """Not a loser's call, a change to a fork, or the settling of what an earlier turn left in doubt."""
    if event.get("fork") and event["effect"] != "read":
        return False
    return in_plan or not ("candidate" in event or event["plan"] == "unfinished")


def _committed(journal: Journal) -> list[ev.PlanEvent]:
    """The plans that the turn set out to follow. Of search's, that is the winner's, or its replay."""
    plans: list[ev.PlanEvent] = []
    rivals: list[ev.PlanEvent] = []
    winner = None
    for event in journal.events:
        if event["type"] == "dispatch":
            rivals, winner = [], None
        elif event["type"] == "winner":
            winner = event["candidate"]
            plans += [plan for plan in rivals if plan["candidate"] == winner]
        elif event["type"] == "plan" and event.get("candidate", winner) != winner:
            rivals.append(event)
        elif event["type"] == "plan":
            if event["source"] == "candidate":
                plans = [plan for plan in plans if plan not in rivals]
            plans.append(event)
    return plans


def _unrevised(plans: list[ev.PlanEvent]) -> list[ev.PlanEvent]:
    """The first plan, and the first split of each of its subgoals, at any depth."""
    first = plans[:1]
    for plan in takewhile(lambda plan: plan["scope"] and "candidate" not in plan, plans[1:]):
        parent, _, name = plan["scope"].rpartition("/")
        declared = (step["id"] for above in first if above["scope"] == parent for step in above["plan"]["steps"])
        if not plan["revision"] and name in declared:
            first.append(plan)
    return first


def _tree(journal: Journal, plans: list[ev.PlanEvent]) -> list[_Node]:
    top: list[_Node] = []
    by_path: dict[str, _Node] = {}
    for event in plans:
        parent = by_path.get(event["scope"]) if "candidate" not in event else None
        found = (journal.step(keys.of_step(event["id"], step["id"])) for step in event["plan"]["steps"])
        new = [_Node(step_of(record), record, scope, event) for scope, record in found]
        siblings = parent.parts if parent else top
        again = {node.record.step.id: node.record.step for node in new}
        siblings[:] = [old for old in siblings if old.begun or again.get(old.record.step.id) != old.record.step]
        _drop_what_is_left(siblings)
        siblings += new
        for node in new:
            node.step.revision, by_path[node.step.id] = event["revision"], node
    return top


def _drop_what_is_left(nodes: list[_Node]) -> None:
    for node in _leaves(nodes):
        if not node.begun:
            node.step.excused = "dropped"


def _leaves(nodes: list[_Node]) -> list[_Node]:
    return [leaf for node in nodes for leaf in _leaves(node.parts) or [node]]


def _steps(nodes: list[_Node]) -> list[TraceStep]:
    for node in nodes:
        node.step.parts = _steps(node.parts)
    return [node.step for node in nodes]


def _in_plan_order(made: list[Any], leaves: dict[str, _Node], journal: Journal) -> list[Any]:
    """Reads with no change between them may race, so they are put as declared, unless one ran ahead of its inputs."""
    rank = {key: number for number, key in enumerate(leaves)}
    when = {id(event): number for number, event in enumerate(journal.events)}
    ready = {key: max((when[id(end)] for end in _awaited(node)), default=0) for key, node in leaves.items()}
    ordered = []
    for racing, group in groupby(made, lambda call: call.get("effect") == "read" and step_key(call) in rank):
        calls = [*group]
        if racing and all(when[id(call)] > ready[step_key(call)] for call in calls):
            calls.sort(key=lambda call: rank[step_key(call)])
        ordered += calls
    return ordered


def _awaited(node: _Node) -> list[ev.StepEvent]:
    step = node.record.step
    names = [reference.root for reference, _, _ in references([step.args, step.goal, step.for_each, step.when])]
    names += step.needs if isinstance(step, Subgoal) else []
    return [record.end for name in names if (record := node.scope.results.get(name)) and record.end]
