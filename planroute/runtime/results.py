"""Each large result is stored once, in its turn's page, however many ledgers, variables and outputs hold it.

Those are stored with references, which are followed again when they are loaded. So only the database has them.
"""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple, PendingWrite

from planroute.internals import CheckpointerProxy
from planroute.runtime.pages import page_address, rows_in
from planroute.runtime.streams import detached
from planroute.state.events import ResultEvent
from planroute.state.parts import SMALLEST_PART, Path, digest_of, put_back, take_out
from planroute.state.tags import UNKEPT, tag
from planroute.state.values import decoded

_CHANNELS = ("ledger", "outputs")
# No output has a name with a space.
_REFERENCES, _REST = "planroute results", "planroute rest"
_LOST = tag(UNKEPT, "result that was deleted from the checkpointer")
# This form is worked out on loading, so what `decoded` gives for a text is part of the stored format.
_PARSED = "parsed"


@dataclass
class StoredResults:
    """Those that a run has stored or loaded."""

    places: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By digest: the page, and the digest."""
    namespaces: set[str] = field(default_factory=set)
    """Of the agent's own graphs. One that a tool calls gets the same checkpointer, and is left alone."""

    def add(self, page: str, digests: Iterable[str]) -> None:
        self.places.update((digest, (page, digest)) for digest in digests)


def stored_results(memo: dict[Any, Any]) -> StoredResults:
    stored: StoredResults = memo.get(StoredResults) or memo.setdefault(StoredResults, StoredResults())
    return stored


def digests_of(result: ResultEvent) -> dict[str, str]:
    """Of each large form that a ledger or `outputs` may hold it in. JSON in text is there parsed too."""
    forms = {"value": (value := result.get("value")), "shown": result.get("shown")}
    if isinstance(value, str) and len(value) >= SMALLEST_PART and (parsed := decoded(value)) is not value:
        forms[_PARSED] = parsed
    return {form: digest for form, each in forms.items() if (digest := digest_of(each))}


class WithReferences(CheckpointerProxy):
    """A checkpointer, as the agent's graphs use it."""

    def __init__(self, saver: Any, stored: StoredResults) -> None:
        super().__init__(saver)
        self._self_stored = stored
        self._self_loaded: dict[str, dict[str, tuple[Any, str]]] = {}
        """By page and digest: the result, and which of its forms has that digest."""

    # LangGraph reads from these two's signatures what it may pass.
    @property
    def put_writes(self) -> Callable[..., Any]:
        return self._storing(self.__wrapped__.put_writes)

    @property
    def aput_writes(self) -> Callable[..., Any]:
        return self._storing(self.__wrapped__.aput_writes)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return (found := self.__wrapped__.get_tuple(config)) and self._with_results(found)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return (found := await self.__wrapped__.aget_tuple(config)) and await self._awith_results(found)

    def list(self, *args: Any, **options: Any) -> Iterator[CheckpointTuple]:
        # A checkpointer holds its lock until its listing has ended.
        return map(self._with_results, [*self.__wrapped__.list(*args, **options)])

    async def alist(self, *args: Any, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for found in [each async for each in self.__wrapped__.alist(*args, **options)]:
            yield await self._awith_results(found)

    def get_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        found = self.__wrapped__.get_delta_channel_history(config=config, channels=channels)
        return {name: {**each, "writes": self._resolved(config, each["writes"])} for name, each in found.items()}

    async def aget_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        found = await self.__wrapped__.aget_delta_channel_history(config=config, channels=channels)
        return {name: {**each, "writes": await self._aresolved(config, each["writes"])} for name, each in found.items()}

    def _with_results(self, found: CheckpointTuple) -> CheckpointTuple:
        return found._replace(pending_writes=self._resolved(found.config, found.pending_writes or ()))

    async def _awith_results(self, found: CheckpointTuple) -> CheckpointTuple:
        return found._replace(pending_writes=await self._aresolved(found.config, found.pending_writes or ()))

    def _resolved(self, config: RunnableConfig, writes: Sequence[PendingWrite]) -> Any:
        for page in self._unread_pages(writes):
            self._note_page(page, self.__wrapped__.get_tuple(page_address(config, page)))
        return [*map(self._followed, writes)]

    async def _aresolved(self, config: RunnableConfig, writes: Sequence[PendingWrite]) -> Any:
        for page in self._unread_pages(writes):
            self._note_page(page, await self.__wrapped__.aget_tuple(page_address(config, page)))
        return [*map(self._followed, writes)]

    def _unread_pages(self, writes: Iterable[PendingWrite]) -> set[str]:
        references = (each for write in writes for each in _references_in(write))
        return {page for page, digest, _ in references if digest not in self._self_loaded.get(page, ())}

    def _note_page(self, page: str, found: CheckpointTuple | None) -> None:
        rows = (row for row in rows_in(found) if "digests" in row)
        listed = {digest: (row["result"], form) for row in rows for form, digest in row["digests"].items()}
        self._self_loaded[page] = listed
        self._self_stored.add(page, listed)

    def _followed(self, write: PendingWrite) -> PendingWrite:
        if not (references := _references_in(write)):
            return write
        parts = [(path, self._result(page, digest)) for page, digest, path in references]
        return write[0], write[1], put_back(write[2][_REST], parts)

    def _result(self, page: str, digest: str) -> Any:
        result, form = self._self_loaded[page].get(digest, ({"value": _LOST}, "value"))
        # A copy, as a caller who changes one output must not change an equal one.
        return detached(decoded(result["value"]) if form == _PARSED else result[form])

    def _storing(self, put: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(put)
        def put_writes(config: RunnableConfig, writes: Sequence[tuple[str, Any]], *args: Any, **options: Any) -> Any:
            stored = self._self_stored
            if stored.places and config["configurable"]["checkpoint_ns"] in stored.namespaces:
                writes = [
                    (name, _with_references(value, stored) if name in _CHANNELS else value) for name, value in writes
                ]
            return put(config, writes, *args, **options)

        return put_writes


def _with_references(value: Any, stored: StoredResults) -> Any:
    rest, taken = take_out(value, stored.places)
    by_page: dict[str, list[Any]] = {}
    for path, (page, digest) in taken:
        by_page.setdefault(page, []).append([digest, *path])
    return {_REFERENCES: by_page, _REST: rest} if taken else value


def _references_in(write: PendingWrite) -> list[tuple[str, str, Path]]:
    _, channel, value = write
    by_page = value.get(_REFERENCES, {}) if channel in _CHANNELS and isinstance(value, dict) else {}
    return [(page, digest, path) for page, listed in by_page.items() for digest, *path in listed]
