"""An operator's approval of calls. All that a plan is known to make next are put in one question."""

from collections.abc import Callable, Iterator
from typing import Any

from planroute.executor.preview import LookAhead, changes_from
from planroute.executor.requests import Request
from planroute.models.proposals import call_in_words
from planroute.runtime.turn import Turn
from planroute.state import events as ev
from planroute.state.journal import Journal
from planroute.state.proposals import Call
from planroute.tools.tool import Toolbox

# A client that answers call by call would be sent the whole rest each time.
_MOST_ANSWERED_IN_PART = 10


def question_key(journal: Journal, request: Request) -> str:
    """A call that is not the one that its batch showed gets a question of its own."""
    key, own = f"{request.place['key']}?", Call(tool=request.tool, args=request.args)
    while (decision := journal.find("decision", key)) and decision.get("call", own) != own:
        key += "?"
    return key


async def batch_from(
    turn: Turn, request: Request, look_ahead: LookAhead | None, needs_approval: Callable[[ev.Place, Call], bool]
) -> list[tuple[ev.Place, Call]]:
    journal = turn.journal
    batches = (event for event in journal.events if event["type"] == "question" and len(event.get("batch", ())) > 1)
    in_part = sum("batch" not in (journal.find("decision", event["key"]) or ()) for event in batches)
    first, *later = (await changes_from(turn, request, None if in_part >= _MOST_ANSWERED_IN_PART else look_ahead)).calls
    return [first, *(each for each in later if needs_approval(*each))]


def review_request(calls: list[Call], tools: Toolbox, *, may_edit: bool) -> dict[str, Any]:
    """In the shape of LangChain's HITLRequest, which chat UIs know."""
    decisions = ["approve", *(["edit"] if may_edit else []), "reject"]
    return {
        "action_requests": [{"name": c["tool"], "args": c["args"], "description": call_in_words(c)} for c in calls],
        "review_configs": [
            {"action_name": name, "allowed_decisions": decisions, "args_schema": tools[name].parameters}
            for name in dict.fromkeys(call["tool"] for call in calls)
        ],
    }


def approved_after(journal: Journal, rejected: ev.DecisionEvent) -> Iterator[tuple[ev.Place, Call]]:
    """The calls of a batch that a person has approved, though they rejected one before."""
    places: list[ev.Place] = journal.find("question", rejected["batch"])["batch"]
    start = [place["key"] for place in places].index(rejected["key"].rstrip("?"))
    for place in places[start + 1 :]:
        if (decision := journal.find("decision", f"{place['key']}?"))["answer"]["decision"] != "reject":
            yield place, decision["call"]
