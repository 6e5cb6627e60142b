"""A world that search can try things in."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from planroute.tools.effects import ToolLike


@runtime_checkable
class Environment(Protocol):
    """Tools over some state, such as a database or a work tree, that can be copied.

    Its methods and tools are called from threads, and its read-only tools side by side.
    """

    def tools(self) -> Sequence[ToolLike]:
        """The tools that act on this state. A fork has the same ones, acting on the copy."""

    def fork(self) -> "Environment":
        """A copy of the present state. Nothing done to it may reach the original."""

    def close(self) -> None:
        """Release what this holds. planroute closes every fork, and never the environment it was given."""
