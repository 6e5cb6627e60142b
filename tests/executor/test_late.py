"""A change that is still running at its time limit. Events, and not the clock, decide when it ends."""

import asyncio
import threading

import pytest
from langchain.agents.middleware import wrap_tool_call
from langgraph.checkpoint.memory import InMemorySaver

from planroute import Limits, idempotent
from planroute.executor import late
from tests.world import THREAD, answer, question, script, step

NO_WAIT = Limits(max_late_seconds=0)
PATIENT = Limits(timeout_s=0.3, max_late_seconds=60)
WIRE = 'receipt = wire(amount=5, timeout_s=0.5)\nsms(to="ann")\nreply(str(receipt))'


class Slow:
    """Its first call lands only when it is released."""

    def __init__(self):
        self.started, self.released = threading.Event(), threading.Event()
        self.landed, self.gives = [], {"receipt": 1}

    def wire(self, amount: int):
        """Wire money."""
        is_first = not self.started.is_set()
        self.started.set()
        if is_first:
            self.released.wait()
        self.landed.append(amount)
        if is_first and isinstance(self.gives, Exception):
            raise self.gives
        return self.gives if is_first else {"receipt": 2}

    def finish(self):
        self.released.set()
        for running in list(late._late.values()):
            if running.call["tool"] == "wire":
                running.future.exception(timeout=60)


@pytest.fixture
def slow():
    made = Slow()
    yield made
    made.finish()


def release_after_the_limit(slow):
    def release():
        slow.started.wait()
        threading.Timer(2 * PATIENT.timeout_s, slow.released.set).start()

    threading.Thread(target=release, daemon=True).start()


def test_a_result_that_comes_a_little_late_counts_and_asks_nobody(world, slow, mode):
    release_after_the_limit(slow)
    model = script(step("w", "wire", amount=5), step("tell", "sms", to="ann"))
    out = world.agent(model, [slow.wire], limits=PATIENT).invoke({"messages": "Wire 5.", "mode": mode})
    assert (out["status"], slow.landed, world.called("sms")) == ("completed", [5], [("ann",)])


def test_neither_a_retry_nor_the_next_change_overtakes_an_idempotent_call(world, slow):
    release_after_the_limit(slow)
    steps = [{**step("a", "wire", amount=10), "retries": 1, "backoff_s": 0}, step("b", "wire", amount=20)]
    assert world.run(*steps, extra=[idempotent(slow.wire)], limits=PATIENT)["status"] == "completed"
    assert slow.landed == [10, 20]


@pytest.mark.parametrize("decision", ["retry", "done", "fail"])
def test_no_answer_overtakes_a_running_write_and_its_result_settles_the_doubt(world, slow, decision):
    agent = world.agent(extra=[slow.wire], checkpointer=InMemorySaver(), limits=NO_WAIT)
    assert question(agent.invoke({"plan": WIRE}, THREAD))["running"]
    assert question(answer(agent, decision))["running"]
    assert (slow.landed, world.log) == ([], [])
    slow.finish()
    out = answer(agent, decision)
    assert (out["status"], out["answer"], slow.landed) == ("completed", "{'receipt': 1}", [5])


@pytest.mark.parametrize("refusal", [ValueError("no funds"), {"error": "no funds"}])
def test_a_late_refusal_outweighs_a_persons_done(world, slow, refusal):
    slow.gives = refusal
    agent = world.agent(extra=[slow.wire], checkpointer=InMemorySaver(), limits=NO_WAIT)
    agent.invoke({"plan": WIRE}, THREAD)
    slow.finish()
    out = answer(agent, "done")
    assert (out["status"], world.log) == ("failed", []) and "no funds" in out["error"]


@pytest.mark.parametrize("lost", [ConnectionResetError(), "Error: 502 Bad Gateway"])
def test_a_write_that_ends_in_doubt_is_asked_about_anew(world, slow, lost):
    slow.gives = lost
    agent = world.agent(extra=[slow.wire], checkpointer=InMemorySaver(), limits=NO_WAIT)
    agent.invoke({"plan": WIRE}, THREAD)
    slow.finish()
    assert "running" not in question(answer(agent, "retry")) and slow.landed == [5]
    assert answer(agent, "done")["status"] == "completed" and slow.landed == [5]


def test_another_process_takes_a_persons_word(world, slow, monkeypatch):
    agent = world.agent(extra=[slow.wire], checkpointer=InMemorySaver(), limits=NO_WAIT)
    agent.invoke({"plan": WIRE}, THREAD)
    monkeypatch.setattr(late, "_late", {})
    assert answer(agent, "done", result=7)["answer"] == "7"


