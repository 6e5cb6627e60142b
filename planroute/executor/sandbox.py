"""Where programs run: pydantic-monty's worker processes, which have no files, network or environment.

A program that waits for a tool keeps its worker until another program needs one. It is then dumped, and loaded
again when its result comes. So any number of runs share a few workers, and a lone run pays for no dump.
"""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import pydantic_monty as monty

from planroute.plans.program.linker import HOST, REPORT
from planroute.state.limits import Limits

T = TypeVar("T")

# More than the cores, so that a few runaway programs do not hold up the others.
_WORKERS = max(8, 2 * (os.cpu_count() or 1))
_LIMIT_MESSAGES = {"time limit exceeded": "max_program_seconds", "memory limit exceeded": "max_program_bytes"}
_SLEEP = -1


@dataclass(frozen=True)
class Waiting:
    """The program waits for answers. `requests` are its new ones, by id."""

    requests: dict[int, tuple[Any, ...]]


@dataclass(frozen=True)
class Ended:
    how: str
    text: str
    step: int
    printed: list[tuple[int, Any]]
    variables: dict[str, Any]
    unkept: list[str]
    """The variables that hold something other than data."""
    traceback: tuple[int, ...] = ()
    """The lines of the code through which an error went."""


class LimitReached(Exception):
    """Its argument names a field of `Limits`."""


class WorkerDied(Exception):
    pass


class _Pool:
    """As many threads as workers, so a thread that needs a worker always finds one free or idle."""

    def __init__(self) -> None:
        self.threads = ThreadPoolExecutor(_WORKERS, "planroute-sandbox")
        self.lock = threading.Lock()
        self.idle: dict[Sandbox, None] = {}
        """Those that hold a worker and wait for their host, the longest first."""
        self._held = 0
        self._workers: monty.Monty | None = None

    def check_out(self, **options: Any) -> monty.MontySession:
        with self.lock:
            self._workers = self._workers or monty.Monty(max_processes=_WORKERS).__enter__()
            if self._held < _WORKERS:
                self._held += 1
            else:
                del self.idle[oldest := next(iter(self.idle))]
                oldest.park()
        try:
            return self._workers.checkout(**options).__enter__()
        except BaseException:
            self.give_back(None)
            raise

    def give_back(self, session: monty.MontySession | None) -> None:
        if session:
            session.__exit__(None, None, None)
        with self.lock:
            self._held -= 1


@cache
def _pool(process: int) -> _Pool:
    """By process, since a fork has none of its parent's threads."""
    return _Pool()


class Sandbox:
    """One run of one compiled program."""

    def __init__(self, code: str, inputs: dict[str, Any], limits: Limits, clock: dict[str, str], seed: str) -> None:
        self._code, self._inputs, self._pool = code, inputs, _pool(os.getpid())
        self._options = {
            "limits": monty.ResourceLimits(
                max_feed_duration_secs=limits.max_program_seconds,
                max_memory=limits.max_program_bytes,
                max_suspensions=2**31,
            ),
            # The same on replay.
            "os_policy": monty.OSPolicy(
                datetime=datetime.fromisoformat(clock["now"]),
                timezone=clock["timezone"],
                random_start={"seed": seed},
                sleep="call_host",
            ),
        }
        self._session: monty.MontySession | None = None
        self._snapshot: Any = None
        self._parked: bytes | monty.MontyError | None = None
        self._one_job = threading.Lock()

    async def advance(self, answers: dict[int, Any]) -> Waiting | Ended:
        """Start the program, or answer some of its requests. Raises LimitReached and WorkerDied."""
        return await asyncio.wrap_future(self._pool.threads.submit(self._job, lambda: self._advance(answers)))

    def close(self) -> None:
        # At exit the threads are gone, and the workers end with the process.
        with suppress(RuntimeError):
            if self._session or self._one_job.locked():
                self._pool.threads.submit(self._job, self._release)

    def park(self) -> None:
        """Give the worker up. The pool calls this, under its lock."""
        assert self._session
        try:
            self._parked = self._snapshot.dump()
        except monty.MontyError as error:
            self._parked = error
        self._session.__exit__(None, None, None)
        self._session = None

    def _job(self, work: Callable[[], T]) -> T:
        with self._one_job:
            with self._pool.lock:
                self._pool.idle.pop(self, None)
            try:
                return work()
            except BaseException:
                self._release()
                raise
            finally:
                with self._pool.lock:
                    self._pool.idle.update({self: None} if self._session else {})

    def _release(self) -> None:
        if session := self._session:
            self._session = None
            self._pool.give_back(session)

    def _advance(self, answers: dict[int, Any]) -> Waiting | Ended:
        try:
            try:
                progress = self._until_it_waits(self._resumed(answers))
            except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
                progress = self._raised(error)
        except monty.MontyError as error:
            if getattr(error, "timed_out", False):
                raise LimitReached("max_program_seconds") from None
            _check_for_limit(error)
            raise WorkerDied(str(error)) from None
        if isinstance(progress, Ended):
            self._release()
        return progress

    def _resumed(self, answers: dict[int, Any]) -> Any:
        if isinstance(self._parked, monty.MontyError):
            raise WorkerDied(str(self._parked))
        if self._session is None:
            self._session = self._pool.check_out(**self._options)
            if self._parked is None:
                return self._session.feed_start(self._code, inputs=self._inputs)
            self._snapshot, self._parked = self._session.load_snapshot(self._parked), None
        if _SLEEP in answers:
            return self._snapshot.resume({"return_value": None})
        return self._snapshot.resume({number: {"return_value": value} for number, value in answers.items()})

    def _until_it_waits(self, snapshot: Any) -> Waiting | Ended:
        requests: dict[int, tuple[Any, ...]] = {}
        while not isinstance(snapshot, monty.FutureSnapshot):
            if isinstance(snapshot, monty.NameLookupSnapshot):
                snapshot = snapshot.resume()
            elif snapshot.function_name == HOST and snapshot.args[0] == "end":
                return Ended(*snapshot.args[1:])
            elif snapshot.function_name == HOST:
                requests[snapshot.call_id] = snapshot.args
                snapshot = snapshot.resume({"future": ...})
            elif snapshot.function_name == "time.sleep":
                requests[_SLEEP] = ("sleep", *snapshot.args)
                break
            elif snapshot.is_os_function:
                snapshot = snapshot.resume_not_handled()
            else:
                snapshot = snapshot.resume({"exception": NameError(f"name {snapshot.function_name!r} is not defined")})
        self._snapshot = snapshot
        return Waiting(requests)

    def _raised(self, error: monty.MontyRuntimeError | monty.MontySyntaxError) -> Ended:
        _check_for_limit(error)
        assert self._session
        try:
            report = self._session.feed_run(REPORT)
        except monty.MontyRuntimeError as second:
            _check_for_limit(second)
            # The sandbox could not read the code, so nothing ran.
            report = 0, [], {}, []
        step, printed, variables, unkept = report
        lines = tuple(frame.line for frame in error.traceback())
        return Ended("error", error.display("type-msg"), step, printed, variables, unkept, lines)


def _check_for_limit(error: monty.MontyError) -> None:
    if isinstance(error.exception(), TimeoutError | MemoryError):
        for words, limit in _LIMIT_MESSAGES.items():
            if words in str(error):
                raise LimitReached(limit) from None
