"""What a stream's reader can and cannot do to the run."""

import asyncio
import gc
import subprocess
import sys
import threading
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from planroute.runtime.streams import Reader
from tests.world import THREAD, answer, script, step

PLANS = {
    "file": {"steps": [step(name, "sms", to=name) for name in ("ann", "bob", "cy")]},
    "program": "for name in ('ann', 'bob', 'cy'):\n    sms(to=name)",
}
ALL = [("ann",), ("bob",), ("cy",)]


@pytest.fixture(params=PLANS)
def given(request):
    return {"plan": PLANS[request.param]}


def vandalise(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        if key == "to":
            value[key] = "***"
        elif isinstance(child, dict | list | tuple):
            vandalise(child)


@contextmanager
def long_wait():
    """Yields an event that is set once the run waits for its reader in earnest."""
    waiting, wants_more = threading.Event(), Reader.wants_more

    async def noticed(reader, before):
        await wants_more(reader, lambda: (before(), waiting.set()))

    with patch.object(Reader, "wants_more", noticed):
        yield waiting


@pytest.mark.parametrize("stream_mode", ["custom", "updates", "values", "debug"])
def test_a_reader_that_changes_its_chunks_changes_no_call_and_no_record(world, given, stream_mode):
    agent = world.agent(checkpointer=InMemorySaver())
    for chunk in agent.stream(given, THREAD, stream_mode=stream_mode, subgraphs=True):
        vandalise(chunk)
    assert world.called("sms") == ALL and "***" not in repr(agent.get_state(THREAD).values)


async def test_nor_does_a_reader_of_trace_events(world, given):
    agent = world.agent(checkpointer=InMemorySaver())
    async for event in agent.astream_events(given, THREAD):
        vandalise(event)
    assert world.called("sms") == ALL and "***" not in repr((await agent.aget_state(THREAD)).values)


def test_nor_does_the_reader_of_a_larger_graph(world):
    agent = world.agent(script(*PLANS["file"]["steps"]))
    parent = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent").compile(InMemorySaver())
    for chunk in parent.stream({"messages": "Go."}, THREAD, stream_mode=["custom", "updates"], subgraphs=True):
        vandalise(chunk)
    assert world.called("sms") == ALL


def test_a_question_that_is_masked_for_a_log_is_approved_as_it_was(world, given):
    agent = world.agent(approve="writes", checkpointer=InMemorySaver())
    for chunk in agent.stream(given, THREAD):
        vandalise([each.value for each in chunk.get("__interrupt__", ())])
    answer(agent, "approve")
    assert world.called("sms") == ALL[:1]


@pytest.mark.parametrize("saver", [InMemorySaver, lambda: None])
def test_a_stream_that_is_kept_and_not_read_starts_no_write_until_it_is_read_again(world, given, saver):
    with long_wait() as waiting:
        stream = world.agent(checkpointer=saver()).stream(given, THREAD, stream_mode="custom")
        next(event for event in stream if event["type"] == "result")
        waiting.clear()
        assert waiting.wait(60) and world.called("sms") == ALL[:1]
        assert list(stream)[-1]["status"] == "completed" and world.called("sms") == ALL


async def test_so_does_an_async_stream(world, given):
    agent = world.agent(checkpointer=InMemorySaver())
    with long_wait() as waiting:
        stream = agent.astream(given, THREAD, stream_mode=["custom"], version="v2")
        while (await anext(stream))["data"]["type"] != "result":
            pass
        waiting.clear()
        assert await asyncio.to_thread(waiting.wait, 60) and world.called("sms") == ALL[:1]
    assert (await agent.ainvoke(None, THREAD))["status"] == "completed" and world.called("sms") == ALL


async def test_and_a_stream_of_trace_events(world, given):
    with long_wait() as waiting:
        stream = world.agent(checkpointer=InMemorySaver()).astream_events(given, THREAD)
        await anext(stream)
        assert await asyncio.to_thread(waiting.wait, 60) and not world.log
        await stream.aclose()


def test_the_collector_does_not_wait_for_the_run_of_a_stream_that_it_closes(world):
    entered, needed = threading.Event(), threading.Lock()

    def slow() -> None:
        entered.set()
        assert needed.acquire(timeout=60)

    agent = world.agent(extra=[slow], checkpointer=InMemorySaver())
    cycle = [agent.stream({"plan": "slow()\nsms(to='ann')"}, THREAD, stream_mode="custom")]
    cycle.append(cycle)
    with needed:
        next(event for event in cycle[0] if event["type"] == "call")
        assert entered.wait(60)
        del cycle
        gc.collect()
    out = agent.invoke(None, THREAD)
    assert out["status"] == "completed" and world.called("sms") == [("ann",)]


def test_a_process_ends_though_it_keeps_a_stream():
    code = """
from planroute import ScriptedModel, create_plan_agent
def pay() -> None:
    print("paid")
stream = create_plan_agent(ScriptedModel({}), [pay]).stream({"plan": "pay()\\npay()"}, stream_mode="custom")
next(event for event in stream if event["type"] == "result")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "paid\n", "")
