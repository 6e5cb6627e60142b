"""Close the turn with its reply and outputs, all from the ledger; or send it back for another mode."""

from typing import Any

from langchain_core.messages import AIMessage

from planroute.audit.report import turn_report
from planroute.executor.links import lookup_in
from planroute.executor.spec import AgentSpec
from planroute.models.account import account, departures, history
from planroute.models.conversation import FOUND
from planroute.planner.replies import structured_reply, written_reply
from planroute.planner.switching import next_mode
from planroute.plans.references import formatted
from planroute.runtime.turn import Halt, Turn
from planroute.state.events import EndEvent
from planroute.state.graph import dispatch_entry, outputs_update
from planroute.state.journal import Journal
from planroute.state.values import as_text

_FOUND_CHARS = 4000


async def finish(agent: AgentSpec, turn: Turn, state: object) -> dict[str, Any]:
    journal, update = turn.journal, {}
    assert journal.end and journal.dispatch
    if next_mode(agent, journal):
        ended = dispatch_entry(journal.dispatch, journal.end["status"], journal.end["error"])
        return {"dispatches": [ended]}
    try:
        if journal.end["status"] != "completed":
            reply = AIMessage(_unfinished_reply(journal, journal.end))
        elif agent.response_format:
            update["structured_response"] = await structured_reply(agent, turn, agent.response_format)
            reply = AIMessage(as_text(update["structured_response"]))
        else:
            reply = await _completed_reply(agent, turn, journal.end)
    except Halt as halt:
        reply = AIMessage(_unfinished_reply(journal, turn.end(halt)))
    status, error = journal.end["status"], journal.end["error"]
    if found := history(journal.real_steps, _FOUND_CHARS):
        reply.response_metadata[FOUND] = found
    return {
        **update,
        "messages": [reply],
        "answer": str(reply.text),
        "status": status,
        "error": error,
        "outputs": outputs_update(journal.outputs),
        "dispatches": [dispatch_entry(journal.dispatch, status, error)],
        "report": turn_report(journal),
    }


def _unfinished_reply(journal: Journal, end: EndEvent) -> str:
    if end["answer"] is None:
        return account(journal, end["error"])
    return f"{end['answer']}\n\n{account(journal)}" if journal.changes else end["answer"]


async def _completed_reply(agent: AgentSpec, turn: Turn, end: EndEvent) -> AIMessage:
    journal, notes = turn.journal, departures(turn.journal)
    scope, text = journal.main, end["answer"]
    if scope and scope.plan.answer is not None and (not text or scope.event["source"] != "model"):
        if notes:
            return AIMessage(account(journal))
        try:
            return AIMessage(formatted(scope.plan.answer, lookup_in(journal, scope)))
        except LookupError:
            if scope.event["source"] == "caller":
                # A caller who supplies the answer expects no model call.
                return AIMessage(account(journal))
    if text:
        reply = AIMessage(text)
    elif not journal.turn["task"] and journal.turn["supplied"] is not None:
        # A plan that was run with no task has nobody to word a reply for.
        reply = AIMessage(account(journal))
    else:
        reply = await written_reply(agent, turn, "reply", journal.real_steps, stream=not notes)
    if missing := [note for note in notes if note not in reply.text]:
        return AIMessage("\n".join([reply.text, "", *missing]))
    return reply
