"""A copy of an environment, from its `fork()` to its `close()`. Either may hang, so each has a time limit."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager

from planroute.runtime.threads import in_thread
from planroute.state.errors import SetupError
from planroute.tools.environment import Environment
from planroute.tools.tool import Toolbox, toolbox

_log = logging.getLogger(__name__)


@asynccontextmanager
async def forked_tools(environment: Environment, timeout_s: float) -> AsyncIterator[Toolbox]:
    """The tools of a new copy. Raises TimeoutError if there is none in time."""
    tools: Future[Toolbox] = Future()
    tools.set_running_or_notify_cancel()
    finished = threading.Event()

    def live() -> None:
        # One thread has the copy for all its life, so one that comes too late is closed all the same.
        fork = environment
        try:
            if (fork := environment.fork()) is environment:
                raise SetupError("The environment's fork() returned the environment itself, and must return a copy.")
            tools.set_result(toolbox(fork.tools()))
            finished.wait()
        except Exception as error:
            tools.set_exception(error)
        finally:
            if fork is not environment:
                fork.close()

    life, is_late = asyncio.ensure_future(in_thread(live)), False
    try:
        ready = asyncio.wrap_future(tools)
        if is_late := not (await asyncio.wait([ready], timeout=timeout_s))[0]:
            raise TimeoutError(f"the environment's fork() timed out after {timeout_s:g} s")
        yield ready.result()
    finally:
        finished.set()
        if (await asyncio.wait([life], timeout=0 if is_late else timeout_s))[0]:
            life.result()
        else:
            life.cancel()
            # The candidate's work stands.
            _log.warning(
                "The environment's %s() takes over %g s. The run goes on.", "fork" if is_late else "close", timeout_s
            )
