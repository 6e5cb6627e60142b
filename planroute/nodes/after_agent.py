"""Give the reply to the `after_model` and `after_agent` hooks, and only then to the caller."""

import uuid
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage
from pydantic_core import to_jsonable_python

from planroute.executor.spec import AgentSpec
from planroute.models.records import RECORD, TurnRecord, compact
from planroute.nodes.finish import finish
from planroute.planner.display import display_of, escape_prices
from planroute.runtime.middleware.chain import Chain, copies
from planroute.runtime.middleware.hooks import Hooks
from planroute.runtime.middleware.notes import Notes, note
from planroute.runtime.middleware.redactions import Redactions, replacements
from planroute.runtime.middleware.view import edits
from planroute.runtime.secrets import each_text
from planroute.runtime.turn import Pause, Turn
from planroute.state.events import MessageEvent
from planroute.state.graph import AgentState


async def finish_but_reply(agent: AgentSpec, turn: Turn, state: object) -> dict[str, Any]:
    """The reply waits in the ledger, so that it is still the same when a hook has asked a person about it."""
    try:
        update = await finish(agent, turn, state)
    except Pause:
        return {"outcome": "ask"}
    if "messages" not in update:
        return {**update, "outcome": "switch"}
    *others, reply = update.pop("messages")
    note(turn, "reply", text=update.pop("answer"), id=reply.id or str(uuid.uuid4()), status=update.pop("status"))
    return {**update, **({"messages": others} if others else {}), "outcome": "reply"}


async def after_agent(agent: AgentSpec, turn: Turn, state: AgentState) -> dict[str, Any]:
    hooks = agent.hooks
    assert hooks
    if not turn.invocation.raises:
        await hooks.screen_results(turn)
    notes, run = hooks.notes(turn), hooks.run_of(turn)
    # A program may quote a result that a hook has redacted since.
    text = (notes.end and notes.end["answer"]) or notes.redactions.text(notes.reply["text"])
    draft = AIMessage(text, id=notes.reply["id"], name=agent.name)
    shown: list[AnyMessage] = [*run.view.messages(turn), draft]
    # After any other ending, the planner would meet the same dead server or empty budget.
    may_go_back = notes.reply["status"] in ("completed", "needs_input") and not (notes.end or turn.journal.proposal)
    chain = Chain(turn, run.state, shown, extra={"structured_response": state.get("structured_response")})
    if not notes.end and hooks.has("after_model"):
        chain = await hooks.after_model(turn, draft, extra=chain.extra)
    if not (may_go_back and chain.jump == "model") and not turn.invocation.raises:
        chain = Chain(turn, run.state, copies(chain.messages), extra=chain.extra)
        await chain.run(hooks.middleware, "after_agent")
        run.state.write(turn, chain.writes)
    if may_go_back and chain.jump == "model":
        return _sent_back(hooks, turn, shown, chain.messages)
    update = _replied(agent, hooks, turn, shown, chain.messages, proposes=bool(state.get("proposed")))
    if agent.response_format and (value := chain.extra["structured_response"]) != state.get("structured_response"):
        update["structured_response"] = to_jsonable_python(value)
    return update


def _replied(
    agent: AgentSpec, hooks: Hooks, turn: Turn, shown: list[AnyMessage], left: list[AnyMessage], *, proposes: bool
) -> dict[str, Any]:
    """The reply is the draft, which is the last of `shown`, or the message that a hook has put after it."""
    notes, earlier = hooks.notes(turn), {each.id for each in shown[:-1]}
    reply = next((m for m in reversed(left) if isinstance(m, AIMessage) and m.id not in earlier), AIMessage(""))
    update: dict[str, Any] = {"answer": str(reply.text), "status": notes.reply["status"], "outcome": "end"}
    record = _record(agent, turn, notes, str(reply.text))
    # A yes cannot be meant for a proposal that the user has not been shown.
    if proposes and turn.journal.proposal and reply.id == shown[-1].id and not notes.end:
        record["proposal"] = turn.journal.proposal
    elif proposes:
        update["proposed"] = []
    reply.response_metadata = {**reply.response_metadata, RECORD: compact(record)}
    if display_of(turn):
        escape_prices(reply)
    # Returned, since only then does LangGraph put the reply on the `messages` stream.
    return {**update, **dict(edits(turn, shown, left))}


def _sent_back(hooks: Hooks, turn: Turn, shown: list[AnyMessage], left: list[AnyMessage]) -> dict[str, Any]:
    """The planner goes on in the same turn, and so none of its changes is made again unasked."""
    assert turn.journal.dispatch
    known = {each.id for each in shown}
    said = [str(each.text) for each in left if each.id not in known]
    text = "\n".join([f"This reply was not accepted: {shown[-1].text}", *said])
    turn.record(MessageEvent(type="message", kind="instruction", text=text))
    note(turn, "again", dispatch=turn.journal.dispatch["id"])
    hooks.keep_messages(turn, shown, left)
    return {"outcome": "again"}


def _record(agent: AgentSpec, turn: Turn, notes: Notes, reply: str) -> TurnRecord:
    """What later turns keep, less what hooks have taken out."""
    record = agent.prompter.turn_record(turn, reply)
    if turn.invocation.raises:
        # No hook has passed the results, and one may have raised because of them.
        record["entries"], record["variables"], record["holds_reply"] = [], {}, False
    if reply != notes.reply["text"]:
        # The plan may hold the reply's own words.
        of_reply = Redactions(replacements(notes.reply["text"], reply))
        record["entries"] = [[by, of_reply.text(text) if by == "planner" else text] for by, text in record["entries"]]
    redacted: TurnRecord = each_text(record, notes.redactions.text) if notes.redactions else record
    return redacted
