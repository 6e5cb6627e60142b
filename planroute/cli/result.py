"""How a turn ended, for a person and as JSON."""

from collections.abc import Mapping
from typing import Any

from planroute.audit.report import turn_report
from planroute.cli.exits import Exit
from planroute.cli.narrator import BAD, GOOD, WARN, counted
from planroute.cli.terminal import Terminal
from planroute.state.journal import Journal

Result = dict[str, Any]


def result_of(state: Mapping[str, Any], thread: str | None = None, question: Any = None) -> Result:
    """The object that --json prints. A turn that has not ended reports what its ledger holds so far."""
    ledger = state.get("ledger", [])
    journal = Journal(ledger)
    return {
        "status": state.get("status", "running"),
        "answer": state.get("answer"),
        "error": state.get("error"),
        "outputs": journal.outputs,
        "dispatches": state.get("dispatches", []),
        "ledger": ledger,
        "report": state.get("report") or (turn_report(journal) if ledger else None),
        "thread": thread,
        "question": question,
    }


def status_word(result: Result) -> str:
    if result["status"] != "running":
        return str(result["status"])
    return "paused" if result["question"] else "unfinished"


def exit_status(result: Result) -> Exit:
    return {"completed": Exit.OK, "running": Exit.PAUSED}.get(result["status"], Exit.NOT_COMPLETED)


def print_ending(terminal: Terminal, result: Result) -> None:
    terminal.say()
    if result["answer"]:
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
