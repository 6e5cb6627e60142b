"""One async body serves both `invoke` and `ainvoke`. These are the crossings between the two worlds."""

import asyncio
import contextlib
import contextvars
import os
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from planroute.state.errors import SetupError

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}
_starting = threading.Lock()
_THREAD = "planroute-loop"

_Inbox = SimpleQueue[tuple[asyncio.Future[Any], Callable[[], Any]]]
_idle: defaultdict[int, list[_Inbox]] = defaultdict(list)
"""The inboxes of the threads that wait for a job, by process: a fork has none of its parent's threads."""
_IDLE_S = 10


def background_loop() -> asyncio.AbstractEventLoop:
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
    future = asyncio.run_coroutine_threadsafe(work, background_loop())
    try:
        return future.result()
    finally:
        future.cancel()


async def in_thread(function: Callable[..., T], *args: Any) -> T:
    """Run a blocking call on an idle thread, or else on a new one.

    In a pool of a fixed size, calls that hang would starve the others and keep the process from exiting.
    """
    future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    try:
        inbox = _idle[os.getpid()].pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_work, args=(inbox,), daemon=True).start()
    inbox.put((future, partial(contextvars.copy_context().run, function, *args)))
    return await future


def _work(inbox: _Inbox) -> None:
    while True:
        try:
            _do(inbox, *inbox.get(timeout=_IDLE_S))
        except Empty:
            # If the inbox is off the list, a caller has just taken it, and a job is on its way.
            with contextlib.suppress(ValueError):
                return _idle[os.getpid()].remove(inbox)


def _do(inbox: _Inbox, future: asyncio.Future[Any], call: Callable[[], Any]) -> None:
    try:
        settle = partial(future.set_result, None if future.cancelled() else call())
    except StopIteration as error:
        # An asyncio future cannot hold this one, and would never resolve.
        settle = partial(future.set_exception, RuntimeError(repr(error)))
    except BaseException as error:
        settle = partial(future.set_exception, error)
    _idle[os.getpid()].append(inbox)
    # A call that hung may outlive its loop.
    with contextlib.suppress(RuntimeError):
        future.get_loop().call_soon_threadsafe(lambda: future.cancelled() or settle())


async def all_of(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Run jobs side by side. An error in one is raised only when all have ended, so no record is lost."""
    results = await asyncio.gather(*jobs, return_exceptions=True)
    errors = [result for result in results if isinstance(result, BaseException)]
    if errors:
        raise most_urgent(errors)
    return [result for result in results if not isinstance(result, BaseException)]


def most_urgent(errors: Iterable[BaseException]) -> BaseException:
    return min(errors, key=lambda error: getattr(error, "priority", 0))
