"""Two runs of one thread at once, from plain Python."""

import asyncio
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import psutil
import psycopg
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from psycopg_pool import AsyncConnectionPool

from planroute import SetupError, create_plan_agent
from planroute.runtime.claim import Claim
from tests.runtime.crash.trials import append, lines, processes
from tests.world import THREAD, answer, question, script, step

APPROVE = Command(resume={"decision": "approve"})
TELL = step("tell", "sms", to="ann")


def plan(*steps):
    return {"plan": {"steps": list(steps), "answer": "done"}}


def opened(address):
    return (PostgresSaver if address.startswith("postgres") else SqliteSaver).from_conn_string(address)


@pytest.fixture
def postgres(postgres_url):
    with opened(postgres_url) as saver:
        saver.setup()
        saver.delete_thread("thread")
    return postgres_url


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def address(request, tmp_path):
    return str(tmp_path / "runs.db") if request.param == "sqlite" else request.getfixturevalue("postgres")


def once_a_run_waits(action):
    """Nothing public shows that moment, and a timer would miss it on a busy machine."""
    pauses = Claim._pauses

    def noticed(claim):
        action()
        yield from pauses(claim)

    return patch.object(Claim, "_pauses", noticed)


class SlowWrite:
    """A tool that stays in its call until it is let go."""

    def __init__(self):
        self.calls, self.entered, self.go = 0, threading.Event(), threading.Event()

    def slow(self) -> None:
        """Take a while."""
        self.calls += 1
        self.entered.set()
        assert self.go.wait(60)

    @contextmanager
    def under_way(self, run, *args, yielding=True):
        """Start a run, and keep it in this tool until the block ends or, if `yielding`, another run waits for it."""
        self.entered.clear()
        self.go.clear()
        with ThreadPoolExecutor() as pool, once_a_run_waits(self.go.set) if yielding else nullcontext():
            outcome = pool.submit(run, *args)
            assert self.entered.wait(60)
            try:
                yield outcome
            finally:
                self.go.set()


@pytest.fixture
def write():
    return SlowWrite()


async def test_of_many_answers_at_once_one_counts_and_all_get_its_outcome(world, mode):
    agent = world.agent(script(TELL), approve="writes", checkpointer=InMemorySaver())
    await agent.ainvoke({"messages": "Tell Ann.", "mode": mode}, THREAD)
    outs = await asyncio.gather(*(agent.ainvoke(APPROVE, THREAD) for _ in range(3)))
    assert world.log == [("sms", "ann")]
    assert outs[0]["status"] == "completed" and outs == [outs[0]] * 3


@pytest.mark.parametrize("late", ["answer", "answer by id", "no input"])
def test_a_resume_during_a_write_neither_doubts_it_nor_answers_the_next_question(world, write, address, late):
    with opened(address) as one, opened(address) as other:
        first, second = (world.agent(extra=[write.slow], approve="writes", checkpointer=each) for each in (one, other))
        (asked,) = first.invoke(plan(step("s", "slow"), TELL), THREAD)["__interrupt__"]
        given = {"answer": APPROVE, "answer by id": Command(resume={asked.id: APPROVE.resume}), "no input": None}
        with write.under_way(first.invoke, APPROVE, THREAD) as winner:
            assert question(second.invoke(given[late], THREAD))["tool"] == "sms"
        assert question(winner.result())["tool"] == question(first.invoke(None, THREAD))["tool"] == "sms"
        assert not world.log and answer(second, "approve")["status"] == "completed"
    assert write.calls == 1 and world.log == [("sms", "ann")]


def test_a_late_answer_that_names_its_checkpoint_is_refused(world, write):
    agent = world.agent(extra=[write.slow], approve="writes", checkpointer=InMemorySaver())
    agent.invoke(plan(step("s", "slow")), THREAD)
    at_the_question = agent.get_state(THREAD).config
    with write.under_way(agent.invoke, APPROVE, at_the_question), pytest.raises(SetupError, match="answered already"):
        agent.invoke(APPROVE, at_the_question)
    assert write.calls == 1 and agent.get_state(THREAD).values["status"] == "completed"


def test_a_new_turn_waits_for_the_one_that_is_running(world, write):
    agent = world.agent(extra=[write.slow], checkpointer=InMemorySaver())
    with write.under_way(agent.invoke, plan(step("s", "slow")), THREAD):
        out = agent.invoke(plan(TELL), THREAD)
    assert [dispatch["status"] for dispatch in out["dispatches"]] == ["completed", "completed"]


