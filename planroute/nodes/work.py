"""A worker: one atomic subgoal, with only its path and the results that it depends on in view."""

from planroute.executor import tree
from planroute.executor.goal import GoalLoop, View
from planroute.executor.spec import AgentSpec
from planroute.executor.step import StepRunner
from planroute.executor.worker import ProgramWorker
from planroute.runtime.turn import Turn
from planroute.tools.tool import RUN_PLAN


async def work(agent: AgentSpec, turn: Turn, key: str) -> None:
    journal = turn.journal
    scope, record = journal.step(key)
    path = [str(above.step.goal) for above in tree.lineage(journal, record)[:-1]]
    view = View(path, tree.visible(journal, record))
    is_plain = agent.method.goals_only or agent.models.needs_grammar("work") or RUN_PLAN in agent.tools
    await StepRunner(agent, turn, agent.gate, scope, record, view, GoalLoop if is_plain else ProgramWorker).run()
