"""A worker: one atomic subgoal, with only its path and the results that it depends on in view."""

from planroute.nodes import tree
from planroute.nodes.agent import Agent
from planroute.nodes.executor import StepRunner, View
from planroute.runtime.turn import Turn


async def work(agent: Agent, turn: Turn, key: str) -> None:
    journal = turn.journal
    scope, record = journal.step(key)
    path = [str(above.step.goal) for above in tree.lineage(journal, record)[:-1]]
    await StepRunner(agent, turn, agent.gate, scope, record, View(path, tree.visible(journal, record))).run()
