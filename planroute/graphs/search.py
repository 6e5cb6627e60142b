"""Rival candidates run side by side, a judge picks one, and only that one is committed."""

from langgraph.graph import START
from langgraph.types import Send

from planroute.executor.spec import AgentSpec
from planroute.graphs.compiled import ModeGraph
from planroute.graphs.wiring import LEAVE, Body, edge, mode_builder, node, onward
from planroute.nodes.candidate import candidate
from planroute.nodes.commit import commit
from planroute.nodes.judge import judge
from planroute.nodes.propose import propose
from planroute.nodes.rubric import rubric
from planroute.state.graph import ModeState


@edge
def fan_out(state: ModeState) -> list[Send | str] | str:
    if state["outcome"] != "try":
        return onward(state)
    return ["rubric", *(Send("candidate", number) for number in state["ready"])]


def search(agent: AgentSpec, proposer: Body = propose) -> ModeGraph:
    graph = mode_builder()
    graph.add_node("propose", node(agent, proposer))
    graph.add_node("candidate", node(agent, candidate, "branch"))
    graph.add_node("rubric", node(agent, rubric, "branch"))
    graph.add_node("judge", node(agent, judge))
    graph.add_node("commit", node(agent, commit))

    graph.add_edge(START, "propose")
    graph.add_conditional_edges(
        "propose", fan_out, {"try": "candidate", "rubric": "rubric", "commit": "commit", **LEAVE}
    )
    graph.add_edge("candidate", "judge")
    graph.add_edge("rubric", "judge")
    graph.add_conditional_edges("judge", edge(onward), {"commit": "commit", **LEAVE})
    graph.add_conditional_edges("commit", edge(onward), {"again": "commit", **LEAVE})
    return ModeGraph.of(graph, name="search")
