"""How a turn ended, for a person and as JSON."""

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from planroute.audit.report import turn_report
from planroute.cli.exits import Exit
from planroute.cli.narrator import BAD, GOOD, WARN, counted
from planroute.cli.tables import call_tables
from planroute.cli.terminal import Terminal
from planroute.graphs.compiled import PlanAgent
from planroute.state.changes import listed_changes
from planroute.state.journal import Journal
from planroute.state.proposals import Proposal

Result = dict[str, Any]


def thread_config(thread: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread}}


def last_turn(graph: PlanAgent, thread: str) -> Result | None:
    """The last turn of a thread, ended or not."""
    snapshot = graph.get_state(thread_config(thread), subgraphs=True)
    if snapshot.created_at is None:
        return None
    state = dict(snapshot.values)
    for task in snapshot.tasks:
        # The events of a mode that has not returned are in its own checkpoints.
        if isinstance(task.state, StateSnapshot) and task.name in snapshot.next:
            state["ledger"] = [*state["ledger"], *task.state.values.get("ledger", ())]
    if snapshot.next and state.get("status") != "running":
        # A turn was stored, and stopped before it reset the outputs of the one before.
        state = {"dispatches": state.get("dispatches", [])}
    question = next(({"id": each.id, "ask": each.value} for each in snapshot.interrupts), None)
    return _result_of(state, thread, question)


def _result_of(state: Mapping[str, Any], thread: str, question: Any) -> Result:
    """The object that --json prints. A turn that has not ended reports what its ledger holds so far."""
    ledger = state.get("ledger", [])
    journal = Journal(ledger)
    return {
        "status": state.get("status", "running"),
        "answer": state.get("answer"),
        "error": state.get("error"),
        "outputs": journal.outputs,
        "changes": listed_changes(journal),
        "proposed": state.get("proposed", []),
        "dispatches": state.get("dispatches", []),
        "ledger": ledger,
        "report": state.get("report") or (turn_report(journal) if ledger else None),
        "thread": thread,
        "question": question,
    }


def status_word(result: Result) -> str:
    if result["proposed"]:
        return "proposed"
    if result["status"] != "running":
        return str(result["status"])
    return "paused" if result["question"] else "unfinished"


def dry_run_of(result: Result) -> Proposal | None:
    """What the turn has proposed, if it was asked only to show its changes."""
    journal = Journal(result["ledger"] if result["proposed"] else ())
    return journal.proposal if journal.proposal and journal.turn.get("dry_run") else None


def exit_status(result: Result) -> Exit:
    if dry_run_of(result):
        return Exit.OK
    return {"completed": Exit.OK, "running": Exit.PAUSED}.get(result["status"], Exit.NOT_COMPLETED)


def print_ending(terminal: Terminal, result: Result) -> None:
    terminal.say()
    if proposal := dry_run_of(result):
        terminal.say("This is a dry run. It would make these changes:", "bold")
        terminal.say("\n".join(["", *call_tables(result["proposed"]), ""]))
        if not proposal["is_whole"]:
            terminal.say("More may follow from their results. Those are shown in their turn.\n")
    elif result["answer"]:
        terminal.say(result["answer"], "bold")
        terminal.say()
    parts = [f"run {result['thread']}"] if result["thread"] else []
    if report := result["report"]:
        parts[:0] = [
            counted(report["tool_calls"], "tool call"),
            counted(report["model_calls"], "model call"),
            counted(report["input_tokens"] + report["output_tokens"], "token"),
            f"{report['seconds']:.1f} s",
        ]
    style = {Exit.OK: GOOD, Exit.PAUSED: WARN}.get(exit_status(result), BAD)
    terminal.row(status_word(result), ", ".join(parts), f"bold {style}")
