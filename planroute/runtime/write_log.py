"""The thread's record of writes. It outlasts failed turns, time travel and a larger graph's retries.

A graph's state cannot hold it, since each of those starts from a checkpoint that knows nothing of later writes. So it
lies in the same checkpointer in pages of its own: an index, and one for each turn with its intents and results.
A turn's page also has its large reads, for `results.py`.
"""

import hashlib
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from planroute.internals import checkpointer_of, task_id, without_task_ids
from planroute.runtime.claim import Claim
from planroute.runtime.lineage import CompletedTurn, is_sibling, origin_of, undone_among
from planroute.runtime.pages import append_rows, create_page, read_rows
from planroute.runtime.results import StoredResults, digests_of, stored_results
from planroute.runtime.turn import Turn
from planroute.state import keys
from planroute.state.events import INHERITED, CallEvent, Event, Place, ResultEvent, Status, TurnEvent
from planroute.state.journal import Journal
from planroute.state.scope import CallRecord
from planroute.state.values import canonical

_INDEX = "index"


@dataclass(frozen=True)
class LoggedWrite:
    record: CallRecord
    turn: str
    same_task: bool
    set_aside: bool = False
    """Whether another turn has completed since, so that the same input may well be a new task."""
    place: str | None = None
    """As `exact_place` gave it."""

    @property
    def may_have_happened(self) -> bool:
        return self.record.outcome == "ok" or self.record.unsure


@dataclass
class WriteLog:
    """What this turn has to know of the record: its own writes on any branch, and those of unfinished tasks."""

    task: str
    """The id from which idempotency keys are made. A task that is sent again keeps it."""
    writes: dict[str, LoggedWrite] = field(default_factory=dict)
    """By call id, in the order in which they were made."""
    turns: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The index's entries for those turns."""
    undone: set[str] = field(default_factory=set)
    """The dispatches that completed on another branch, or whose reply was lost."""
    has_index: bool = False


async def write_log(turn: Turn) -> WriteLog:
    """Read once in a run, at its first change."""
    memo = turn.invocation.memo
    if WriteLog not in memo:
        memo[WriteLog] = await _load(turn) if turn.invocation.claim else WriteLog(turn.journal.turn["id"])
    log: WriteLog = memo[WriteLog]
    return log


async def log_writes(turn: Turn, *, node: str | None = None) -> None:
    """Add the node's writes and large results to the record, before its checkpoint and before any of the writes.

    With `node`, the id of its task, all its events are added, since they get no checkpoint.
    """
    events, turn.logged = turn.events[turn.logged :], len(turn.events)
    if not turn.invocation.claim or not events:
        return
    stored = stored_results(turn.invocation.memo)
    for page, listed in _rows(turn.journal, events).items():
        if page == turn.journal.turn["id"] and any("id" in row for row in listed):
            await _index_own_page(turn)
        annotated = (_annotated(turn, row, stored, node) for row in listed)
        if rows := [row for row in annotated if row.keys() & {"id", "digests", "node"}]:
            await create_page(turn, page)
            await append_rows(turn, page, rows)
            stored.add(page, (digest for row in rows for digest in row.get("digests", {}).values()))


async def _index_own_page(turn: Turn) -> None:
    start, log = turn.journal.turn, await write_log(turn)
    if start["id"] not in log.turns:
        await _open(turn, log, _entry(turn, start, log.task))


def _annotated(turn: Turn, row: dict[str, Any], stored: StoredResults, node: str | None) -> dict[str, Any]:
    """A write's intent gets its place, and a large result that is not stored yet its digests."""
    row = row | {"node": node} if node else row
    if "call" in row and "id" in row:
        return row | {"place": exact_place(turn, row["call"])}
    digests = digests_of(row["result"]) if "result" in row else {}
    return row if all(digest in stored.places for digest in digests.values()) else row | {"digests": digests}


