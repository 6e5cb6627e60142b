"""One run of a thread at a time. Two that started from one checkpoint would each make its writes."""

import asyncio
import gc
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from typing import Any

from planroute.runtime.checkpointers import alocks_of, locks_of
from planroute.runtime.locks import Locks
from planroute.state.errors import SetupError

WAIT_S = 10


class Claim:
    """A run's hold on its thread. It is taken before the run reads a checkpoint.

    A caller that has left a stream open would wait for itself in its next run, so that run closes the stream.
    """

    _locks: Locks

    def __init__(self, saver: Any, thread: str, namespace: str, stream: Callable[[], Any] = lambda: None) -> None:
        self._saver, self.thread, self._name = saver, thread, f"run {(thread, namespace)}"
        # Both are weak, or a stream that its reader has dropped would never be closed.
        self._stream = stream
        self._reader: Callable[[], Any] | None = None
        self.namespace = namespace
        self.nested = bool(namespace)
        self.waited = False
        """Whether another run had the thread first, so that what the caller saw of it is out of date."""

    @contextmanager
    def held(self) -> Iterator[None]:
        self._locks, pauses = locks_of(self._saver), self._pauses()
        try:
            while not self._locks.take(self._name, self):
                pause = next(pauses)
                if stream := self._left_by(threading.current_thread()):
                    # Another Python thread may have begun to read it just now.
                    with suppress(ValueError):
                        stream.close()
                time.sleep(pause)
            yield
        finally:
            self.release()

    def aheld(self) -> AbstractAsyncContextManager[None]:
        # No generator: a loop that shuts down would close it before the stream that it guards.
        return self

    async def __aenter__(self) -> None:
        self._locks, pauses = await alocks_of(self._saver), self._pauses()
        try:
            while not await self._locks.call(self._locks.take, self._name, self):
                pause = next(pauses)
                if stream := self._left_by(asyncio.current_task()):
                    await stream.aclose()
                await asyncio.sleep(pause)
        except BaseException:
            await self.arelease()
            raise

    async def __aexit__(self, *error: object) -> None:
        await self.arelease()

    @contextmanager
    def waiting_for(self, reader: object) -> Iterator[None]:
        """For the time in which a Python thread or a task has a chunk, and has not asked for the next."""
        self._reader = weakref.ref(reader)
        try:
            yield
        finally:
            self._reader = None

    def release(self) -> None:
        self._locks.release(self._name, self)

    async def arelease(self) -> None:
        await self._locks.call(self.release)

    async def check(self) -> None:
        """For the moment between a change's stored intent and its start: any later holder will find the intent."""
        if await self._locks.call(self._locks.lost, self._name):
            raise SetupError(
                f"The run lost its lock on thread {self.thread} with its connection to the database, "
                "and stopped before its next change. Resume the thread."
            )

    def _left_by(self, reader: object) -> Any:
        """The stream that has the thread, if it waits for this reader."""
        holder = self._locks.holder(self._name)
        if isinstance(holder, Claim) and (awaited := holder._reader) and awaited() is reader:
            return holder._stream()
        return None

    def _pauses(self) -> Iterator[float]:
        self.waited = True
        deadline, pause = time.monotonic() + WAIT_S, 0.005
        collected = False
        while time.monotonic() < deadline:
            holder = self._locks.holder(self._name)
            if pause > 0.1 and not collected and isinstance(holder, Claim) and holder._reader:
                # Its stream may have been dropped in a reference cycle.
                collected = True
                gc.collect()
            yield (pause := min(1.5 * pause, 0.25))
        raise SetupError(
            f"Another run still has thread {self.thread} after {WAIT_S} s, so this one did nothing. "
            "Wait for it to end, or close its stream."
        )
