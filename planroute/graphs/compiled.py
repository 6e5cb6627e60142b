"""The compiled graphs. They are `CompiledStateGraph`s that set each run up so that it is safe by default."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from contextvars import copy_context
from typing import Any, Self, cast

from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph

from planroute.graphs.wiring import Builder, catch_up
from planroute.runtime.internals import DEFAULT_RECURSION_LIMIT, checkpointer_of, ensure_config
from planroute.runtime.turn import INVOCATION, Invocation
from planroute.state.inputs import checked_input

# What `batch`, a pipe or a tool puts into a config that had no limit.
_LANGCHAIN_RECURSION_LIMIT = 25
# Limits end a run. Each write takes a superstep, so LangGraph's own bound must not.
_NO_LIMIT = 10**9
_NO_MORE = object()


class _Prepared(CompiledStateGraph[Any, Any, Any, Any]):
    @classmethod
    def of(cls, builder: Builder, **options: Any) -> Self:
        compiled = builder.compile(**options)
        compiled.__class__ = cls
        assert isinstance(compiled, cls)
        return compiled

    def _prepare(self, run: dict[str, Any], *, sync: bool) -> dict[str, Any]:
        raise NotImplementedError

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        run = self._prepare({**options, "input": input, "config": config}, sync=True)
        yield from self._watched(cast(Generator[Any], super().stream(**run)), run)

    def _watched(self, chunks: Generator[Any], run: dict[str, Any]) -> Iterator[Any]:
        return chunks

    async def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        run = self._prepare({**options, "input": input, "config": config}, sync=False)
        async with aclosing(cast(AsyncGenerator[Any], super().astream(**run))) as chunks:
            async for chunk in chunks:
                yield chunk


class PlanAgent(_Prepared):
    """What `create_plan_agent` returns."""

    def _watched(self, chunks: Generator[Any], run: dict[str, Any]) -> Iterator[Any]:
        """Stop the run at its next call when the caller leaves, by `break` or Ctrl-C.

        For a live stream LangGraph runs nodes on threads, and on its way out waits for them: a mode would go
        on to the end of its plan. So the graph is driven from another thread, and Ctrl-C arrives here.
        """
        invocation: Invocation = run["config"]["configurable"][INVOCATION]
        context = copy_context()
        with ThreadPoolExecutor(1) as driver:
            try:
                while (chunk := driver.submit(lambda: context.run(next, chunks, _NO_MORE)).result()) is not _NO_MORE:
                    yield chunk
            finally:
                invocation.stopped = True
                driver.submit(context.run, chunks.close)

    def _prepare(self, run: dict[str, Any], *, sync: bool) -> dict[str, Any]:
        given: RunnableConfig = run["config"] or RunnableConfig()
        full = ensure_config(self.config, given)
        durable = bool(checkpointer_of(full, self.checkpointer))
        limit = full["recursion_limit"]
        config: RunnableConfig = {
            **given,
            "configurable": {
                **given.get("configurable", {}),
                INVOCATION: Invocation(self, full, sync, durable),
            },
            "recursion_limit": _NO_LIMIT if limit in (_LANGCHAIN_RECURSION_LIMIT, DEFAULT_RECURSION_LIMIT) else limit,
        }
        # With any other durability, a write could start before its intent is stored.
        return {
            **run,
            "input": checked_input(run["input"]),
            "config": config,
            "durability": "sync" if durable else None,
        }


class ModeGraph(_Prepared):
    """One of the four modes, as a node of the top graph."""

    def _prepare(self, run: dict[str, Any], *, sync: bool) -> dict[str, Any]:
        catch_up(run["config"]["configurable"][INVOCATION], run["config"])
        return {**run, "input": {"outcome": "start"}, "config": {**run["config"], "recursion_limit": _NO_LIMIT}}
