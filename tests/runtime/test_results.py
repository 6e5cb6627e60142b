"""A large result is stored twice, in its turn's page and in the transcript, and every reader gets it whole."""

import json
import sqlite3
from typing import TypedDict

import pytest
from langchain.agents.middleware import after_agent
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from wrapt import BaseObjectProxy

from planroute import ScriptedModel, create_plan_agent, read_only, tool_call
from planroute.runtime.pages import NAMESPACE
from tests.world import MODES, THREAD, answer, script, step


def page(name):
    return {"name": name, "text": "lorem ipsum\u2028" * 100 + f"end of {name}"}


@read_only
def read(name: str) -> dict:
    """Read a page."""
    return page(name)


@read_only
def read_text(name: str) -> str:
    """Read a page, as JSON in text."""
    return json.dumps(page(name))


def close(name: str) -> dict:
    """Close a page."""
    return page(name)


TOOLS = [read, read_text, close]
PROGRAM = """
first, second = read("a"), read_text("b")
both = [read(name) for name in "cd"]
closed = close("e")
close("f")
reply("Done.")
"""
VARIABLES = {"first": page("a"), "second": page("b"), "both": [page("c"), page("d")], "closed": page("e")}


@pytest.fixture
def saver():
    return SqliteSaver(sqlite3.connect(":memory:", check_same_thread=False))


def copies(saver, names="abcdef"):
    rows = saver.conn.execute("SELECT checkpoint FROM checkpoints UNION ALL SELECT value FROM writes").fetchall()
    return {sum(data.count(f"end of {name}".encode()) for (data,) in rows) for name in names}


def without_outcome(state):
    return {name: value for name, value in state.items() if name != "outcome"}


def stored_state(agent):
    return without_outcome(agent.get_state(THREAD).values)


def agent_of(saver, plan=PROGRAM, **options):
    return create_plan_agent(ScriptedModel(plan=plan), TOOLS, checkpointer=saver, **options)


@after_agent
def does_nothing(state, runtime):
    return None


@pytest.mark.parametrize("options", [{}, {"middleware": [does_nothing]}, {"approve": "writes"}])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_programs_results_are_stored_twice_and_loaded_whole(saver, options, streamed):
    agent = agent_of(saver, **options)
    out = (
        [*agent.stream({"messages": "Go."}, THREAD, stream_mode="values")][-1]
        if streamed
        else agent.invoke({"messages": "Go."}, THREAD)
    )
    while "__interrupt__" in out:
        out = answer(agent, "approve")
    assert out["status"] == "completed" and VARIABLES.items() <= out["outputs"].items()
    assert copies(saver) == {2}
    assert stored_state(agent_of(saver, **options)) == without_outcome(out) == agent.invoke(None, THREAD)


def work(request):
    """A worker that does not repeat the result in its own words."""
    if request.messages[-1].type == "tool":
        return tool_call("end_step", outcome="done", result="Seen.")
    return tool_call({"a": "read", "b": "read_text", "c": "close"}[request.step], name=request.step)


@pytest.mark.parametrize("mode", MODES)
def test_and_a_plan_files_or_a_workers(saver, mode):
    steps = step("a", "read", name="a"), step("b", "read_text", name="b"), step("c", "close", name="c")
    model = script(*steps, work=work, propose={"approaches": ["the only one"]})
    agent = create_plan_agent(model, TOOLS, checkpointer=saver)
    out = agent.invoke({"messages": "Go.", "mode": mode}, THREAD)
    assert out["status"] == "completed" and copies(saver, "abc") == {2}
    assert stored_state(agent) == out


@pytest.mark.parametrize("mode", MODES)
async def test_the_history_is_what_was_streamed(tmp_path, mode):
    async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "runs.db")) as saver:
        agent = create_plan_agent(
            script(step("a", "read", name="a"), step("b", "close", name="b")), TOOLS, checkpointer=saver
        )
        states, results = [], {}
        for _ in range(2):
            task = {"messages": "Go.", "mode": mode}
            async for kind, chunk in agent.astream(task, THREAD, stream_mode=["checkpoints", "tasks"]):
                if kind == "checkpoints":
                    states.append(chunk["values"])
                elif chunk["name"] in (mode, "finish") and "result" in chunk:
                    results[chunk["id"]] = chunk["result"]
        history = [each async for each in agent.aget_state_history(THREAD)]
    assert [each.values for each in reversed(history)] == states
    assert results.items() <= {task.id: task.result for each in history for task in each.tasks}.items()


def test_a_later_turn_gets_the_variables_back_with_or_without_a_checkpointer(saver):
    later = "kept = [first, second, *both, closed]\nreply('Done.')"
    agent_of(saver).invoke({"messages": "Go."}, THREAD)
    messages = agent_of(None).invoke({"messages": "Go."})["messages"]
    for out in (
        agent_of(saver, later).invoke({"messages": "Again."}, THREAD),
        agent_of(None, later).invoke({"messages": [*messages, ("user", "Again.")]}),
    ):
        assert out["outputs"]["kept"] == [*map(page, "abcde")]