def test_a_run_that_waits_too_long_says_so_and_leaves_no_trace(world, write, monkeypatch):
    monkeypatch.setattr("planroute.runtime.claim.WAIT_S", 0.02)
    agent = world.agent(extra=[write.slow], checkpointer=InMemorySaver())
    with write.under_way(agent.invoke, plan(step("s", "slow")), THREAD, yielding=False) as winner:
        with pytest.raises(SetupError, match="Another run still has thread thread"):
            agent.invoke(plan(TELL), THREAD)
        assert agent.invoke(plan(TELL), {"configurable": {"thread_id": "other"}})["status"] == "completed"
        assert world.agent(checkpointer=InMemorySaver()).invoke(plan(TELL), THREAD)["status"] == "completed"
    assert winner.result()["status"] == "completed" and len(agent.get_state(THREAD).values["dispatches"]) == 1


async def test_a_question_can_be_answered_while_its_stream_is_open(world):
    agent = world.agent(approve="writes", checkpointer=InMemorySaver())
    outs = [answer(agent, "approve") for chunk in agent.stream(plan(TELL), THREAD) if "__interrupt__" in chunk]
    async for chunk in agent.astream(plan(TELL), THREAD):
        if "__interrupt__" in chunk:
            outs.append(await agent.ainvoke(APPROVE, THREAD))
    assert [out["status"] for out in outs] == ["completed"] * 2 and len(world.log) == 2


@pytest.mark.parametrize("stream_mode", ["updates", "custom"])
def test_a_stream_that_was_left_open_gives_way_to_its_readers_next_run(world, address, stream_mode):
    with opened(address) as saver:
        agent = world.agent(checkpointer=saver)
        stream = agent.stream(plan(TELL, step("e", "email", to="bob")), THREAD, stream_mode=stream_mode)
        next(stream)
        assert agent.invoke(None, THREAD)["status"] == "completed" and not list(stream)
    assert world.log == [("sms", "ann"), ("email", "bob", "")]


def test_a_stream_that_another_python_thread_reads_does_not(world, monkeypatch):
    monkeypatch.setattr("planroute.runtime.claim.WAIT_S", 0.02)
    agent = world.agent(checkpointer=InMemorySaver())
    stream = agent.stream(plan(TELL), THREAD)
    next(stream)
    with ThreadPoolExecutor() as pool, pytest.raises(SetupError, match="Another run"):
        pool.submit(agent.invoke, None, THREAD).result()
    assert list(stream)[-1]["finish"]["status"] == "completed" and len(world.log) == 1


async def test_an_async_stream_gives_way_to_its_own_task_alone(world, monkeypatch):
    agent = world.agent(checkpointer=InMemorySaver())
    stream = agent.astream(plan(TELL), THREAD)
    await anext(stream)
    with monkeypatch.context() as short, pytest.raises(SetupError, match="Another run"):
        short.setattr("planroute.runtime.claim.WAIT_S", 0.02)
        await asyncio.create_task(agent.ainvoke(None, THREAD))
    assert (await agent.ainvoke(None, THREAD))["status"] == "completed"
    assert await anext(stream, None) is None and len(world.log) == 1


def test_a_stream_that_outlives_its_loop_is_closed_without_errors(world, caplog):
    agent = world.agent(checkpointer=InMemorySaver())
    stream = agent.astream(plan(TELL), THREAD)

    async def start():
        await anext(stream)

    asyncio.run(start())
    assert "didn't stop" not in caplog.text and agent.invoke(None, THREAD)["status"] == "completed"


def test_the_lock_file_is_open_to_whoever_may_write_the_database(world, tmp_path):
    database = tmp_path / "runs.db"
    database.touch()
    database.chmod(0o666)
    if os.geteuid() == 0:
        os.chown(database, 1, 1)
    with opened(str(database)) as saver:
        world.run(TELL, checkpointer=saver)
    own, lock = database.stat(), (tmp_path / "runs.db-lock").stat()
    assert (lock.st_mode, lock.st_uid, lock.st_gid) == (own.st_mode, own.st_uid, own.st_gid)


def test_a_lock_file_that_cannot_be_written_is_a_mistake_in_set_up(world, tmp_path):
    (tmp_path / "runs.db-lock").mkdir()
    with opened(str(tmp_path / "runs.db")) as saver, pytest.raises(SetupError, match=r"Cannot write .*db-lock"):
        world.run(TELL, checkpointer=saver)
    assert not world.log


async def test_an_async_checkpointer_may_have_another_kind_of_mutex(world):
    async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
        saver.lock = asyncio.Semaphore()
        assert (await world.agent(checkpointer=saver).ainvoke(plan(TELL), THREAD))["status"] == "completed"


@pytest.mark.parametrize("own", [None, True])
def test_in_a_larger_graph_the_write_and_the_later_nodes_run_once(world, write, own):
    agent = world.agent(script(step("s", "slow"), step("t", "slow")), [write.slow], approve="writes", checkpointer=own)
    nodes = [("agent", agent), ("later", lambda state: world.log.append("later"))]
    parent = StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "agent").compile(InMemorySaver())
    parent.invoke({"messages": "Go."}, THREAD)
    with write.under_way(parent.invoke, APPROVE, THREAD):
        assert question(parent.invoke(APPROVE, THREAD))["step"] == "t"
    assert question(parent.invoke(None, THREAD))["step"] == "t" and write.calls == 1
    with write.under_way(parent.invoke, APPROVE, THREAD), pytest.raises(SetupError, match="to its end"):
        parent.invoke(APPROVE, THREAD)
    assert (write.calls, world.log, parent.get_state(THREAD).next) == (2, ["later"], ())


