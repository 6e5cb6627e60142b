"""The top graph: declare a mode, route to its subgraph, and reply."""

from collections.abc import Hashable
from typing import Any

from langgraph.graph import END, START, StateGraph

from planroute.executor.spec import AgentSpec
from planroute.graphs import baselines
from planroute.graphs.hierarchical import hierarchical
from planroute.graphs.predefined import predefined
from planroute.graphs.search import search
from planroute.graphs.sequential import sequential
from planroute.graphs.wiring import Builder, edge, node, outcome
from planroute.nodes.begin import begin
from planroute.nodes.confirm import confirm
from planroute.nodes.declare import declare
from planroute.nodes.finish import finish
from planroute.nodes.settle import settle
from planroute.state.graph import AgentInput, AgentOutput, AgentState
from planroute.state.plan import Baseline, Mode


def route(state: AgentState) -> Mode | Baseline:
    """The router. It has no model in it."""
    return state["dispatches"][-1]["mode"]


def go_on(state: AgentState) -> str:
    return route(state) if state["outcome"] == "answered" else state["outcome"]


def switch_or_end(state: AgentState) -> str:
    return "switch" if state["status"] == "running" else "end"


def top_graph(agent: AgentSpec, context_schema: type[Any] | None) -> Builder:
    subgraphs = {"predefined": predefined, "sequential": sequential, "hierarchical": hierarchical, "search": search}
    if baseline := agent.method.baseline:
        subgraphs = {baseline: getattr(baselines, baseline)}
    graph: Builder = StateGraph(AgentState, context_schema, input_schema=AgentInput, output_schema=AgentOutput)
    graph.add_node("begin", node(agent, begin, "first"))
    graph.add_node("settle", node(agent, settle, "top"))
    graph.add_node("declare", node(agent, declare, "top"))
    for name, subgraph in subgraphs.items():
        graph.add_node(name, subgraph(agent))
    graph.add_node("confirm", node(agent, confirm, "top"))
    graph.add_node("finish", node(agent, finish, "top"))

    modes: dict[Hashable, str] = {mode: mode for mode in subgraphs}
    leave: dict[Hashable, str] = {"ask": "confirm", "end": "finish"}
    graph.add_edge(START, "begin")
    graph.add_conditional_edges("begin", outcome, {"ready": "declare", "doubt": "settle"})
    graph.add_conditional_edges("settle", outcome, {"settled": "declare", "again": "settle", "ask": "confirm"})
    graph.add_conditional_edges("declare", edge(route), modes)
    for mode in subgraphs:
        graph.add_conditional_edges(mode, outcome, leave)
    graph.add_conditional_edges("confirm", edge(go_on), {**modes, **leave, "settle": "settle"})
    graph.add_conditional_edges("finish", edge(switch_or_end), {"switch": "declare", "end": END})
    return graph
