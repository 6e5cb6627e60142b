"""A plan whose rest a replanner may revise as results come in."""

from langgraph.graph import START

from planroute.executor.spec import AgentSpec
from planroute.graphs.compiled import ModeGraph
from planroute.graphs.wiring import LEAVE, edge, mode_builder, node, onward
from planroute.nodes.execute import execute_until_review
from planroute.nodes.plan import plan
from planroute.nodes.replan import replan


def sequential(agent: AgentSpec) -> ModeGraph:
    graph = mode_builder()
    graph.add_node("plan", node(agent, plan))
    graph.add_node("execute", node(agent, execute_until_review))
    graph.add_node("replan", node(agent, replan))

    graph.add_edge(START, "plan")
    graph.add_conditional_edges("plan", edge(onward), {"planned": "execute", **LEAVE})
    graph.add_conditional_edges("execute", edge(onward), {"again": "execute", "review": "replan", **LEAVE})
    graph.add_conditional_edges("replan", edge(onward), {"continue": "execute", **LEAVE})
    return ModeGraph.of(graph, name="sequential")
