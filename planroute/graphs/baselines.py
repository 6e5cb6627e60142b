"""What the modes are measured against: a flat loop alone, with a plan as context, and three times with a judge."""

from langgraph.graph import START

from planroute.executor.spec import AgentSpec
from planroute.graphs.compiled import ModeGraph
from planroute.graphs.search import search
from planroute.graphs.wiring import LEAVE, edge, mode_builder, node, onward
from planroute.nodes.flat import act, outline, rivals


def react(agent: AgentSpec) -> ModeGraph:
    graph = mode_builder()
    graph.add_node("act", node(agent, act))

    graph.add_edge(START, "act")
    graph.add_conditional_edges("act", edge(onward), {"again": "act", **LEAVE})
    return ModeGraph.of(graph, name="react")


def plan_react(agent: AgentSpec) -> ModeGraph:
    graph = mode_builder()
    graph.add_node("outline", node(agent, outline))
    graph.add_node("act", node(agent, act))

    graph.add_edge(START, "outline")
    graph.add_conditional_edges("outline", edge(onward), {"planned": "act", **LEAVE})
    graph.add_conditional_edges("act", edge(onward), {"again": "act", **LEAVE})
    return ModeGraph.of(graph, name="plan_react")


def react_judged(agent: AgentSpec) -> ModeGraph:
    return search(agent, rivals)
