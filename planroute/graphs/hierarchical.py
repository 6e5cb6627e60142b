"""A tree of subgoals: the orchestrator splits, workers fan out, and results roll up."""

from langgraph.graph import END, START
from langgraph.types import Send

from planroute.executor.spec import AgentSpec
from planroute.graphs.compiled import ModeGraph
from planroute.graphs.wiring import LEAVE, edge, mode_builder, node, onward
from planroute.nodes.orchestrate import orchestrate
from planroute.nodes.synthesize import synthesize
from planroute.nodes.work import work
from planroute.state.graph import ModeState


@edge
def fan_out(state: ModeState) -> list[Send] | str:
    return [Send("work", key) for key in state["ready"]] if state["outcome"] == "work" else onward(state)


def hierarchical(agent: AgentSpec) -> ModeGraph:
    graph = mode_builder()
    graph.add_node("orchestrate", node(agent, orchestrate))
    graph.add_node("work", node(agent, work, "branch"))
    graph.add_node("synthesize", node(agent, synthesize))

    graph.add_edge(START, "orchestrate")
    graph.add_conditional_edges("orchestrate", fan_out, {"work": "work", "done": "synthesize", **LEAVE})
    graph.add_edge("work", "orchestrate")
    graph.add_edge("synthesize", END)
    return ModeGraph.of(graph, name="hierarchical")
