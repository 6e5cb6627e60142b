"""Let the winner, and only the winner, touch the real world."""

from planroute.executor.spec import AgentSpec
from planroute.planner import drafts
from planroute.planner.running import run_to_end
from planroute.runtime.turn import Turn


async def commit(agent: AgentSpec, turn: Turn, state: object) -> str:
    scope = turn.journal.main
    assert scope
    calls = (call.call for record in scope.steps for call in record.calls)
    if any(call.get("fork") and call["effect"] != "read" for call in calls):
        # Its plan runs again rather than its calls, so that references take real ids and not the fork's.
        scope = drafts.adopt(turn, scope.plan, "candidate", doubtful=scope.event.get("doubtful", False))
    return await run_to_end(agent, turn, scope)
