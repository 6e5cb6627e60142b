"""LangChain middleware, run around every model call and every call through the gate."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Literal

from planroute.runtime.loops import apart_from_runs, on_loop
from planroute.runtime.threads import in_thread
from planroute.state.errors import SetupError

Handler = Callable[[Any], Awaitable[Any]]
Hook = Literal["wrap_model_call", "wrap_tool_call"]

# These hook into create_agent's one loop over one list of messages, which a plan does not have.
_LOOP_HOOKS = ("before_agent", "before_model", "after_model", "after_agent")


def _has(middleware: object, hook: str) -> bool:
    from langchain.agents.middleware import AgentMiddleware

    return getattr(type(middleware), hook) is not getattr(AgentMiddleware, hook)


def check_middleware(middleware: Sequence[Any]) -> None:
    """Refuse middleware that would be ignored in whole or in part."""
    for item in middleware:
        from langchain.agents.middleware import AgentMiddleware, AgentState

        if not isinstance(item, AgentMiddleware):
            raise SetupError(f"{item!r} is not an AgentMiddleware instance.")
        unusable = [hook for hook in _LOOP_HOOKS if _has(item, hook) or _has(item, f"a{hook}")]
        if item.state_schema.__annotations__.keys() - AgentState.__annotations__.keys():
            unusable.append("state_schema")
        if item.transformers:
            unusable.append("transformers")
        if unusable:
            raise SetupError(
                f"The middleware {item.name} uses {', '.join(unusable)}, which planroute cannot honour. "
                "Only wrap_model_call and wrap_tool_call run here; see approve= and Limits for the rest."
            )


def wrapped(middleware: Sequence[Any], hook: Hook, handler: Handler, *, sync: bool) -> Handler:
    """The handler inside each middleware's hook, the first outermost. Either form of a hook serves."""
    for item in reversed(middleware):
        if _has(item, hook) and (sync or not _has(item, f"a{hook}")):
            handler = partial(_through_sync_hook, getattr(item, hook), handler)
        elif _has(item, f"a{hook}"):
            handler = partial(_through_async_hook, getattr(item, f"a{hook}"), handler)
    return handler


async def _through_async_hook(hook: Callable[..., Any], handler: Any, request: Any) -> Any:
    loop = asyncio.get_running_loop()
    return await apart_from_runs(hook(request, lambda inner: on_loop(loop, handler(inner))))


async def _through_sync_hook(hook: Callable[..., Any], handler: Any, request: Any) -> Any:
    loop = asyncio.get_running_loop()
    return await in_thread(hook, request, lambda inner: asyncio.run_coroutine_threadsafe(handler(inner), loop).result())
