"""A worker: one atomic subgoal, with only its path and the results that it depends on in view."""

from planroute.executor import tree
from planroute.executor.goal import View
from planroute.executor.spec import AgentSpec
from planroute.executor.step import StepRunner
from planroute.runtime.turn import Turn


async def work(agent: AgentSpec, turn: Turn, key: str) -> None:
    journal = turn.journal
    scope, record = journal.step(key)
    path = [str(above.step.goal) for above in tree.lineage(journal, record)[:-1]]
    await StepRunner(agent, turn, agent.gate, scope, record, View(path, tree.visible(journal, record))).run()
