"""The `changes` of a turn's output: its calls that were not reads, and what came of each."""

from typing import Any

from planroute.state.journal import Journal
from planroute.state.plan import Statement
from planroute.state.scope import CallRecord
from planroute.state.tags import plain


def listed_changes(journal: Journal) -> list[dict[str, Any]]:
    last_tries = {record.call["id"]: record for record in journal.calls.values() if record.changes_world}
    made_elsewhere = _reused_ids(journal)
    return [
        _change(record) for key, record in last_tries.items() if record.outcome == "ok" or key not in made_elsewhere
    ]


def _reused_ids(journal: Journal) -> set[str]:
    """A write that failed in this ledger is among them if another branch of the thread has made it since."""
    return {event.get("id", "") for event in journal.events if event["type"] == "reuse"}


def _change(record: CallRecord) -> dict[str, Any]:
    call, result = record.call, record.result
    outcome = "unknown" if record.unsure else "ok" if record.outcome == "ok" else "error"
    args = (result and result.get("sent")) or call["args"]
    change = {"step": call["step"], "tool": call["tool"], "args": plain(args), "outcome": outcome}
    return {**change, "error": result["error"]} if result and "error" in result else change


def failed_changes(journal: Journal) -> list[CallRecord]:
    """The changes that failed, and in whose place no other went through."""
    changes = [record for record in journal.calls.values() if record.changes_world]
    made = [(index, record) for index, record in enumerate(changes) if record.outcome == "ok"]
    last_tries = {record.call["id"]: index for index, record in enumerate(changes)}
    made_elsewhere = _reused_ids(journal)
    return [
        record
        for index, record in enumerate(changes)
        if record.outcome == "error"
        and record.call["id"] not in made_elsewhere
        and last_tries[record.call["id"]] == index
        and not any(later > index and _replaces(journal, other, record) for later, other in made)
    ]


def unhandled_failures(journal: Journal) -> list[CallRecord]:
    """Those of them that no handler of a program caught."""

    def was_caught(record: CallRecord) -> bool:
        owner = journal.owner_of(record.call)
        return bool(owner and isinstance(owner[1].step, Statement) and owner[1].status == "done")

    return [record for record in failed_changes(journal) if not was_caught(record)]


def _replaces(journal: Journal, made: CallRecord, failed: CallRecord) -> bool:
    """A later plan's change stands for a failed one, and so does a fallback's, a handler's or a worker's next try."""
    new, old = made.call, failed.call
    if new["plan"] != old["plan"] or (new["tool"], new["args"]) == (old["tool"], old["args"]):
        return True
    owner = journal.owner_of(old)
    is_worker = bool(owner and owner[1].step.goal)
    return new["step"] == old["step"] and (is_worker or new["tool"] != old["tool"])
