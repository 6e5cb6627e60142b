"""Run the top plan: to its end in predefined mode, to the replanner's next look in sequential mode."""

from planroute.executor.schedule import Executor
from planroute.executor.spec import AgentSpec
from planroute.planner.agreement import has_more
from planroute.planner.review import end_as_written, needs_check
from planroute.planner.running import run_to_end
from planroute.runtime.turn import Turn


async def execute(agent: AgentSpec, turn: Turn, state: object) -> str:
    return await run_to_end(agent, turn, turn.journal.scopes[""])


async def execute_until_review(agent: AgentSpec, turn: Turn, state: object) -> str:
    scope = turn.journal.scopes[""]
    await Executor(agent, turn, scope).run(reviewed=turn.journal.reviewed)
    has_ended = scope.stop and scope.stop["how"] in ("reply", "ask", "fail") and not needs_check(scope.stop)
    is_over = has_ended or not (scope.steps or scope.ended)
    return end_as_written(turn, scope) if is_over and not has_more(turn, scope) else "review"
