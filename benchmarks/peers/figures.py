"""What a row reports, and how CPU time and stored bytes are measured."""

import gc
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver


@dataclass(frozen=True)
class Figure:
    what: str
    values: Mapping[str, float]
    unit: str = ""
    goal: "Goal | None" = None

    def __str__(self) -> str:
        lines = [f"  {name:<36}{_number(value):>9} {self.unit}".rstrip() for name, value in self.values.items()]
        return "\n".join([self.what, *lines, *([f"  {self.goal}"] if self.goal else [])])


@dataclass(frozen=True)
class Goal:
    what: str
    value: float
    at_most: float

    @property
    def met(self) -> bool:
        return self.value <= self.at_most

    def __str__(self) -> str:
        verdict = "met" if self.met else "MISSED"
        return f"{self.what:<36}{_number(self.value):>9}    goal: at most {self.at_most:.4g}, {verdict}"


def against_peers(
    what: str, values: Mapping[str, float], unit: str, share: float, *, stores_calls: bool = False
) -> Figure:
    """With `stores_calls`, the goal is set by the peers that store each call. Code mode stores none."""
    best = min(values[name] for name in ("create_agent", "deepagents", *(() if stores_calls else ("code mode",))))
    return Figure(what, values, unit, Goal("share of the best peer's", values["planroute"] / best, share))


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or isinstance(value, int) else f"{value:.2f}"


class Cost(NamedTuple):
    ms: float
    kb: float

    @classmethod
    def median(cls, costs: "list[Cost]") -> "Cost":
        return cls(*map(statistics.median, zip(*costs, strict=True)))


def cpu_seconds() -> float:
    """Of all threads, and of the child processes, in which programs run."""
    times, children = os.times(), (child.cpu_times() for child in psutil.Process().children(recursive=True))
    return time.process_time() + times.children_user + times.children_system + sum(c.user + c.system for c in children)


def cost(build: Callable[[Any], Any], use: Callable[[Any], object], count: int, *, in_memory: bool = False) -> Cost:
    """The CPU time while an agent is used, and what its checkpointer stores, each over `count`."""
    if in_memory:
        saver = InMemorySaver()
        seconds = cpu_of(partial(use, build(saver)))
        return Cost(1000 * seconds / count, _size([saver.storage, saver.writes, saver.blobs]) / 1000 / count)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "runs.db")
        with SqliteSaver.from_conn_string(str(file)) as database:
            database.setup()
            seconds = cpu_of(partial(use, build(database)))
        return Cost(1000 * seconds / count, file.stat().st_size / 1000 / count)


def cpu_of(work: Callable[[], object]) -> float:
    gc.collect()
    started = cpu_seconds()
    work()
    return cpu_seconds() - started


def _size(stored: Any) -> int:
    if isinstance(stored, dict | list | tuple):
        return sum(map(_size, stored.values() if isinstance(stored, dict) else stored))
    return len(stored) if isinstance(stored, bytes) else 0
