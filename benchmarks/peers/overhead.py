"""CPU time and stored bytes, with tools and a model that take no time, and a checkpointer."""

from collections.abc import Iterator
from functools import partial
from typing import Any, TypedDict

from langchain_core.messages import RemoveMessage
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from benchmarks.peers.contenders import ALL, OTHER_SETTINGS, PLAN_FILE, PLANROUTE, STATEMENTS, Contender
from benchmarks.peers.figures import Cost, Figure, Goal, against_peers, cost
from benchmarks.peers.job import Job, reader, record, writer
from planroute.state.graph import Ledger

_KINDS = {"read": (reader, 1 / 5), "write": (writer, 1 / 2)}
_REPEATS = 3


def _step_costs(entries: dict[str, tuple[Contender, Job]], *, in_memory: bool = False) -> dict[str, Cost]:
    """Medians. The entries take turns, so that a busy moment of the machine falls on all alike."""
    rounds = [{name: _step_cost(*entry, in_memory) for name, entry in entries.items()} for _ in range(_REPEATS)]
    return {name: Cost.median([each[name] for each in rounds]) for name in entries}


def _step_cost(contender: Contender, job: Job, in_memory: bool) -> Cost:
    build = partial(contender.agent, job)
    return cost(build, lambda agent: contender.run(agent, job, 0), len(job.calls), in_memory=in_memory)


class _BareState(TypedDict):
    ledger: Ledger


def _bare_step_cost(length: int) -> Cost:
    """A node that calls no tool and stores one result: the least that a checkpoint before each write can cost."""
    graph = StateGraph(_BareState).add_node("step", lambda state: {"ledger": [record("k0-0")]})
    graph.add_edge(START, "step")
    graph.add_conditional_edges("step", lambda state: "step" if len(state["ledger"]) < length else END)
    return cost(graph.compile, lambda bare: bare.invoke({"ledger": []}, {"thread_id": "1"}, durability="sync"), length)


def steps() -> Iterator[Figure]:
    """100 chained calls: CPU and stored bytes a step."""
    for kind, (tool, share) in _KINDS.items():
        job = Job([tool()] * 100)
        costs = _step_costs({each.name: (each, job) for each in (*ALL, PLAN_FILE, *OTHER_SETTINGS)})
        if kind == "write":
            costs["a bare LangGraph step"] = Cost.median([_bare_step_cost(100) for _ in range(_REPEATS)])
        yield against_peers(f"100 {kind}s: CPU a step", {name: c.ms for name, c in costs.items()}, "ms", share)
        yield against_peers(f"100 {kind}s: stored a step", {name: c.kb for name, c in costs.items()}, "KB", 1 / 2)


def long() -> Iterator[Figure]:
    """planroute at 1,000 calls against 100."""
    for what, contender, kind, in_memory, bound in (
        ("in a loop, on SQLite", PLANROUTE, "write", False, 1.1),
        ("in a loop, in memory", PLANROUTE, "write", True, 1.1),
        ("in a loop, on SQLite", PLANROUTE, "read", False, 1.1),
        ("in a statement of its own, on SQLite", STATEMENTS, "write", False, 1.5),
        ("in a statement of its own, on SQLite", STATEMENTS, "read", False, 1.5),
        ("in a plan file, on SQLite", PLAN_FILE, "write", False, 1.5),
    ):
        entries = {f"{count:,} {kind}s": (contender, Job([_KINDS[kind][0]()] * count)) for count in (100, 1000)}
        yield from _growth(f"A {kind} {what}", _step_costs(entries, in_memory=in_memory), bound)


def turns() -> Iterator[Figure]:
    """planroute at 1,000 turns of three reads on one thread against 100."""
    job = Job([reader()] * 3)

    def converse(count: int, forget: list[RemoveMessage], agent: Any) -> None:
        for turn in range(count):
            job.check(agent.invoke({"messages": [*forget, ("user", job.task(turn))]}, {"thread_id": "thread"}), turn)

    for what, forget, bound in (
        ("A turn that drops earlier messages", [RemoveMessage(REMOVE_ALL_MESSAGES)], 1.5),
        ("A turn that keeps all messages", [], None),
    ):
        build = partial(PLANROUTE.agent, job)
        costs = {f"{count:,} turns": cost(build, partial(converse, count, forget), count) for count in (100, 1000)}
        yield from _growth(what, costs, bound)


def _growth(what: str, costs: dict[str, Cost], bound: float | None) -> Iterator[Figure]:
    for measure, unit, field in (("CPU", "ms", "ms"), ("stored", "KB", "kb")):
        values = {name: getattr(each, field) for name, each in costs.items()}
        few, many = values.values()
        yield Figure(f"{what}: {measure}", values, unit, Goal("growth", many / few, bound) if bound else None)
