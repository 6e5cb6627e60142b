"""Settle the write that an unfinished turn left in doubt, before the new turn plans anything."""

from contextlib import suppress

from planroute.executor.spec import AgentSpec
from planroute.runtime.turn import Halt, Turn
from planroute.state.events import INHERITED
from planroute.tools.builtin import clock


async def settle(agent: AgentSpec, turn: Turn, state: object) -> str:
    start = turn.journal.turn
    # A retry that cannot be made leaves the write undone, which is settled too.
    with suppress(Halt):
        await agent.gate.complete_call(turn, turn.journal.calls[INHERITED].call, clock(start["now"], start["timezone"]))
    return "settled"