def test_a_proposal_keeps_the_results_from_before_it(saver):
    agent = agent_of(saver, 'old = close("a")\nconfirm("More?")\nnew = close(old["name"] + "b")\nreply(old["text"])')
    assert agent.invoke({"messages": "Go."}, THREAD)["status"] == "needs_input"
    assert copies(saver, "a") == {2}
    assert agent.invoke({"confirm": True}, THREAD)["answer"] == page("a")["text"]


def test_a_larger_graph_reads_a_waiting_agents_state_whole(saver):
    graph = StateGraph(MessagesState).add_node("agent", agent_of(None, approve="writes")).add_edge(START, "agent")
    outer = graph.compile(saver)
    outer.invoke({"messages": "Go."}, THREAD)
    (task,) = outer.get_state(THREAD, subgraphs=True).tasks
    for state in (task.state, outer.get_state(outer.get_state(THREAD).tasks[0].state)):
        assert page("a") in [event.get("value") for event in state.values["ledger"]]
    assert copies(saver, "abcd") == {1}


def test_a_graph_that_a_tool_calls_stores_its_own_state_as_it_is(saver):
    class State(TypedDict):
        outputs: dict

    inner = StateGraph(State).add_node("keep", lambda state: {"outputs": page("a")}).add_edge(START, "keep").compile()

    def delegate() -> None:
        """Run another graph."""
        inner.invoke({"outputs": {}})

    agent = create_plan_agent(ScriptedModel({}), [close, delegate], checkpointer=saver)
    assert agent.invoke({"plan": 'close("a")\ndelegate()'}, THREAD)["status"] == "completed"
    own = [each for each in saver.list(None) if each.config["configurable"]["checkpoint_ns"].startswith("call:")]
    assert page("a") in [value for each in own for _, _, value in each.pending_writes]


def test_a_thread_whose_pages_were_deleted_still_opens_and_says_what_it_lacks(saver):
    agent = agent_of(saver)
    agent.invoke({"messages": "Go."}, THREAD)
    saver.conn.execute("DELETE FROM writes WHERE checkpoint_ns LIKE ?", [f"{NAMESPACE}%"])
    assert "deleted from the checkpointer" in str(agent.get_state(THREAD).values["outputs"]["first"])
    out = agent_of(saver, "reply(first['name'])").invoke({"messages": "Again."}, THREAD)
    assert out["answer"] == "a"


@pytest.mark.parametrize("load", [lambda agent, out: out, lambda agent, out: agent.get_state(THREAD).values])
def test_to_change_an_output_changes_no_later_run(load):
    agent = agent_of(InMemorySaver())
    load(agent, agent.invoke({"plan": 'found = read_text("a")'}, THREAD))["outputs"]["found"]["name"] = "changed"
    assert agent.invoke({"plan": 'reply(read_text("a")["name"])'}, THREAD)["answer"] == "a"


def test_equal_outputs_are_loaded_as_values_of_their_own(saver):
    agent = agent_of(saver)
    agent.invoke({"plan": 'one, other = read("a"), read("a")'}, THREAD)
    outputs = agent.get_state(THREAD).values["outputs"]
    outputs["one"].clear()
    assert outputs["other"] == page("a")


def test_a_users_own_proxy_around_the_checkpointer_is_never_bypassed(saver):
    def of_tenant(method):
        def call(self, config, *args, **options):
            ids = config["configurable"]
            own = {"configurable": {**ids, "thread_id": "tenant " + ids["thread_id"].removeprefix("tenant ")}}
            return getattr(self.__wrapped__, method)(own, *args, **options)

        return call

    class Tenant(BaseObjectProxy):
        get_tuple, put, put_writes = map(of_tenant, ("get_tuple", "put", "put_writes"))

        def with_allowlist(self, allowed):
            return self

    assert agent_of(Tenant(saver)).invoke({"messages": "Go."}, THREAD)["status"] == "completed"
    threads = saver.conn.execute("SELECT thread_id FROM checkpoints UNION SELECT thread_id FROM writes").fetchall()
    assert threads == [("tenant " + THREAD["configurable"]["thread_id"],)]


def test_a_tool_that_reads_another_thread_leaves_no_reference_to_it(saver):
    @read_only
    def peek(config: RunnableConfig) -> dict:
        """Read what another thread has found."""
        other = {"configurable": {**config["configurable"], "thread_id": "other", "checkpoint_ns": ""}}
        return agent.get_state(other).values["outputs"]["found"]

    agent = create_plan_agent(ScriptedModel({}), [read, peek], checkpointer=saver)
    agent.invoke({"plan": 'found = read("a")'}, {"configurable": {"thread_id": "other"}})
    agent.invoke({"plan": "seen = peek()"}, THREAD)
    assert agent.get_state(THREAD).values["outputs"] == {"seen": page("a")}


def test_a_result_that_looks_like_the_record_of_its_turns_variables_is_only_a_result(saver):
    @read_only
    def lookalike() -> dict:
        """Give a record."""
        return {"kept": {"value": "x" * 300}}

    agent = create_plan_agent(ScriptedModel({}), [lookalike], checkpointer=saver)
    agent.invoke({"plan": 'lookalike()\nkept = "x" * 300'}, THREAD)
    assert agent.invoke({"plan": "reply(len(kept))"}, THREAD)["answer"] == "300"
