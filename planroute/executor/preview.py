"""The changes that lie ahead in a plan, as far as they hang on no call that has yet to be made."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from planroute.executor.requests import Request
from planroute.runtime.turn import Turn
from planroute.state.events import Place
from planroute.state.proposals import Call


@dataclass
class Preview:
    calls: list[tuple[Place, Call]] = field(default_factory=list)
    is_whole: bool = False
    """Whether no other change can follow in the plan."""


LookAhead = Callable[[], Awaitable[Preview]]


async def changes_from(turn: Turn, request: Request, look_ahead: LookAhead | None) -> Preview:
    """The request's own call, and those after it. A worker's next calls are in no plan, so its call stands alone."""
    own = (request.place, Call(tool=request.tool, args=request.args))
    turn.pause_if_uncommitted()
    ahead = await look_ahead() if look_ahead else Preview()
    return ahead if ahead.calls[:1] == [own] else Preview([own])
