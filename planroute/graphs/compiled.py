"""The compiled graphs. They are `CompiledStateGraph`s that set each run up so that it is safe by default."""

import asyncio
import threading
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing, closing, nullcontext
from contextvars import copy_context
from typing import Any, Self, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph

from planroute.graphs.wiring import Builder, catch_up
from planroute.runtime.checkpointers import refuse_own_loop
from planroute.runtime.claim import Claim
from planroute.runtime.internals import (
    DEFAULT_RECURSION_LIMIT,
    checkpointer_of,
    ensure_config,
    own_namespace,
    without_bare_answer,
)
from planroute.runtime.turn import INVOCATION, Invocation
from planroute.state.errors import SetupError
from planroute.state.inputs import checked_input

# What `batch`, a pipe or a tool puts into a config that had no limit.
_LANGCHAIN_RECURSION_LIMIT = 25
# Limits end a run. Each write takes a superstep, so LangGraph's own bound must not.
_NO_LIMIT = 10**9
_NO_MORE = object()


class _Compiled(CompiledStateGraph[Any, Any, Any, Any]):
    @classmethod
    def of(cls, builder: Builder, **options: Any) -> Self:
        compiled = builder.compile(**options)
        compiled.__class__ = cls
        assert isinstance(compiled, cls)
        return compiled

    def _stream(self, run: dict[str, Any]) -> Generator[Any]:
        return cast(Generator[Any], super().stream(**run))

    def _astream(self, run: dict[str, Any]) -> AsyncGenerator[Any]:
        return cast(AsyncGenerator[Any], super().astream(**run))


class PlanAgent(_Compiled):
    """What `create_plan_agent` returns.

    A run holds its thread until it ends or asks. It lets go before the question is seen, since the answer may come
    while the stream is still open.
    """

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        chunks = self._chunks({**options, "input": input, "config": config}, lambda: itself())
        itself: Callable[[], Any] = weakref.ref(chunks)
        return chunks

    def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        chunks = self._achunks({**options, "input": input, "config": config}, lambda: itself())
        itself: Callable[[], Any] = weakref.ref(chunks)
        return chunks

    def _chunks(self, run: dict[str, Any], itself: Callable[[], Any]) -> Generator[Any]:
        run = self._prepare(run, itself, sync=True)
        invocation: Invocation = run["config"]["configurable"][INVOCATION]
        claim = invocation.claim
        with (
            claim.held() if claim else nullcontext(),
            invocation.resources,
            closing(_watched(self._stream(_after_waiting(run, invocation)), invocation)) as chunks,
        ):
            for chunk in chunks:
                if claim and invocation.paused:
                    claim.release()
                with claim.waiting_for(threading.current_thread()) if claim else nullcontext():
                    yield chunk
        _refuse_if_overtaken(invocation)

    async def _achunks(self, run: dict[str, Any], itself: Callable[[], Any]) -> AsyncGenerator[Any]:
        run = self._prepare(run, itself, sync=False)
        invocation: Invocation = run["config"]["configurable"][INVOCATION]
        claim = invocation.claim
        async with (
            claim.aheld() if claim else nullcontext(),
            AsyncExitStack() as stack,
            aclosing(self._astream(_after_waiting(run, invocation))) as chunks,
        ):
            stack.enter_context(invocation.resources)
            async for chunk in chunks:
                if claim and invocation.paused:
                    await claim.arelease()
                with claim.waiting_for(asyncio.current_task()) if claim else nullcontext():
                    yield chunk
        _refuse_if_overtaken(invocation)

    def _prepare(self, run: dict[str, Any], stream: Callable[[], Any], *, sync: bool) -> dict[str, Any]:
        given: RunnableConfig = run["config"] or RunnableConfig()
        full = ensure_config(self.config, given)
        saver = checkpointer_of(full, self.checkpointer)
        if sync:
            refuse_own_loop(saver)
        invocation = Invocation(self, full, sync, durable=bool(saver))
        configurable = {**given.get("configurable", {}), INVOCATION: invocation}
        # Where one of the two is missing, LangGraph says so.
        if isinstance(saver, BaseCheckpointSaver) and (thread := full["configurable"].get("thread_id")) is not None:
            namespace, pinned = own_namespace(self, full)
            invocation.claim = Claim(saver, str(thread), namespace, stream)
            configurable.update(pinned)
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
        catch_up(run["config"]["configurable"][INVOCATION], run["config"])
        return {**run, "input": {"outcome": "start"}, "config": {**run["config"], "recursion_limit": _NO_LIMIT}}


def _watched(chunks: Generator[Any], invocation: Invocation) -> Generator[Any]:
    """Stop the run at its next call when the caller leaves, by `break` or Ctrl-C.

    For a live stream LangGraph runs nodes on threads, and on its way out waits for them: a mode would go
    on to the end of its plan. So the graph is driven from another thread, and Ctrl-C arrives here.
    """
    context = copy_context()
    with ThreadPoolExecutor(1) as driver:
        try:
            while (chunk := driver.submit(lambda: context.run(next, chunks, _NO_MORE)).result()) is not _NO_MORE:
                yield chunk
        finally:
            invocation.stopped = True
            driver.submit(context.run, chunks.close)


def _after_waiting(run: dict[str, Any], invocation: Invocation) -> dict[str, Any]:
    """The run that had the thread may have stopped at a new question, which this run's answer was not meant for."""
    if invocation.claim and invocation.claim.waited:
        return {**run, "input": without_bare_answer(run["input"], invocation.config)}
    return run


def _refuse_if_overtaken(invocation: Invocation) -> None:
    """Given the other run's outcome, a larger graph would run its later nodes a second time."""
    if invocation.claim and invocation.claim.nested and invocation.claim.waited and invocation.first_step is None:
        raise SetupError("Another run of this thread has taken the agent to its end, so this one did nothing.")