async def test_agents_that_one_node_calls_still_run_side_by_side():
    both = asyncio.Barrier(2)

    async def meet() -> None:
        await both.wait()

    async def fan_out(state):
        outs = await create_plan_agent(script(), [meet]).abatch([plan(step("m", "meet"))] * 2)
        return {"messages": [out["status"] for out in outs]}

    parent = StateGraph(MessagesState).add_node(fan_out).add_edge(START, "fan_out").compile(InMemorySaver())
    assert [message.text for message in (await parent.ainvoke({"messages": []}, THREAD))["messages"]] == [
        "completed"
    ] * 2


async def test_runs_of_many_threads_share_one_handle_and_let_go_when_cancelled(address):
    count, arrived = 20, asyncio.Semaphore(0)

    async def hang() -> None:
        arrived.release()
        await asyncio.Event().wait()

    async with AsyncExitStack() as stack:
        if address.startswith("postgres"):
            pool = AsyncConnectionPool(address, min_size=1, max_size=1, open=False, kwargs={"autocommit": True})
            saver = AsyncPostgresSaver(await stack.enter_async_context(pool))
        else:
            saver = await stack.enter_async_context(AsyncSqliteSaver.from_conn_string(address))
        agent = create_plan_agent(script(), [hang], checkpointer=saver)
        await agent.aget_state(THREAD)
        threads, before = (
            [{"configurable": {"thread_id": f"many {n}"}} for n in range(count)],
            psutil.Process().num_fds(),
        )
        runs = [asyncio.create_task(agent.ainvoke(plan(step("h", "hang")), thread)) for thread in threads]
        for _ in runs:
            await asyncio.wait_for(arrived.acquire(), 60)
        assert psutil.Process().num_fds() <= before + 1
        for run in runs:
            run.cancel()
        await asyncio.wait(runs)
        assert question(await agent.ainvoke(None, threads[0]))["kind"] == "in_doubt"


def resume_in_a_process(address, log, start, seconds):
    def send() -> None:
        append(log, "sent")
        time.sleep(seconds)

    with opened(address) as saver:
        agent = create_plan_agent(script(), [send], checkpointer=saver)
        start.wait(60)
        assert agent.invoke(APPROVE, THREAD)["status"] == "completed"


@pytest.fixture
def paused(address):
    def send() -> None:
        raise AssertionError("only the other processes send")

    with opened(address) as saver:
        agent = create_plan_agent(script(), [send], approve="writes", checkpointer=saver)
        agent.invoke(plan(step("s", "send")), THREAD)
        yield agent


@contextmanager
def resuming(count, address, log, seconds):
    start = processes.Barrier(count)
    children = [
        processes.Process(target=resume_in_a_process, args=(address, log, start, seconds)) for _ in range(count)
    ]
    with ExitStack() as cleanup:
        for child in children:
            child.start()
            cleanup.callback(child.kill)
        yield children


@pytest.mark.slow
def test_processes_that_resume_at_once_make_the_write_once(paused, address, tmp_path):
    with resuming(3, address, tmp_path / "log", 0.1) as children:
        for child in children:
            child.join(60)
    assert [child.exitcode for child in children] == [0] * 3 and lines(tmp_path / "log") == ["sent"]


@pytest.mark.slow
def test_when_the_holder_is_killed_the_run_that_waited_finds_the_write_in_doubt(paused, address, tmp_path):
    with resuming(1, address, tmp_path / "log", 60) as (child,):
        while not lines(tmp_path / "log"):
            assert child.is_alive()
            time.sleep(0.01)
        with once_a_run_waits(child.kill):
            asked = question(answer(paused, "approve"))
    assert asked["kind"] == "in_doubt" and "error" not in asked
    assert answer(paused, "done")["status"] == "completed"


@pytest.mark.slow
def test_a_run_that_loses_its_lock_makes_no_further_change_and_can_be_resumed(world, postgres):
    def cut() -> int:
        holders = "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'"
        with psycopg.connect(postgres) as connection:
            return len(connection.execute(holders).fetchall())

    with opened(postgres) as saver:
        agent = world.agent(extra=[cut], checkpointer=saver)
        with pytest.raises(SetupError, match="lost its lock"):
            agent.invoke(plan(step("c", "cut"), TELL), THREAD)
        assert not world.log and question(agent.invoke(None, THREAD))["kind"] == "in_doubt"
        assert answer(agent, "retry")["outputs"] == {"c": 1, "tell": "texted"}
