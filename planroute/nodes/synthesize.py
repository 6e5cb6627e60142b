"""Turn the results that have rolled up the tree into one reply."""

from planroute.executor import tree
from planroute.executor.spec import AgentSpec
from planroute.models.account import in_words
from planroute.planner.replies import written_reply
from planroute.runtime.turn import Turn


async def synthesize(agent: AgentSpec, turn: Turn, state: object) -> str:
    journal = turn.journal
    leaves = [leaf for record in journal.scopes[""].history for leaf in tree.with_children(journal, record)]
    reply = None if agent.response_format else await written_reply(agent, turn, "synthesize", leaves)
    if reply or agent.response_format:
        return turn.complete(str(reply.text) if reply else None)
    return turn.complete(in_words(journal, agent.changing_tools, "completed"))
