"""Ten times the work should cost at most twelve times the CPU time, the bytes and the prompt text."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from langchain_core.language_models import FakeListChatModel
from langgraph.types import Command

from benchmarks.peers.contenders import LIMITS, PEERS, PLAN_FILE, PLANROUTE, STATEMENTS
from benchmarks.peers.figures import Cost, Figure, Goal, cost
from benchmarks.peers.job import Job, reader, writer
from benchmarks.peers.model import Solver
from benchmarks.peers.overhead import step_costs
from benchmarks.peers.plans import loops
from planroute import ScriptedModel, create_plan_agent

_THREAD = {"configurable": {"thread_id": "thread"}}
_BOUND = 1.2


def long() -> Iterator[Figure]:
    """1,000 calls against 100."""
    for what, contender, tool in (
        ("A write in a loop", PLANROUTE, writer),
        ("A read in a loop", PLANROUTE, reader),
        ("A write in a statement of its own", STATEMENTS, writer),
        ("A write in a plan file", PLAN_FILE, writer),
    ):
        yield from _growth(what, step_costs({f"of {n:,}": (contender, Job([tool()] * n)) for n in (100, 1000)}))


def turns() -> Iterator[Figure]:
    """500 turns on one thread against 50, each with 4 KB of text."""

    def build(checkpointer: Any) -> Any:
        return create_plan_agent(
            Solver(calls=[], writer=lambda *_: f"reply({'a' * 2000!r})"), checkpointer=checkpointer
        )

    def converse(count: int, agent: Any) -> None:
        for _ in range(count):
            assert agent.invoke({"messages": "q" * 2000}, _THREAD)["messages"][-1].text == "a" * 2000

    yield from _scaled("A turn", build, converse, 50)
    peer, model = PEERS[0], FakeListChatModel(responses=["a" * 2000])
    yield from _scaled(
        f"A turn of {peer.name}", lambda saver: peer.factory(model, [], checkpointer=saver), converse, 50, bound=None
    )


def approvals() -> Iterator[Figure]:
    """200 writes that are approved one by one, against 20."""

    def build(checkpointer: Any) -> Any:
        return create_plan_agent(
            ScriptedModel({}), [writer()], checkpointer=checkpointer, approve="writes", limits=LIMITS
        )

    def approve(count: int, agent: Any) -> None:
        out = agent.invoke({"plan": loops(["close_record"] * count, ["k0-0"])}, _THREAD)
        for _ in range(count):
            out = agent.invoke(Command(resume={"decision": "approve"}), _THREAD)
        assert out["status"] == "completed"

    yield from _scaled("An approval", build, approve, 20)


def _scaled(
    what: str, build: Callable[[Any], Any], work: Callable[[int, Any], None], few: int, bound: float | None = _BOUND
) -> Iterator[Figure]:
    cost(build, partial(work, 2), 2)
    yield from _growth(
        what, {f"of {count:,}": cost(build, partial(work, count), count) for count in (few, 10 * few)}, bound
    )


def _growth(what: str, costs: dict[str, Cost], bound: float | None = _BOUND) -> Iterator[Figure]:
    for measure, unit, field in (("CPU", "ms", "ms"), ("stored", "KB", "kb")):
        values = {name: getattr(each, field) for name, each in costs.items()}
        few, many = values.values()
        yield Figure(f"{what}: {measure}", values, unit, Goal("growth", many / few, bound) if bound else None)