async def log_in_place_of_checkpoint(turn: Turn) -> bool:
    """Whether the record alone has stored the node's new events, as it can for the calls before a write.

    That is far cheaper than a superstep. A stream gets its superstep, as its reader follows the run by them.
    """
    invocation = turn.invocation
    if invocation.is_streamed or not invocation.claim or invocation.claim.nested:
        return False
    if not all(_fits_the_record(turn.journal, event) for event in turn.events[turn.logged :]):
        return False
    await log_writes(turn, node=task_id(turn.config))
    turn.unsaved = False
    return True


async def events_logged_by(turn: Turn, turn_id: str, task_ids: Collection[str]) -> list[Event]:
    """Those that nodes have stored in the record alone."""
    rows = (row for row in await read_rows(turn, turn_id) if row.get("node") in task_ids)
    return [row.get("call") or row.get("result") or row["event"] for row in rows]


def _fits_the_record(journal: Journal, event: Event) -> bool:
    if event["type"] == "call" or event["type"] == "result":
        call = journal.calls[event["key"]].call
        return (_is_logged(call) or call["effect"] == "read") and "turn" not in call and "fork" not in call
    return event["type"] in ("step", "resume") and "value" not in event


def exact_place(turn: Turn, call: CallEvent | Place) -> str | None:
    """Equal for one call of one plan, whenever that runs. A worker's call has none, as a model chooses it anew."""
    owner = turn.journal.owner_of(call)
    if not owner or owner[1].step.goal:
        return None
    event, memo = owner[0].event, turn.invocation.memo
    if (key := (exact_place, call["plan"])) not in memo:
        memo[key] = _hash([event["plan"].get("program"), event["plan"].get("steps")])
    return f"{memo[key]} {keys.first_try(call['key'])}"


async def log_format_1(turn: Turn, unfinished: Journal) -> None:
    """Format 1 had no record but the ledger of the unfinished turn, which held those before it."""
    for journal in (each for each in (*unfinished.unfinished, unfinished) if each.turn["version"] == 1):
        if rows := [row for row in _rows(journal, journal.events)[journal.turn["id"]] if "id" in row]:
            await _open(turn, await write_log(turn), _entry(turn, journal.turn, journal.turn["id"]))
            await append_rows(turn, journal.turn["id"], rows)
            del turn.invocation.memo[WriteLog]


async def settle_write(turn: Turn, write: LoggedWrite, result: ResultEvent) -> None:
    write.record.result = result
    await append_rows(turn, write.turn, [{"id": write.record.call["id"], "result": {**result, "at": time.time()}}])


async def log_ending(turn: Turn, status: Status) -> None:
    """After a completed turn, an equal write in a later one is a new write."""
    journal, claim = turn.journal, turn.invocation.claim
    if not claim:
        return
    has_writes = any(map(_is_about_a_write, journal.events))
    if status != "completed":
        if has_writes and claim.nested and (await write_log(turn)).has_index:
            await append_rows(turn, _INDEX, [{"ended": journal.turn["id"]}])
        return
    if not has_writes and not _may_end_a_task(await read_rows(turn, _INDEX), journal.turn):
        return
    log = await write_log(turn)
    reused = {event.get("id") for event in journal.events if event["type"] == "reuse"}
    left = {write.turn for key, write in log.writes.items() if key not in reused and write.may_have_happened}
    taken_over = {write.turn for key, write in log.writes.items() if key in reused} - left
    taken_over.update(journal.agreement["proposal"]["turns"] if journal.agreement else ())
    closed = [name for name, entry in log.turns.items() if name in taken_over or entry["task"] == log.task]
    if log.has_index and journal.dispatch:
        row = CompletedTurn(
            dispatch=journal.dispatch["id"], origin=origin_of(turn), closed=closed, undone=sorted(log.undone)
        )
        await append_rows(turn, _INDEX, [row])


def _may_end_a_task(index: list[Any], start: TurnEvent) -> bool:
    """Whether a turn that completes with no write can close an earlier one, or set one aside."""
    digest = _digest(start)
    return bool(index) and ("closed" not in index[-1] or any(row.get("input") == digest for row in index))


def _is_about_a_write(event: Event) -> bool:
    return event["type"] == "reuse" or (event["type"] == "call" and _is_logged(event))


