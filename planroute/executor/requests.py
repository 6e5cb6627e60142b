"""What is asked of the gate."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from planroute.state import events as ev


@dataclass(frozen=True)
class Request:
    place: ev.Place
    tool: str
    args: dict[str, Any]
    allowed: Collection[str]
    """The tools that the step declared."""
    clock: dict[str, str]
    generation: int
    retry: int = 0
    repeat: bool = False
    timeout_s: float | None = None
    has_schema: bool = False
    """Whether the plan says what the result must be like."""

    @property
    def here(self) -> ev.Place:
        return ev.within(self.place, f"+{self.retry}" if self.retry else "")


class Held(Exception):
    """A candidate has reached a call that only the winner may make."""

    priority = 3
