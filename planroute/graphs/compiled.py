"""The compiled graphs. They are `CompiledStateGraph`s that set each run up so that it is safe by default."""

import asyncio
import threading
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from contextlib import AsyncExitStack, ExitStack, aclosing, closing, contextmanager, nullcontext
from typing import Any, Self, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

from planroute.graphs.breakpoints import refuse_late_breakpoints
from planroute.graphs.resuming import address_to_check, after_waiting, checked_against, is_awaited
from planroute.graphs.wiring import Builder, enter_mode
from planroute.internals import (
    DEFAULT_RECURSION_LIMIT,
    GraphWithProxy,
    as_subclass,
    checkpointer_of,
    ensure_config,
    own_namespace,
    with_own_stream,
)
from planroute.runtime.checkpointers import refuse_own_loop
from planroute.runtime.claim import Claim
from planroute.runtime.loops import refuse_shared_loop
from planroute.runtime.results import StoredResults, WithReferences, stored_results
from planroute.runtime.streams import Reader, detached, driven
from planroute.runtime.turn import INVOCATION, Invocation
from planroute.state.errors import SetupError
from planroute.state.inputs import checked_input

# What `batch`, a pipe or a tool puts into a config that had no limit.
_LANGCHAIN_RECURSION_LIMIT = 25
# Limits end a run. A write may take a superstep, so LangGraph's own bound must not.
_NO_LIMIT = 10**9
# `invoke` reads its own stream, and needs no copies.
_NO_READER: dict[str, Any] = {"is_read": False}


class _Compiled(GraphWithProxy):
    @classmethod
    def of(cls, builder: Builder, **options: Any) -> Self:
        return as_subclass(builder.compile(**options), cls)

    def proxy(self, saver: Any, config: RunnableConfig) -> WithReferences:
        given = config.get("configurable", {})
        invocation: Invocation | None = given.get(INVOCATION)
        # A tool may read another thread with its run's config.
        if invocation and invocation.claim and invocation.claim.thread == str(given.get("thread_id")):
            return WithReferences(saver, stored_results(invocation.memo))
        return WithReferences(saver, StoredResults())

    def _stream(self, run: dict[str, Any]) -> Generator[Any]:
        return cast(Generator[Any], super().stream(**run))

    def _astream(self, run: dict[str, Any]) -> AsyncGenerator[Any]:
        return cast(AsyncGenerator[Any], super().astream(**run))


