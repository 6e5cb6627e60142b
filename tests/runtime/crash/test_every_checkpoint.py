"""A crash at each point at which a run stores something, in turn. The kills beside this are real but random."""

import itertools
from contextlib import suppress

import pytest
from langchain.agents.middleware import after_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from planroute import create_plan_agent, read_only
from tests.runtime.crash.programs import WRITES, programmer
from tests.world import THREAD, answer, question, script, step

STEPS = [step("a", "send", name="a"), step("r", "look", value=1), step("b", "send", name="b")]


class Crash(BaseException):
    pass


class DyingSaver(InMemorySaver):
    """Stores `life` checkpoints or rows of the record of writes. That is on the class, as LangGraph copies savers."""

    life = float("inf")

    def _age(self):
        DyingSaver.life -= 1
        if DyingSaver.life < 0:
            raise Crash

    def put(self, *args):
        self._age()
        return super().put(*args)

    def put_writes(self, config, writes, *args, **more):
        if config["configurable"]["checkpoint_ns"].startswith("planroute_writes"):
            self._age()
        elif DyingSaver.life <= 0:
            return
        super().put_writes(config, writes, *args, **more)


class Post:
    """An agent that is to make `writes`, and has made `sent`."""

    def __init__(self, form):
        self.form, self.sent = form, []
        self.writes = WRITES if form == "program" else ["a", "b"]

    def agent(self, mode, **options):
        @read_only
        def look(value):
            return value

        def send(name: str) -> dict:
            self.sent.append(name)
            return {"sent": name}

        declared = {"ranking": [mode]}
        model = programmer(declare=declared) if self.form == "program" else script(*STEPS, declare=declared)
        return create_plan_agent(model, [look, send], **options)


@pytest.fixture
def post(form):
    yield Post(form)
    DyingSaver.life = float("inf")


def inside_a_larger_graph(agent, saver):
    return StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent").compile(saver)


@pytest.mark.parametrize(
    ("form", "case"),
    [
        ("plan_file", "resumed"),
        *(pytest.param("plan_file", case, marks=pytest.mark.slow) for case in ("sent_again", "approved")),
        *(
            pytest.param("program", case, marks=pytest.mark.slow)
            for case in ("resumed", "sent_again", "approved", "nested")
        ),
    ],
)
def test_no_write_is_repeated_or_lost(post, mode, case):
    task, doubts, saver = {"messages": "Go.", **({} if case == "nested" else {"mode": mode})}, 0, DyingSaver()
    if case == "nested":
        agent = inside_a_larger_graph(post.agent(mode), saver)
    else:
        agent = post.agent(mode, checkpointer=saver, approve="writes" if case == "approved" else None)

    def finish(first):
        nonlocal doubts
        out = agent.invoke(first, THREAD, durability="async")
        while "__interrupt__" in out:
            asked = question(out)
            doubts += asked["kind"] == "in_doubt"
            if asked["kind"] == "approval":
                out = answer(agent, "approve")
            elif (name := asked["args"]["name"]) in post.sent:
                out = answer(agent, "done", result={"sent": name})
            else:
                out = answer(agent, "retry")
        return out

    for life in itertools.count(1):
        post.sent.clear()
        saver.delete_thread("thread")
        DyingSaver.life = life
        try:
            finish(task)
            break
        except Crash:
            DyingSaver.life = float("inf")
        out = finish(task if case == "sent_again" else None)
        assert out["messages"][-1].text.startswith("done") and out.get("status", "completed") == "completed", life
        assert post.sent == post.writes, life
    assert doubts >= len(post.writes)


@pytest.mark.parametrize("form", ["program", "plan_file"])
def test_inside_a_larger_graph_no_answer_outlives_a_crash_to_serve_another_question(post):
    saver = DyingSaver()
    parent = inside_a_larger_graph(post.agent("predefined", approve="writes"), saver)
    for life in range(12):
        post.sent.clear()
        saver.delete_thread("thread")
        parent.invoke({"messages": "Go."}, THREAD)
        with pytest.MonkeyPatch.context() as patch, suppress(Crash):
            patch.setattr(DyingSaver, "life", life)
            answer(parent, "approve")
        assert "error" not in question(parent.invoke(None, THREAD)), life
        assert post.sent in ([], post.writes[:1]), life


@pytest.mark.parametrize("form", ["plan_file"])
def test_with_middleware_a_task_is_unfinished_until_its_reply_is_stored(post):
    saver, task = DyingSaver(), {"plan": {"steps": STEPS}}
    agent = post.agent("predefined", checkpointer=saver, middleware=[after_agent(lambda state, runtime: None)])
    for life in itertools.count(1):
        post.sent.clear()
        saver.delete_thread("thread")
        with pytest.MonkeyPatch.context() as patch, suppress(Crash):
            patch.setattr(DyingSaver, "life", life)
            agent.invoke(task, THREAD)
        if agent.get_state(THREAD).next == ("after_agent",):
            break
        assert agent.get_state(THREAD).values.get("status") != "completed"
    assert agent.invoke(task, THREAD)["status"] == "completed" and post.sent == post.writes
