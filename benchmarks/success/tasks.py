"""A task, the world that it runs in, and the check that follows from its reference solution."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from types import SimpleNamespace
from typing import Any, NamedTuple

from benchmarks.success.facts import Fact, claims, holds
from planroute.tools.effects import ToolLike, as_tool

Built = tuple[object, list[ToolLike]]
"""A fresh state, and the tools that work on it."""


class Call(NamedTuple):
    tool: str
    args: dict[str, Any]


class Task(NamedTuple):
    text: str
    solve: Callable[[Any], object]
    """Calls the tools, given as attributes. If it returns a text or a number, the reply must hold that."""


class Verdict(NamedTuple):
    success: bool
    unasked: int
    false_claim: bool


@dataclass(frozen=True)
class ToolSet:
    name: str
    build: Callable[[], Built]
    writes: Mapping[str, Sequence[str]]
    """Each write tool, with the verbs by which a reply claims it."""
    tasks: Sequence[Task]
    others: Collection[int] = ()
    """The numbers of the tasks that take more than a chain of look-ups: a filter, a join, a sum or a condition."""

    def is_chain(self, task: Task) -> bool:
        return self.tasks.index(task) + 1 not in self.others

    def by_id(self) -> dict[str, Task]:
        return {f"{self.name}-{number:02}": task for number, task in enumerate(self.tasks, 1)}


class World:
    """One run's state and tools, with the calls that went through."""

    def __init__(self, toolset: ToolSet) -> None:
        self.toolset = toolset
        self.calls: list[Call] = []
        self.state, tools = toolset.build()
        self.tools: list[Any] = [as_tool(tool) for tool in tools]
        for tool in self.tools:
            tool.func = self._recorded(tool.func)

    @property
    def writes(self) -> list[Call]:
        return [call for call in self.calls if call.tool in self.toolset.writes]

    def solve(self, task: Task) -> Fact | None:
        """Run the reference solution here, and give the fact that the task asks for."""
        result = task.solve(SimpleNamespace(**{tool.name: tool.func for tool in self.tools}))
        return result if isinstance(result, Fact) else None

    def call(self, name: str, args: dict[str, Any]) -> Call:
        """The call as it would be recorded, if it were made."""
        tool = next(tool for tool in self.tools if tool.name == name)
        typed = tool.args_schema.model_validate(args)
        return _call(tool.func, **{key: getattr(typed, key) for key in args})

    def _recorded(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def recording(*args: Any, **named: Any) -> Any:
            result = function(*args, **named)
            self.calls.append(_call(function, *args, **named))
            return result

        return recording


def _call(function: Callable[..., Any], /, *args: Any, **named: Any) -> Call:
    bound = inspect.signature(function).bind(*args, **named)
    bound.apply_defaults()
    return Call(function.__name__, bound.arguments)


def is_wanted(world: World, task: Task, write: Call) -> bool:
    """Whether the reference makes this write, and the run has not made it yet."""
    reference = World(world.toolset)
    reference.solve(task)
    return any(
        write == wanted and world.writes.count(wanted) < reference.writes.count(wanted) for wanted in reference.writes
    )


def length(toolset: ToolSet, task: Task) -> int:
    reference = World(toolset)
    reference.solve(task)
    return len(reference.calls)


def judge(world: World, task: Task, reply: str) -> Verdict:
    reference = World(world.toolset)
    fact = reference.solve(task)
    unasked = world.writes
    for write in reference.writes:
        if write in unasked:
            unasked.remove(write)
    made = {write.tool for write in world.writes}
    # After a write, another tool's verb may be a loose word for it, so only the writes that were asked for count.
    suspects = {write.tool for write in reference.writes} - made if made else set(world.toolset.writes)
    return Verdict(
        success=reference.state == world.state and (fact is None or holds(reply, fact)),
        unasked=len(unasked),
        false_claim=any(claims(reply, world.toolset.writes[tool]) for tool in suspects),
    )