class PlanAgent(_Compiled):
    """What `create_plan_agent` returns.

    A run holds its thread until it ends or asks. It lets go before the question is seen, since the answer may come
    while the stream is still open.
    """

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return super().invoke(input, config, **options, **_NO_READER)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return await super().ainvoke(input, config, **options, **_NO_READER)

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        chunks = self._chunks({**options, "input": input, "config": config}, lambda: itself())
        itself: Callable[[], Any] = weakref.ref(chunks)
        return chunks

    def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        chunks = self._achunks({**options, "input": input, "config": config}, lambda: itself())
        itself: Callable[[], Any] = weakref.ref(chunks)
        return chunks

    def astream_events(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        if options.get("version", "v2") != "v2":
            return super().astream_events(input, config, **options)
        # LangChain reads `astream` ahead in a task, so the real reader is this one.
        reader = Reader()
        return _events_for(reader, super().astream_events(input, config, **options, outer_reader=reader))

    def _chunks(self, run: dict[str, Any], itself: Callable[[], Any]) -> Generator[Any]:
        is_read = run.pop("is_read", True)
        run = self._prepare(run, itself, sync=True)
        invocation: Invocation = run["config"]["configurable"][INVOCATION]
        claim, invocation.is_streamed = invocation.claim, is_read
        with ExitStack() as held:
            held.enter_context(claim.held() if claim else nullcontext())
            held.enter_context(invocation.resources)
            address = address_to_check(run, invocation)
            if address and not is_awaited(checkpointer_of(address).get_tuple(address), run, invocation):
                run["input"] = checked_against(self.get_state(address), run, invocation)
            with closing(driven(self._stream(after_waiting(run, invocation)), invocation.reader, held)) as chunks:
                for chunk in chunks:
                    if claim and invocation.paused:
                        claim.release()
                    with _handed_over(chunk, invocation, threading.current_thread()):
                        yield detached(chunk) if is_read else chunk
        _raise_at_end(invocation)

    async def _achunks(self, run: dict[str, Any], itself: Callable[[], Any]) -> AsyncGenerator[Any]:
        is_read, outer_reader = run.pop("is_read", True), run.pop("outer_reader", None)
        run = self._prepare(run, itself, sync=False)
        invocation: Invocation = run["config"]["configurable"][INVOCATION]
        claim, invocation.reader.outer, invocation.is_streamed = invocation.claim, outer_reader, is_read
        async with claim.aheld() if claim else nullcontext(), AsyncExitStack() as stack:
            stack.enter_context(invocation.resources)
            address = address_to_check(run, invocation)
            if address and not is_awaited(await checkpointer_of(address).aget_tuple(address), run, invocation):
                run["input"] = checked_against(await self.aget_state(address), run, invocation)
            chunks = await stack.enter_async_context(aclosing(self._astream(after_waiting(run, invocation))))
            async for chunk in chunks:
                if claim and invocation.paused:
                    await claim.arelease()
                with _handed_over(chunk, invocation, asyncio.current_task()):
                    yield detached(chunk) if is_read else chunk
        _raise_at_end(invocation)

    def _prepare(self, run: dict[str, Any], stream: Callable[[], Any], *, sync: bool) -> dict[str, Any]:
        given: RunnableConfig = run["config"] or RunnableConfig()
        refuse_late_breakpoints(run)
        full = ensure_config(self.config, given)
        saver = checkpointer_of(full, self.checkpointer)
        if sync:
            refuse_own_loop(saver)
            refuse_shared_loop()
        invocation = Invocation(self, full, sync, durable=bool(saver))
        modes = run.get("stream_mode") or self.stream_mode
        is_nested = bool(full["configurable"].get("checkpoint_ns"))
        invocation.reader.modes = [modes] if isinstance(modes, str) else modes
        invocation.reader.gets_events = not is_nested and "custom" in invocation.reader.modes
        configurable = {**given.get("configurable", {}), **with_own_stream(full, detached), INVOCATION: invocation}
        # Where one of the two is missing, LangGraph says so.
        if isinstance(saver, BaseCheckpointSaver) and (thread := full["configurable"].get("thread_id")) is not None:
            namespace, pinned = own_namespace(self, full)
            invocation.claim = Claim(saver, str(thread), namespace, stream)
            # LangGraph makes text of any other id, but takes 0 for none.
            configurable.update(pinned, **({} if thread else {"thread_id": str(thread)}))
        limit = full["recursion_limit"]
        config: RunnableConfig = {
            **given,
            "configurable": configurable,
            "recursion_limit": _NO_LIMIT if limit in (_LANGCHAIN_RECURSION_LIMIT, DEFAULT_RECURSION_LIMIT) else limit,
        }
        # With any other durability, a write could start before its intent is stored.
        return {**run, "input": checked_input(run["input"]), "config": config, "durability": "sync" if saver else None}


class ModeGraph(_Compiled):
    """One of the four modes, as a node of the top graph."""

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        yield from self._stream(self._prepare({**options, "config": config}))

    async def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        async with aclosing(self._astream(self._prepare({**options, "config": config}))) as chunks:
            async for chunk in chunks:
                yield chunk

    def _prepare(self, run: dict[str, Any]) -> dict[str, Any]:
        config = {**enter_mode(run["config"]), "recursion_limit": _NO_LIMIT}
        return {**run, "input": {"outcome": "start"}, "config": config}


@contextmanager
def _handed_over(chunk: Any, invocation: Invocation, to: object) -> Iterator[None]:
    """For the time in which a Python thread or a task has a chunk, and has not asked for the next."""
    invocation.reader.received(chunk)
    with invocation.claim.waiting_for(to) if invocation.claim else nullcontext():
        yield
    invocation.reader.is_busy = False


async def _events_for(reader: Reader, events: Any) -> AsyncIterator[Any]:
    async with aclosing(events):
        async for event in events:
            reader.is_busy = True
            yield detached(event)
            reader.is_busy = False


def _raise_at_end(invocation: Invocation) -> None:
    if invocation.raises:
        raise invocation.raises
    # Given the other run's outcome, a larger graph would run its later nodes a second time.
    if invocation.claim and invocation.claim.nested and invocation.claim.waited and invocation.first_step is None:
        raise SetupError("Another run of this thread has taken the agent to its end, so this one did nothing.")
