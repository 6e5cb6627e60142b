"""The thread's record of writes. It outlasts failed turns, time travel and a larger graph's retries.

A graph's state cannot hold it, since each of those starts from a checkpoint that knows nothing of later writes. So it
lies in the same checkpointer under a namespace of its own: one row for each intent and result, and an index of turns.
"""

import hashlib
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import SystemMessage
from langgraph.checkpoint.base import empty_checkpoint

from planroute.runtime.claim import Claim
from planroute.runtime.internals import checkpointer_of, root_checkpoint, thread_config, travelled_to
from planroute.runtime.turn import Turn
from planroute.state.events import INHERITED, CallEvent, Event, ResultEvent, TurnEvent
from planroute.state.journal import Journal
from planroute.state.scope import CallRecord
from planroute.state.values import canonical

_NAMESPACE, _INDEX = "planroute_writes", "index"


@dataclass(frozen=True)
class LoggedWrite:
    record: CallRecord
    turn: str
    same_task: bool


@dataclass
class WriteLog:
    """What this turn has to know of the record: its own writes on any branch, and those of unfinished tasks."""

    task: str
    """The id from which idempotency keys are made. A task that is sent again keeps it."""
    writes: dict[str, LoggedWrite] = field(default_factory=dict)
    """By call id, in the order in which they were made."""
    turns: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The index's entries for those turns."""
    has_index: bool = False


async def write_log(turn: Turn) -> WriteLog:
    """Read once in a run, at its first change."""
    memo = turn.invocation.memo
    if WriteLog not in memo:
        memo[WriteLog] = await _load(turn) if turn.invocation.claim else WriteLog(turn.journal.turn["id"])
    log: WriteLog = memo[WriteLog]
    return log


async def log_writes(turn: Turn) -> None:
    """Add the node's writes to the record. That happens before its checkpoint, and so before any of them starts."""
    if turn.invocation.claim and (rows := _rows(turn.journal, turn.events)):
        log, start = await write_log(turn), turn.journal.turn
        if start["id"] in rows and start["id"] not in log.turns:
            await _open(turn, log, _entry(turn, start, log.task))
        for turn_id, listed in rows.items():
            await _append(turn, turn_id, listed)


async def log_format_1(turn: Turn, unfinished: Journal) -> None:
    """Format 1 had no record but the ledger of the unfinished turn, which held those before it."""
    for journal in (*unfinished.unfinished, unfinished):
        if journal.turn["version"] == 1 and (rows := _rows(journal, journal.events).get(journal.turn["id"])):
            await _open(turn, await write_log(turn), _entry(turn, journal.turn, journal.turn["id"]))
            await _append(turn, journal.turn["id"], rows)
            del turn.invocation.memo[WriteLog]


async def settle_write(turn: Turn, write: LoggedWrite, result: ResultEvent) -> None:
    write.record.result = result
    await _append(turn, write.turn, [{"id": write.record.call["id"], "result": {**result, "at": time.time()}}])


async def close_task(turn: Turn) -> None:
    """The turn has completed, so an equal write in a later one is a new write."""
    if not turn.invocation.claim or not any(map(_is_about_a_write, turn.journal.events)):
        return
    log, start = await write_log(turn), turn.journal.turn
    reused = {event.get("id") for event in turn.journal.events if event["type"] == "reuse"}
    taken_over = {write.turn for call_id, write in log.writes.items() if call_id in reused}
    ended = [name for name, entry in log.turns.items() if name in taken_over or entry["input"] == _digest(start)]
    if ended:
        await _append(turn, _INDEX, [{"closed": ended}])


def _is_about_a_write(event: Event) -> bool:
    return event["type"] == "reuse" or (event["type"] == "call" and _is_logged(event))


def _is_logged(call: CallEvent) -> bool:
    return call["effect"] == "write" and not call.get("fork")


