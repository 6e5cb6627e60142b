"""`planroute runs` and `planroute show`. They read the store, and run nothing of the user's."""

from datetime import datetime
from itertools import islice
from typing import Any

from planroute.cli.exits import Exit
from planroute.cli.narrator import HEAD, Narrator
from planroute.cli.questions import Question
from planroute.cli.result import Result, print_ending, status_word
from planroute.cli.store import opened_store
from planroute.cli.terminal import Terminal
from planroute.state.journal import Journal

_TASK_WIDTH = 60


def runs(terminal: Terminal, db: str | None, last: int) -> Exit:
    with opened_store(db) as store:
        threads = store.threads()
        results = list(islice(filter(None, map(store.find, threads)), last))
    entries = [_entry(result, threads[result["thread"]]) for result in results]
    if terminal.as_json:
        terminal.emit({"runs": entries})
    elif not entries:
        terminal.say("No runs yet. Only those that the command line has started are listed.")
    else:
        table = [["RUN", "STARTED", "STATUS", "MODE", "TASK"], *map(_cells, results, entries)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for cells in table:
            terminal.say("  ".join(map(str.ljust, cells, widths)).rstrip())
        if len(entries) == last < len(threads):
            terminal.tell(f"These are the last {last} of {len(threads)}. --last shows more.")
    return Exit.OK


def show(terminal: Terminal, db: str | None, thread: str) -> Exit:
    with opened_store(db) as store:
        result = store.result(thread)
    if terminal.as_json:
        terminal.emit(result)
        return Exit.OK
    if task := _task(result):
        terminal.row("task", task, HEAD)
    narrator = Narrator()
    for event in result["ledger"]:
        for row in narrator.rows(event):
            terminal.row(*row)
    print_ending(terminal, result)
    if question := Question.of(result):
        terminal.say("\n".join([*question.lines(), question.advice(store.command("resume", thread))]))
    return Exit.OK


def _task(result: Result) -> str:
    return Journal(result["ledger"]).request if result["ledger"] else ""


def _entry(result: Result, started: float) -> dict[str, Any]:
    return {
        **{key: result[key] for key in ("thread", "status", "question")},
        "started": datetime.fromtimestamp(started).astimezone().isoformat(timespec="seconds"),
        "mode": result["report"] and result["report"]["mode"],
        "task": _task(result),
    }


def _cells(result: Result, entry: dict[str, Any]) -> list[str]:
    task = " ".join(entry["task"].split()) or "(a supplied plan)"
    shown = task if len(task) <= _TASK_WIDTH else f"{task[: _TASK_WIDTH - 1]}…"
    return [entry["thread"], entry["started"][:16].replace("T", " "), status_word(result), entry["mode"] or "", shown]
