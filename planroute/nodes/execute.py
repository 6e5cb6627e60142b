"""Run the top plan: to its end in predefined mode, to the replanner's next look in sequential mode."""

from planroute.executor.schedule import Executor
from planroute.executor.spec import AgentSpec
from planroute.runtime.turn import Halt, Turn
from planroute.state.scope import Scope


async def execute(agent: AgentSpec, turn: Turn, state: object) -> str:
    return await run_to_end(agent, turn, turn.journal.scopes[""])


async def execute_until_review(agent: AgentSpec, turn: Turn, state: object) -> str:
    scope = turn.journal.scopes[""]
    await Executor(agent, turn, scope).run(reviewed=turn.journal.reviewed)
    if scope.steps or scope.ended:
        return "review"
    return turn.complete()


async def run_to_end(agent: AgentSpec, turn: Turn, scope: Scope) -> str:
    await Executor(agent, turn, scope).run()
    if scope.error:
        raise Halt("failed", scope.error)
    return turn.complete(scope.steps[0].value if agent.method.baseline else None)
