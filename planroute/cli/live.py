"""Run the graph, and show its events as they happen."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any, TypeGuard, get_args

from langchain_core.runnables import RunnableConfig
from pydantic import TypeAdapter, ValidationError
from rich.live import Live
from rich.spinner import Spinner

from planroute.cli.exits import Exit
from planroute.cli.narrator import QUIET, Narrator
from planroute.cli.terminal import Terminal
from planroute.graphs.compiled import PlanAgent
from planroute.state.errors import SetupError
from planroute.state.events import Event

_EVENTS = {get_args(kind.__annotations__["type"])[0]: kind for kind in get_args(Event)}
# Each when its first event comes: all at once would slow the start.
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
# Where no spinner can turn, as in a log, a line says this often that the run is alive.
_HEARTBEAT_S = 20


def watch(
    terminal: Terminal,
    graph: PlanAgent,
    given: Any,
    config: RunnableConfig,
    earlier: Sequence[Event],
    labels: Collection[str] | None,
) -> None:
    """Run until the turn ends or pauses. `earlier` is the ledger of a turn that goes on."""
    inbox: SimpleQueue[Event | Future[Any]] = SimpleQueue()

    def stream() -> None:
        for chunk in graph.stream(given, config, stream_mode="custom"):
            if _is_event(chunk):
                inbox.put(chunk)

    narrator, ledger = Narrator(earlier), list(earlier)
    terminal.known.update(status="running", ledger=ledger)
    pool = ThreadPoolExecutor(1)
    try:
        running = pool.submit(stream)
        running.add_done_callback(inbox.put)
        for event in _awaited(terminal, inbox):
            ledger.append(event)
            for row in narrator.rows(event):
                if labels is None or row[0] in labels:
                    terminal.row(*row)
    except BaseException as error:
        # LangGraph's threads cannot be stopped, and would go on making writes while this one unwound.
        # To die on the spot is safe: it is the crash that every run is built to resume from.
        try:
            terminal.err.show_cursor()
            status = terminal.stop(error)
        except BaseException:
            status = Exit.ERROR
        os._exit(status)
    pool.shutdown()
    try:
        running.result()
    except SystemExit:
        # Its status would pass for ours.
        raise SetupError("A tool called sys.exit(). Have it raise an error instead.") from None


def _awaited(terminal: Terminal, inbox: SimpleQueue[Event | Future[Any]]) -> Iterator[Event]:
    """The events up to the graph's end, with a sign of life between them."""
    spinner, since = Spinner("dots", style=QUIET), time.monotonic()

    def frame() -> Spinner:
        spinner.update(text=f"working, {time.monotonic() - since:.0f} s")
        return spinner

    animated = terminal.out.is_interactive
    with Live(console=terminal.out, get_renderable=frame, transient=True) if animated else nullcontext():
        while True:
            try:
                item = inbox.get(timeout=_HEARTBEAT_S)
            except Empty:
                if not animated:
                    terminal.row("working", f"{time.monotonic() - since:.0f} s", QUIET)
                continue
            if isinstance(item, Future):
                return
            since = time.monotonic()
            yield item


def _is_event(chunk: object) -> TypeGuard[Event]:
    """Tools write to the same stream."""
    try:
        return isinstance(chunk, dict) and "at" in _adapter(_EVENTS[chunk["type"]]).validate_python(chunk)
    except (KeyError, TypeError, ValidationError):
        return False
