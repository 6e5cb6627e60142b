"""One async body serves both `invoke` and `ainvoke`. These are the crossings between the two worlds."""

import asyncio
import contextlib
import contextvars
import os
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

_Inbox = SimpleQueue[tuple[asyncio.Future[Any], Callable[[], Any]]]
_idle: defaultdict[int, list[_Inbox]] = defaultdict(list)
"""The inboxes of the threads that wait for a job, by process: a fork has none of its parent's threads."""
_IDLE_S = 10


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
