"""The turn after a proposal: the user's yes, the plan that has waited for it, and what else they asked for."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import AnyMessage

from planroute.executor.spec import AgentSpec
from planroute.models.records import waiting_proposal
from planroute.models.tags import tagged_plan
from planroute.planner import drafts
from planroute.planner.drafts import Draft
from planroute.planner.reading import read_message
from planroute.plans.references import ESCAPE
from planroute.runtime.secrets import each_text
from planroute.runtime.turn import Turn
from planroute.state.errors import Faults, SetupError
from planroute.state.events import AgreementEvent, MayChangeEvent
from planroute.state.modes import Mode
from planroute.state.plan import Plan, Step, stored_plan
from planroute.state.proposals import Proposal
from planroute.state.scope import Scope


def waiting(turn: Turn) -> Proposal | None:
    """A dry run agrees to nothing."""
    start = turn.journal.turn
    return waiting_proposal(turn.invocation.messages) if "answers" in start and "dry_run" not in start else None


def check_confirmable(messages: Sequence[AnyMessage], proposal: Proposal | None, *, waited: bool) -> Proposal:
    """The proposal that the input `confirm` answers. Raises SetupError."""
    if not any(message.type == "ai" for message in messages):
        raise SetupError(
            "No proposal waits for this answer, as the thread has no reply yet. "
            "Use the checkpointer and the thread_id of the run that proposed, or pass its messages along."
        )
    # The run that had the thread may have ended with a new proposal, which this answer was not meant for.
    if waited or not proposal:
        raise SetupError("No proposal waits for this answer: it has been answered, or the thread has moved on.")
    return proposal


def is_bare_yes(text: str) -> bool:
    return bool(re.fullmatch(r"\s*(?:y|yes|ok|okay|yes,? please|go ahead)[\s.!]*", text, re.IGNORECASE))


def agree(turn: Turn, proposal: Proposal, then: str | None = None) -> Mode:
    """Record the yes, and give the mode. A planner follows the run, unless the caller's yes has a whole plan to run."""
    if proposal.get("has_further_wish"):
        # An empty plan has the planner look, and it finds the wish in the transcript.
        then = "<plan></plan>"
    asked = [message.text for message in turn.invocation.messages if message.id in proposal["requests"]]
    request = "\n\n".join([*asked, turn.journal.turn["task"]] if then else asked)
    turn.record(AgreementEvent(type="agreement", proposal=proposal, request=request, then=then))
    turn.record(MayChangeEvent(type="may_change", tools=proposal["may_change"]))
    return "predefined" if "confirm" in turn.journal.turn and proposal["plan"] and not then else "sequential"


def adopt_waiting_plan(turn: Turn, proposal: Proposal) -> None:
    def as_text(args: dict[str, Any]) -> Any:
        return each_text(args, lambda text: text.replace("${", ESCAPE))

    if proposal["plan"]:
        plan = stored_plan(proposal["plan"])
    else:
        calls = enumerate(proposal["calls"], 1)
        plan = Plan(steps=[Step(id=f"agreed_{n}", tool=call["tool"], args=as_text(call["args"])) for n, call in calls])
    drafts.adopt(turn, plan, "proposal", doubtful=proposal["is_doubtful"])


def has_more(turn: Turn, scope: Scope) -> bool:
    """Whether the agreed plan has run well, and the user has asked for more in the same message."""
    agreement, stop = turn.journal.agreement, scope.stop
    has_ended = not scope.failure and (not stop or stop["how"] in ("reply", "end"))
    return bool(agreement and agreement["then"] and scope.event["source"] == "proposal" and has_ended)


def further_plan(agent: AgentSpec, turn: Turn, scope: Scope) -> Draft | None:
    """What the planner wrote for that with its yes. None if it has to be asked."""
    agreement = turn.journal.agreement
    if agreement and agreement["then"] and (tagged := tagged_plan(agreement["then"])) and tagged.body.strip():
        with suppress(Faults):
            draft = read_message(agent, turn, agreement["then"], scope)
            # It was written before this turn had read anything.
            drafts.allow(agent, turn, draft.plan, draft.may_change)
            return draft
    return None


def agreed_reply(turn: Turn) -> str | None:
    """The agreed plan's own reply, if the further plan has followed it at once. A planner who looks writes its own."""
    journal = turn.journal
    if any(event["type"] == "review" for event in journal.events):
        return None
    stops = (event for event in journal.events if event["type"] == "stop" and journal.waiting_plan(event["plan"]))
    has_further = journal.agreement and journal.agreement["then"]
    return next((stop["text"] for stop in stops if stop["how"] == "reply"), None) if has_further else None
