"""Open a turn: reset the outputs, start the ledger, and take over what an unfinished turn left."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, cast

from langchain_core.messages import AnyMessage, HumanMessage
from langgraph.types import Overwrite

from planroute.executor.late import hand_over
from planroute.executor.spec import AgentSpec
from planroute.models.records import waiting_proposal
from planroute.models.thread import task_index
from planroute.planner.agreement import check_confirmable
from planroute.runtime.recovery import abandoned_events
from planroute.runtime.turn import Halt, Turn
from planroute.runtime.write_log import log_format_1
from planroute.state.errors import SetupError
from planroute.state.events import INHERITED, LEDGER_VERSION, Event, TurnEvent, UnfinishedEvent
from planroute.state.graph import AgentState, Dispatch
from planroute.state.journal import Journal


async def begin(agent: AgentSpec, turn: Turn, state: AgentState) -> dict[str, Any]:
    messages, plan = list(turn.invocation.messages), state.get("plan")
    if (baseline := agent.method.baseline) and (state.get("mode") or plan is not None):
        raise SetupError(f"The baseline {baseline} takes neither a mode nor a plan.")
    waiting, confirm, said = waiting_proposal(messages) if plan is None else None, state.get("confirm"), []
    if confirm is not None:
        claim = turn.invocation.claim
        waiting = check_confirmable(messages, waiting, waited=bool(claim and claim.waited))
        if not isinstance(messages[-1], HumanMessage):
            said = [HumanMessage("Yes." if confirm else "No.", id=f"answer-{waiting['id']}")]
            turn.invocation.messages = messages = [*messages, *said]
    unfinished = None
    if state.get("status") == "running" and turn.invocation.durable:
        unfinished = [*cast(list[Event], state["ledger"])]
        # If no checkpoint gets stored, the turn's first change will fail and say so.
        with suppress(Halt):
            unfinished += await abandoned_events(turn, state["ledger"][0]["id"])
    given = None if (index := task_index(messages)) is None else messages[index].id
    if agent.hooks:
        await agent.hooks.open_turn(turn, state, said, unfinished or ())
        if waiting:
            agent.hooks.keep_proposal(turn, next(each for each in reversed(messages) if each.type == "ai"))
        messages, said = list(turn.invocation.messages), []
    index = task_index(messages)
    if plan is not None and not (messages and isinstance(messages[-1], HumanMessage)):
        index = None
    timezone = state.get("timezone") or "UTC"
    now = agent.prompter.stated_time(messages, timezone) or datetime.now(UTC)
    start = TurnEvent(
        type="turn",
        version=LEDGER_VERSION,
        id=uuid.uuid4().hex,
        task="" if index is None else _task(messages, index, given),
        now=now.isoformat(timespec="seconds"),
        timezone=timezone,
        inputs=state.get("inputs") or (waiting["inputs"] if waiting else {}),
        mode=state.get("mode"),
        supplied=plan,
    )
    if state.get("dry_run"):
        start["dry_run"] = True
    # A larger graph may enter again with no word from the user.
    if waiting and isinstance(messages[-1], HumanMessage):
        start["answers"] = waiting["id"]
    if confirm is not None:
        start["confirm"] = confirm
    turn.record(start)
    if agent.hooks:
        agent.hooks.release_notes(turn)
    hand_over(cast(list[Event], state.get("ledger", ())), turn)
    update: dict[str, Any] = {
        **({"messages": said} if said else {}),
        **({} if state.get("proposed") == [] else {"proposed": []}),
        "status": "running",
        "answer": None,
        "error": None,
        "outputs": Overwrite({}),
        "changes": Overwrite([]),
        "report": None,
    }
    if agent.response_format:
        update["structured_response"] = None
    if unfinished is not None:
        await _inherit(turn, unfinished)
        cut_off = {"status": "failed", "error": "a new turn began before this one ended"}
        update["dispatches"] = [{**last, **cut_off} for last in state["dispatches"][-1:] if _is_open(last, unfinished)]
    return {
        **update,
        "ledger": Overwrite(turn.events),
        "outcome": "doubt" if INHERITED in turn.journal.calls else "ready",
    }


def _task(messages: list[AnyMessage], last: int, given: str | None) -> str:
    """The user's message, whose id is `given`, and those that hooks have put after it, such as a skill."""
    first = next((index for index in reversed(range(last + 1)) if messages[index].id == given), last)
    return "\n\n".join(each.text for each in messages[first : last + 1] if isinstance(each, HumanMessage))


def _is_open(dispatch: Dispatch, unfinished: list[Event]) -> bool:
    """With hooks, a dispatch completes a step before its reply is given."""
    is_its_own = any(event["type"] == "dispatch" and event["id"] == dispatch["id"] for event in unfinished)
    return dispatch["status"] == "running" or (dispatch["status"] == "completed" and is_its_own)


async def _inherit(turn: Turn, events: list[Event]) -> None:
    await log_format_1(turn, Journal(events))
    turn.record(UnfinishedEvent(type="unfinished", events=[e for e in events if e["type"] != "unfinished"]))
    unfinished = turn.journal.unfinished[-1]
    for record in unfinished.changes:
        if record.unsure and record.call["effect"] == "write":
            call = record.call.copy()
            call["key"], call["plan"], call["edition"] = INHERITED, INHERITED, 0
            call.setdefault("turn", unfinished.turn["id"])
            turn.record(call)
