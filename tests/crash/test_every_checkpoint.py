"""A crash at each point at which a run stores something, in turn. The kills beside this are real but random."""

import itertools
from contextlib import suppress

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from tests.world import THREAD, World, answer, question, script, step

STEPS = [step("a", "sms", to="a"), step("r", "echo", value=1), step("b", "sms", to="b")]


class Crash(BaseException):
    pass


class DyingSaver(InMemorySaver):
    """Stores `life` checkpoints, and then nothing. That is on the class, since LangGraph copies savers."""

    life = float("inf")

    def put(self, *args):
        DyingSaver.life -= 1
        if DyingSaver.life < 0:
            raise Crash
        return super().put(*args)

    def put_writes(self, *args, **more):
        if DyingSaver.life > 0:
            super().put_writes(*args, **more)


@pytest.mark.parametrize(("approve", "resend"), [(None, False), (None, True), ("writes", False)])
def test_no_write_is_repeated_or_lost(mode, approve, resend):
    task, doubts, world, saver = {"messages": "Go.", "mode": mode}, 0, World(), DyingSaver()
    agent = world.agent(script(*STEPS), checkpointer=saver, approve=approve)

    def see_through(first):
        nonlocal doubts
        out = agent.invoke(first, THREAD, durability="async")
        while "__interrupt__" in out:
            asked = question(out)
            doubts += asked["kind"] == "in_doubt"
            made = (asked["args"]["to"],) in world.called("sms")
            out = answer(agent, "approve" if asked["kind"] == "approval" else "done" if made else "retry")
        return out

    for life in itertools.count(1):
        world.log.clear()
        saver.delete_thread("thread")
        DyingSaver.life = life
        try:
            see_through(task)
            break
        except Crash:
            DyingSaver.life = float("inf")
        assert see_through(task if resend else None)["status"] == "completed", life
        assert world.called("sms") == [("a",), ("b",)], life
    DyingSaver.life = float("inf")
    assert doubts >= 2


def test_inside_a_larger_graph_no_answer_outlives_a_crash_to_serve_another_question():
    world, saver = World(), DyingSaver()
    agent = world.agent(script(*STEPS), approve="writes")
    parent = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent").compile(saver)
    for life in range(12):
        world.log.clear()
        saver.delete_thread("thread")
        parent.invoke({"messages": "Go."}, THREAD)
        with pytest.MonkeyPatch.context() as patch, suppress(Crash):
            patch.setattr(DyingSaver, "life", life)
            answer(parent, "approve")
        assert "error" not in question(parent.invoke(None, THREAD)), life
        assert ("b",) not in world.called("sms"), life
