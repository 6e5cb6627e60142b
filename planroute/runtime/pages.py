"""Lists of rows that belong to a whole thread. Each is an empty checkpoint, and its rows are that one's writes."""

import hashlib
import time
import uuid
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple, empty_checkpoint

from planroute.internals import checkpointer_of, thread_config
from planroute.runtime.turn import Turn

NAMESPACE = "planroute_writes"


async def create_page(turn: Turn, name: str) -> None:
    """One that exists keeps its rows."""
    if (key := (NAMESPACE, name)) not in turn.invocation.memo:
        page = {**empty_checkpoint(), "id": _checkpoint_id(name)}
        await _ask(
            turn, "put", thread_config(turn.config, _namespace(name)), page, {"source": "update", "step": -1}, {}
        )
        turn.invocation.memo[key] = True


async def append_rows(turn: Turn, name: str, rows: list[Any]) -> None:
    # Rows are ordered by time, and this server's clock may be behind that of the last.
    at = _note_time(turn, max(time.time(), _note_time(turn, 0) + 1e-5))
    await _ask(
        turn, "put_writes", page_address(turn.config, name), [("rows", {"at": at, "rows": rows})], str(uuid.uuid4())
    )


async def read_rows(turn: Turn, name: str) -> list[Any]:
    if found := await _ask(turn, "get_tuple", page_address(turn.config, name)):
        turn.invocation.memo[NAMESPACE, name] = True
        _note_time(turn, max((batch["at"] for _, _, batch in found.pending_writes), default=0))
    return rows_in(found)


def page_address(config: RunnableConfig, name: str) -> RunnableConfig:
    return thread_config(config, _namespace(name), checkpoint_id=_checkpoint_id(name))


def rows_in(page: CheckpointTuple | None) -> list[Any]:
    batches = sorted((batch for _, _, batch in (page and page.pending_writes) or ()), key=lambda batch: batch["at"])
    return [row for batch in batches for row in batch["rows"]]


def _note_time(turn: Turn, at: float) -> float:
    """The latest time of a row that this run has read or written."""
    memo = turn.invocation.memo
    latest: float = max(at, memo.get(NAMESPACE, 0))
    memo[NAMESPACE] = latest
    return latest


def _namespace(name: str) -> str:
    """One for each page, since a checkpointer's `prune` keeps one checkpoint of each namespace."""
    return f"{NAMESPACE}/{_checkpoint_id(name)[-12:]}"


def _checkpoint_id(name: str) -> str:
    """A UUID that sorts before LangGraph's, so that no listing takes a page for the thread's latest checkpoint."""
    return str(uuid.UUID(hashlib.sha256(name.encode()).hexdigest()[:24].zfill(32)))


async def _ask(turn: Turn, method: str, *args: Any) -> Any:
    return await turn.invocation.either(checkpointer_of(turn.config), method, *args)
