"""The compiled graphs. They are `CompiledStateGraph`s that set each run up so that it is safe by default."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any, Self, cast

from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph

from planroute.graphs.wiring import Builder, catch_up
from planroute.runtime.internals import DEFAULT_RECURSION_LIMIT, checkpointer_of, ensure_config
from planroute.runtime.turn import INVOCATION, Invocation
from planroute.state.inputs import checked_input

# What `batch`, a pipe or a tool puts into a config that had no limit.
_LANGCHAIN_RECURSION_LIMIT = 25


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
        yield from super().stream(**self._prepare({**options, "input": input, "config": config}, sync=True))

    async def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        run = self._prepare({**options, "input": input, "config": config}, sync=False)
        async with aclosing(cast(AsyncGenerator[Any], super().astream(**run))) as chunks:
            async for chunk in chunks:
                yield chunk


class PlanAgent(_Prepared):
    """What `create_plan_agent` returns."""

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
            # Limits end a run. Each write takes a superstep, so LangGraph's own bound must not.
            "recursion_limit": 10**9 if limit in (_LANGCHAIN_RECURSION_LIMIT, DEFAULT_RECURSION_LIMIT) else limit,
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
        return {**run, "input": {"outcome": "start"}}
