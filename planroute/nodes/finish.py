"""Close the turn with its reply and outputs, all from the ledger; or send it back for another mode."""

from typing import Any

from langchain_core.messages import AIMessage

from planroute.audit.report import turn_report
from planroute.executor.spec import AgentSpec
from planroute.models.masking import masks_of
from planroute.models.proposals import proposal_in_words
from planroute.models.records import RECORD, compact
from planroute.models.results import call_line
from planroute.planner.agreement import agreed_reply
from planroute.planner.display import display_of
from planroute.planner.replies import completed_reply, structured_reply, unfinished_reply
from planroute.planner.switching import next_mode
from planroute.runtime.turn import Halt, Turn
from planroute.runtime.write_log import log_ending
from planroute.state.changes import listed_changes, unhandled_failures
from planroute.state.graph import dispatch_entry, outputs_update
from planroute.state.tags import plain
from planroute.state.values import as_text


async def finish(agent: AgentSpec, turn: Turn, state: object) -> dict[str, Any]:
    journal, reply = turn.journal, None
    update: dict[str, Any] = {}
    assert journal.end
    try:
        if journal.end["status"] == "completed":
            failures = [] if agent.method.baseline else unhandled_failures(journal)
            if not agent.response_format:
                reply = await completed_reply(agent, turn)
            elif not failures:
                update["structured_response"] = await structured_reply(agent, turn, agent.response_format)
                reply = AIMessage(as_text(update["structured_response"]))
            for failed in failures[:1]:
                raise Halt("failed", f"step {failed.call['step']}: {call_line(failed).text()}", final=True)
    except Halt as halt:
        turn.end(halt)
    status, error = journal.end["status"], journal.end["error"]
    if next_mode(agent, journal):
        return {"dispatches": [dispatch_entry(journal, status, error)]}
    await log_ending(turn, status)
    reply = reply or AIMessage(unfinished_reply(agent, turn))
    reply.name = agent.name
    reply.content = masks_of(turn).for_reply("\n\n".join(filter(None, (agreed_reply(turn), reply.text))))
    answer = str(reply.text)
    record = agent.prompter.turn_record(turn, answer)
    # Only if the reply is its text: beside a worker that proposed, another may have asked or failed first.
    if (proposal := journal.proposal) and proposal_in_words(proposal) in (journal.end["answer"] or ""):
        record["proposal"], update["proposed"] = proposal, plain(proposal["calls"])
    reply.response_metadata[RECORD] = compact(record)
    if display := display_of(turn):
        display.finish(reply)
    return {
        **update,
        "messages": [reply],
        "answer": answer,
        "status": status,
        "error": error,
        "outputs": outputs_update(journal.outputs),
        "changes": listed_changes(journal),
        "dispatches": [dispatch_entry(journal, status, error)],
        "report": turn_report(journal),
    }
