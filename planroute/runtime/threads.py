"""One async body serves both `invoke` and `ainvoke`. These are the crossings between the two worlds."""

import asyncio
import contextlib
import contextvars
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

from planroute.state.errors import SetupError

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}
_starting = threading.Lock()
_THREAD = "planroute-loop"


def _background_loop() -> asyncio.AbstractEventLoop:
    # One loop for good, as sessions such as MCP's hang when used from another. A fork needs its own.
    with _starting:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=(loop,), name=_THREAD, daemon=True).start()
        return _loops[os.getpid()]


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # A tool's sys.exit() goes to its own caller, and must not stop the loop for all others.
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from sync code, even where an event loop is running, as in a notebook."""
    if threading.current_thread().name == _THREAD:
        work.close()
        raise SetupError("An async tool called an agent's invoke(), which would hang. Await ainvoke() there.")
    future = asyncio.run_coroutine_threadsafe(work, _background_loop())
    try:
        return future.result()
    finally:
        future.cancel()


async def in_thread(function: Callable[..., T], *args: Any) -> T:
    """Run a blocking call on a thread of its own.

    In a pool, calls that hang would starve the others and keep the process from exiting.
    """
    future: Future[T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(*args))
            except StopIteration as error:
                # An asyncio future cannot hold this one, and would never resolve.
                future.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(future)


async def all_of(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Run jobs side by side. An error in one is raised only when all have ended, so no record is lost."""
    results = await asyncio.gather(*jobs, return_exceptions=True)
    errors = [result for result in results if isinstance(result, BaseException)]
    if errors:
        raise min(errors, key=lambda error: getattr(error, "priority", 0))
    return [result for result in results if not isinstance(result, BaseException)]