def _rows(journal: Journal, events: Iterable[Event]) -> dict[str, list[Any]]:
    """By the turn that began each write."""
    rows = defaultdict(list)
    for event in events:
        if event["type"] == "call" and event["key"] == INHERITED:
            continue
        if (event["type"] == "call" or event["type"] == "result") and _is_logged(
            call := journal.calls[event["key"]].call
        ):
            rows[call.get("turn", journal.turn["id"])].append({"id": call["id"], event["type"]: event})
    return rows


def _digest(start: TurnEvent) -> str:
    # "Yes" to one proposal is another task than "Yes" to the next.
    given = [start["task"], start["supplied"], start["inputs"], *filter(None, [start.get("answers")])]
    return hashlib.sha256(canonical(given).encode()).hexdigest()[:24]


def _entry(turn: Turn, start: TurnEvent, task: str) -> dict[str, Any]:
    last = next((m.id for m in reversed(turn.invocation.messages) if not isinstance(m, SystemMessage)), None)
    place = {"message": last, "checkpoint": root_checkpoint(turn.config)}
    return {"turn": start["id"], "task": task, "input": _digest(start), **place}


async def _load(turn: Turn) -> WriteLog:
    start, claim = turn.journal.turn, turn.invocation.claim
    own, since = _entry(turn, start, start["id"]), travelled_to(turn.invocation.config)
    if claim and claim.nested and (key := (Claim, _NAMESPACE)) not in turn.invocation.memo:
        # Two resumes of a larger graph can each start this task, under namespaces of their own.
        name = f"task {own['input']} {own['message'] or start['id']}"
        turn.invocation.memo[key] = twin = Claim(checkpointer_of(turn.config), claim.thread, name)
        await twin.aheld().__aenter__()
        turn.invocation.resources.callback(twin.release)
    index = await _read(turn, _INDEX)
    closed = {name for row in index or () for name in row.get("closed", ())}
    log = WriteLog(start["id"], has_index=index is not None)
    for entry in (row for row in index or () if "turn" in row):
        is_rerun = entry["turn"] == start["id"] or (own["message"] and entry["message"] == own["message"])
        if is_rerun or entry["turn"] not in closed or (since and entry["checkpoint"] >= since):
            log.turns[entry["turn"]] = entry
    for name, entry in log.turns.items():
        same_task = entry["input"] == own["input"]
        log.task = entry["task"] if same_task else log.task
        for row in await _read(turn, name) or ():
            known = log.writes.get(row["id"])
            if "call" in row:
                # A new try of a call leaves it open again.
                log.writes[row["id"]] = LoggedWrite(CallRecord(row["call"]), name, same_task)
            elif known:
                known.record.result = row["result"]
    return log


async def _open(turn: Turn, log: WriteLog, entry: dict[str, Any]) -> None:
    for name in (entry["turn"],) if log.has_index else (entry["turn"], _INDEX):
        page = {**empty_checkpoint(), "id": name}
        await _ask(turn, "put", thread_config(turn.config, _NAMESPACE), page, {"source": "update", "step": -1}, {})
    await _append(turn, _INDEX, [entry])
    log.turns[entry["turn"]], log.has_index = entry, True


async def _append(turn: Turn, page: str, rows: list[Any]) -> None:
    address = thread_config(turn.config, _NAMESPACE, checkpoint_id=page)
    await _ask(turn, "put_writes", address, [("rows", {"at": time.time(), "rows": rows})], str(uuid.uuid4()))


async def _read(turn: Turn, page: str) -> list[Any] | None:
    if not (found := await _ask(turn, "get_tuple", thread_config(turn.config, _NAMESPACE, checkpoint_id=page))):
        return None
    batches = sorted((value for _, _, value in found.pending_writes), key=lambda batch: batch["at"])
    return [row for batch in batches for row in batch["rows"]]


async def _ask(turn: Turn, method: str, *args: Any) -> Any:
    return await turn.invocation.either(checkpointer_of(turn.config), method, *args)
