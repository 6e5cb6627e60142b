"""The gate's part in a proposal: to make one, and to let through just what was agreed to."""

import uuid
from typing import Any, NoReturn

from planroute.executor.preview import LookAhead, Preview, changes_from
from planroute.executor.requests import Request
from planroute.models.account import so_far
from planroute.models.proposals import OUTDATED, proposal_in_words
from planroute.models.thread import task_index
from planroute.runtime.turn import Halt, Turn
from planroute.runtime.write_log import LoggedWrite
from planroute.state import events as ev
from planroute.state import keys
from planroute.state.changes import failed_changes
from planroute.state.journal import Journal
from planroute.state.plan import Program, Split
from planroute.state.proposals import Call, PastCall, Proposal, read_digest
from planroute.state.scope import Scope
from planroute.state.values import canonical


class Proposed(Halt):
    """Ends the turn with a question for the user."""


def past_call(journal: Journal, place: ev.Place) -> PastCall | None:
    """What the waiting plan got here before it asked."""
    proposal = journal.waiting_plan(place["plan"])
    return proposal["past"].get(keys.within_plan(place["key"])) if proposal else None


def is_own_past(journal: Journal, plan_id: str, write: LoggedWrite) -> bool:
    """Whether the waiting plan made this write before it asked. An equal call further on in it is then meant."""
    proposal, call = journal.waiting_plan(plan_id), write.record.call
    if not proposal or write.turn not in proposal["turns"]:
        return False
    past = proposal["past"].get(keys.within_plan(keys.first_try(call["key"])))
    return bool(past and (past["tool"], past["args"]) == (call["tool"], call.get("declared", call["args"])))


def is_known(journal: Journal, place: ev.Place) -> bool:
    """Whether the gate has dealt with the call at this place."""
    recorded = (journal.find(kind, place["key"]) for kind in ("call", "reuse", "refused", "goal"))
    return any(recorded) or bool(past_call(journal, place))


def is_dry_run(journal: Journal) -> bool:
    """The turn that applies one may not do more than it showed, either."""
    return bool(journal.turn.get("dry_run") or (journal.agreement and journal.agreement["proposal"]["is_dry_run"]))


def goes_beyond_the_yes(journal: Journal) -> bool:
    """Whether a later plan's change may stand in for one that the user was asked about, and is no further wish."""
    agreement = journal.agreement
    if not agreement or agreement["proposal"]["question"] is None:
        return False
    failed = (record for record in journal.real_steps if record.status == "failed")
    has_looked = any(event["type"] == "review" for event in journal.events)
    return not agreement["then"] or has_looked or any(journal.waiting_plan(record.place["plan"]) for record in failed)


async def is_agreed(turn: Turn, request: Request, question: str | None, look_ahead: LookAhead | None) -> bool:
    """The waiting plan's first change is not made unless all of them, and the question, are as the user saw them."""
    journal = turn.journal
    if not journal.agreed and (proposal := journal.waiting_plan(request.place["plan"])):
        ahead = await changes_from(turn, request, look_ahead)
        is_same_question = proposal["plan"] is None or question == proposal["question"]
        if not is_same_question or canonical([call for _, call in ahead.calls]) != canonical(proposal["calls"]):
            propose(turn, request, question, ahead, anew=True)
        turn.record(ev.AgreedEvent(type="agreed", calls={place["key"]: call for place, call in ahead.calls}))
    agreed = journal.agreed.get(request.place["key"])
    return canonical(agreed) == canonical(Call(tool=request.tool, args=request.args))


def check_not_outdated(journal: Journal, scope: Scope) -> None:
    """A waiting plan that now ends before its first change must not give the reply that was written for them."""
    has_failed = scope.failure or (scope.stop and scope.stop["how"] == "fail")
    if journal.waiting_plan(scope.event["id"]) and not (journal.agreed or journal.proposal or has_failed):
        answer = f"{OUTDATED} What would you like me to do?"
        raise Halt("needs_input", "the plan no longer comes to the agreed changes", answer)