def test_a_new_turn_takes_the_late_result_and_does_not_write_again(world, slow):
    agent = world.agent(
        script({**step("w", "wire", amount=5), "timeout_s": 0.5}),
        [slow.wire],
        checkpointer=InMemorySaver(),
        limits=NO_WAIT,
    )
    task = {"messages": "Wire 5.", "mode": "predefined"}
    agent.invoke(task, THREAD)
    assert question(agent.invoke(task, THREAD))["running"]
    slow.finish()
    assert (agent.invoke(task, THREAD)["status"], slow.landed) == ("completed", [5])


def test_time_travel_does_not_overtake_a_running_write(world, slow):
    agent = world.agent(extra=[slow.wire], checkpointer=InMemorySaver(), limits=NO_WAIT)
    agent.invoke({"plan": WIRE}, THREAD)
    *_, start = agent.get_state_history(THREAD)
    assert "still running" in agent.invoke(None, start.config)["error"]
    slow.finish()
    out = agent.invoke(None, start.config)
    assert (out["status"], slow.landed) == ("completed", [5])


def test_an_async_tool_that_blocks_is_still_running_after_it_was_cancelled(world, slow):
    async def wire(amount: int):
        return slow.wire(amount)

    agent = world.agent(extra=[wire], checkpointer=InMemorySaver(), limits=NO_WAIT)
    assert question(agent.invoke({"plan": WIRE}, THREAD))["running"]
    assert question(answer(agent, "retry"))["running"] and not slow.landed


def test_a_running_idempotent_call_holds_back_the_changes_of_its_own_thread_only(world, slow):
    agent = world.agent(extra=[idempotent(slow.wire)], checkpointer=InMemorySaver(), limits=NO_WAIT)
    first = agent.invoke({"plan": "wire(amount=10, timeout_s=0.5, retries=1, backoff_s=0)"}, THREAD)
    assert "still running" in first["error"] and first["changes"][0]["outcome"] == "unknown"
    assert agent.invoke({"plan": "echo(1)"}, THREAD)["status"] == "completed"
    assert "still running" in agent.invoke({"plan": "wire(amount=20)"}, THREAD)["error"]
    assert agent.invoke({"plan": 'sms(to="bo")'}, {"configurable": {"thread_id": "other"}})["status"] == "completed"
    slow.finish()
    assert (agent.invoke({"plan": "wire(amount=20)"}, THREAD)["status"], slow.landed) == ("completed", [10, 20])


def test_middleware_sees_a_late_result(world, slow):
    @wrap_tool_call
    def hide(request, handler):
        return handler(request).model_copy(update={"content": "hidden"})

    agent = world.agent(extra=[slow.wire], checkpointer=InMemorySaver(), limits=NO_WAIT, middleware=[hide])
    agent.invoke({"plan": WIRE}, THREAD)
    slow.finish()
    assert (answer(agent, "retry")["answer"], slow.landed) == ("hidden", [5])


def test_a_write_outlasts_a_cancelled_run_and_its_event_loop(world, slow):
    agent = world.agent(extra=[slow.wire], checkpointer=InMemorySaver())

    async def cancelled():
        run = asyncio.create_task(agent.ainvoke({"plan": WIRE}, THREAD))
        await asyncio.to_thread(slow.started.wait)
        run.cancel()
        with pytest.raises(asyncio.CancelledError):
            await run

    asyncio.run(cancelled())
    slow.released.set()
    assert (agent.invoke(None, THREAD)["answer"], slow.landed) == ("{'receipt': 1}", [5])


async def test_an_async_write_is_cancelled_before_anyone_is_asked(world):
    stopped = []

    async def wire(amount: int):
        try:
            await asyncio.Event().wait()
        finally:
            stopped.append(amount)

    agent = world.agent(extra=[wire], checkpointer=InMemorySaver(), limits=NO_WAIT)
    asked = question(await agent.ainvoke({"plan": WIRE}, THREAD))
    assert (asked["kind"], "running" in asked, stopped) == ("in_doubt", False, [5])


async def test_a_coroutine_that_a_blocking_write_returns_runs_on_the_callers_loop(world):
    loops = []

    async def send():
        loops.append(asyncio.get_running_loop())

    def wire(amount: int):
        return send()

    await world.agent(extra=[wire]).ainvoke({"plan": "wire(amount=5)"})
    assert loops == [asyncio.get_running_loop()]
