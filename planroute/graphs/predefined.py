"""One plan, never revised."""

from langgraph.graph import START

from planroute.executor.spec import AgentSpec
from planroute.graphs.compiled import ModeGraph
from planroute.graphs.wiring import LEAVE, edge, mode_builder, node, onward
from planroute.nodes.execute import execute
from planroute.nodes.plan import plan


def predefined(agent: AgentSpec) -> ModeGraph:
    graph = mode_builder()
    graph.add_node("plan", node(agent, plan))
    graph.add_node("execute", node(agent, execute))

    graph.add_edge(START, "plan")
    graph.add_conditional_edges("plan", edge(onward), {"planned": "execute", **LEAVE})
    graph.add_conditional_edges("execute", edge(onward), {"again": "execute", **LEAVE})
    return ModeGraph.of(graph, name="predefined")