def propose(turn: Turn, request: Request, question: str | None, ahead: Preview, *, anew: bool = False) -> NoReturn:
    turn.check_batch(len(ahead.calls), request.place)
    journal, plan_id = turn.journal, request.place["plan"]
    plan, earlier = _plan_to_run_again(journal, plan_id), journal.waiting_plan(plan_id)
    proposal = Proposal(
        id=uuid.uuid4().hex,
        requests=_requests(turn),
        question=question,
        calls=[call for _, call in ahead.calls],
        is_whole=ahead.is_whole and plan is not None,
        is_dry_run=is_dry_run(journal),
        is_doubtful=bool(plan and plan.get("doubtful")),
        may_change=None if journal.may_change is None else sorted(journal.may_change),
        inputs=journal.turn["inputs"],
        turns=[*(journal.agreement["proposal"]["turns"] if journal.agreement else ()), journal.turn["id"]],
        seed=earlier["seed"] if earlier else journal.turn["id"],
        plan=plan["plan"] if plan else None,
        past={**(earlier["past"] if earlier else {}), **_past(journal, plan_id)} if plan else {},
        seen=[
            read_digest(record.call["tool"], record.call["args"], record.result.get("value"))
            for record in journal.calls.values()
            if record.call["plan"] == plan_id and record.result and not record.changes_world
        ],
    )
    if earlier and journal.agreement and journal.agreement["then"]:
        proposal["has_further_wish"] = True
    # Of workers that run side by side, the first to get here asks.
    proposal = journal.proposal or turn.record(ev.ProposalEvent(type="proposal", proposal=proposal))["proposal"]
    text = proposal_in_words(proposal, anew=anew)
    # An agreed plan that has run to its end has a reply of its own.
    if journal.agreed and (earlier or failed_changes(journal)):
        text = "\n\n".join(filter(None, (so_far(journal), text)))
    raise Proposed("needs_input", f"step {request.place['step']}: the changes wait for a yes", text)


def _requests(turn: Turn) -> list[str | None]:
    """A bare yes asks for nothing new."""
    agreement, messages = turn.journal.agreement, turn.invocation.messages
    index = task_index(messages) if turn.journal.turn["task"] and (not agreement or agreement["then"]) else None
    return [*(agreement["proposal"]["requests"] if agreement else ()), *(() if index is None else [messages[index].id])]


def _plan_to_run_again(journal: Journal, plan_id: str) -> ev.PlanEvent | None:
    """None if only a model could take it to the same place, or if it rests on an earlier revision's results."""
    scope = journal.main
    if not scope or scope.event["id"] != plan_id or isinstance(scope.plan, Split):
        return None
    has_worker = any(event["type"] == "goal" and event["plan"] == plan_id for event in journal.events)
    return None if has_worker or (scope.event["revision"] and not isinstance(scope.plan, Program)) else scope.event


def _past(journal: Journal, plan_id: str) -> dict[str, PastCall]:
    """A read from before a change is kept too: made again, it would find what that change has left."""
    past: dict[str, PastCall] = {}
    reads: dict[str, PastCall] = {}
    for event in journal.events:
        if (event["type"] == "call" or event["type"] == "reuse") and event["plan"] == plan_id:
            made: dict[str, Any] = dict(event)
            if event["type"] == "call":
                made |= journal.calls[event["key"]].result or {}
            reads[keys.within_plan(keys.first_try(event["key"]))] = PastCall(
                tool=event["tool"],
                args=made.get("declared", event["args"]),
                value=made.get("value"),
                shown=made.get("shown"),
                error=f"{event['tool']}: {made['error']}" if "error" in made else None,
            )
            if event["type"] == "reuse" or event["effect"] != "read":
                past |= reads
                reads = {}
    return past
