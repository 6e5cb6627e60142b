"""The record of writes lies in the checkpointer, beside the graph's own checkpoints."""

import uuid
from contextlib import nullcontext

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from planroute import ScriptedModel, create_plan_agent, read_only
from tests.runtime.writes.plans import FIND, PAY, written
from tests.world import answer

PLAN = {"plan": written("program", PAY, FIND)}
POSTGRES = pytest.param("postgres", marks=pytest.mark.slow)


@pytest.fixture
def thread():
    return {"configurable": {"thread_id": str(uuid.uuid4())}}


@pytest.fixture(params=["memory", "sqlite", POSTGRES])
def saver(request):
    if request.param == "postgres":
        opened = PostgresSaver.from_conn_string(request.getfixturevalue("postgres_url"))
    else:
        opened = SqliteSaver.from_conn_string(":memory:") if request.param == "sqlite" else nullcontext(InMemorySaver())
    with opened as saver:
        getattr(saver, "setup", list)()
        yield saver


@pytest.fixture
def failed(world, saver, thread):
    """An agent whose thread has paid, and then failed."""
    world.broken["find_user"] = ValueError("down")
    world.agent(checkpointer=saver).invoke(PLAN, thread)
    world.broken.clear()
    return world.agent(checkpointer=saver)


def test_the_record_is_no_part_of_the_threads_history(failed, saver, thread):
    history = list(failed.get_state_history(thread))
    assert [state.metadata["step"] for state in reversed(history)] == list(range(-1, len(history) - 1))
    assert {state.config["configurable"]["checkpoint_ns"] for state in history} == {""}
    assert next(iter(saver.list(thread))).config == history[0].config


def test_another_agent_finds_the_record_on_its_thread_alone(world, failed, thread):
    assert failed.invoke(PLAN, thread)["status"] == "completed" and len(world.called("pay")) == 1
    failed.invoke(PLAN, {"configurable": {"thread_id": str(uuid.uuid4())}})
    assert len(world.called("pay")) == 2


def test_deleting_the_thread_deletes_the_record(world, failed, saver, thread):
    saver.delete_thread(thread["configurable"]["thread_id"])
    assert not list(saver.list(thread))
    assert failed.invoke(PLAN, thread)["status"] == "completed" and len(world.called("pay")) == 2


@pytest.mark.parametrize("kind", ["sqlite", POSTGRES])
async def test_an_async_checkpointer_keeps_the_record(world, thread, kind, request):
    address = request.getfixturevalue("postgres_url") if kind == "postgres" else ":memory:"
    async with (AsyncPostgresSaver if kind == "postgres" else AsyncSqliteSaver).from_conn_string(address) as saver:
        await saver.setup()
        agent = world.agent(checkpointer=saver)
        world.broken["find_user"] = ValueError("down")
        await agent.ainvoke(PLAN, thread)
        world.broken.clear()
        for given, made in ((None, 1), (PLAN, 2)):
            assert (await agent.ainvoke(given, thread))["status"] == "completed" and len(world.called("pay")) == made


@pytest.mark.parametrize("saver", [POSTGRES], indirect=True)
def test_pruning_keeps_the_record_and_the_large_results(world, failed, saver, thread):
    @read_only
    def read(name: str) -> str:
        """Read a long page."""
        return name * 300

    reader = create_plan_agent(ScriptedModel({}), [read], checkpointer=saver)
    # Several threads, as one page of a thread could be kept by luck.
    for name in "abcd":
        other = {"configurable": {"thread_id": f"{name} {thread}"}}
        for text in (name, name.upper(), "last"):
            reader.invoke({"plan": f"found = read({text!r})"}, other)
        before = reader.get_state(other).values
        saver.prune([other["configurable"]["thread_id"]])
        assert reader.get_state(other).values == before and before["outputs"] == {"found": "last" * 300}
    saver.prune([thread["configurable"]["thread_id"]])
    assert failed.invoke(PLAN, thread)["status"] == "completed" and len(world.called("pay")) == 1


@pytest.mark.parametrize("saver", [POSTGRES], indirect=True)
def test_a_thread_that_waits_for_an_approval_goes_on_after_pruning(world, saver, thread):
    agent = world.agent(checkpointer=saver, approve="writes")
    agent.invoke({"plan": "for amount in (1, 2):\n    pay(find_user('Ann')['id'], amount)"}, thread)
    for _ in range(2):
        saver.prune([thread["configurable"]["thread_id"]])
        out = answer(agent, "approve", thread)
    assert out["status"] == "completed" and world.called("pay") == [(7, 1), (7, 2)]