def _is_logged(call: CallEvent) -> bool:
    return "same_as" in call


def _rows(journal: Journal, events: Iterable[Event]) -> dict[str, list[Any]]:
    """By page. Those of a write have its id, and go to the page of the turn that began it."""
    rows: dict[str, list[Any]] = defaultdict(list)
    for event in events:
        if event["type"] != "call" and event["type"] != "result":
            rows[journal.turn["id"]].append({"event": event})
        elif not _is_logged(call := journal.calls[event["key"]].call):
            rows[journal.turn["id"]].append({event["type"]: event})
        elif event["type"] == "result" or event["key"] != INHERITED:
            rows[call.get("turn", journal.turn["id"])].append({"id": call["id"], event["type"]: event})
    return rows


def _digest(start: TurnEvent) -> str:
    # A yes is the same task in any words, and another than a yes to the next proposal.
    return _hash(start.get("answers") or [start["task"], start["supplied"], start["inputs"]])


def _hash(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:24]


def _entry(turn: Turn, start: TurnEvent, task: str) -> dict[str, Any]:
    return {"turn": start["id"], "task": task, "input": _digest(start), "origin": origin_of(turn)}


async def _load(turn: Turn) -> WriteLog:
    start = turn.journal.turn
    own = _entry(turn, start, start["id"])
    await _wait_for_twin(turn, own["input"])
    index = await read_rows(turn, _INDEX)
    undone = await undone_among(turn, [row for row in index if "closed" in row])
    log = WriteLog(start["id"], undone=undone, has_index=bool(index))
    ended, set_aside = {row["ended"] for row in index if "ended" in row}, set[str]()
    for row in index:
        if "turn" in row and (row["turn"] in (*ended, start["id"]) or not is_sibling(row["origin"], own["origin"])):
            log.turns[row["turn"]] = row
        elif "closed" in row and row["dispatch"] not in undone:
            for name in set(row["closed"]) - {start["id"]}:
                log.turns.pop(name, None)
            set_aside = log.turns.keys() - {start["id"]}
    same_input = [name for name, entry in log.turns.items() if entry["input"] == own["input"]]
    if same_input:
        log.task = log.turns[min(same_input, key=lambda name: (name != start["id"], name in set_aside))]["task"]
    for name, entry in log.turns.items():
        for row in _first_of_each(await read_rows(turn, name)):
            if "call" in row:
                # A new try of a call leaves it open again.
                log.writes[row["id"]] = LoggedWrite(
                    CallRecord(row["call"]), name, entry["task"] == log.task, name in set_aside, row.get("place")
                )
            elif known := log.writes.get(row["id"]):
                known.record.result = row["result"]
    return log


def _first_of_each(rows: list[Any]) -> Iterable[Any]:
    """A branch that takes over stored events logs them again, and an old try must not stand in for a later one."""
    first: dict[tuple[Any, ...], Any] = {}
    for row in (row for row in rows if "id" in row):
        event = row.get("call") or row["result"]
        first.setdefault((row["id"], event["type"], event["key"], event.get("outcome"), event.get("at")), row)
    return first.values()


async def _wait_for_twin(turn: Turn, digest: str) -> None:
    """Two resumes of a larger graph can each start this task, under namespaces of their own."""
    invocation, claim = turn.invocation, turn.invocation.claim
    if claim and claim.nested and (key := (Claim, "twin")) not in invocation.memo:
        path = invocation.config.get("metadata", {}).get("langgraph_path")
        name = f"task {digest} {without_task_ids(claim.namespace)} {path}"
        invocation.memo[key] = twin = Claim(checkpointer_of(turn.config), claim.thread, name)
        await twin.aheld().__aenter__()
        invocation.resources.callback(twin.release)


async def _open(turn: Turn, log: WriteLog, entry: dict[str, Any]) -> None:
    for name in (entry["turn"],) if log.has_index else (entry["turn"], _INDEX):
        await create_page(turn, name)
    await append_rows(turn, _INDEX, [entry])
    log.turns[entry["turn"]], log.has_index = entry, True
