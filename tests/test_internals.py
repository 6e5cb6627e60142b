"""What we assume of LangGraph's and LangChain's private interfaces. A failure here names what an upgrade broke."""

import inspect
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import RemoveMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import InjectedState, ToolRuntime
from langgraph.types import Command, interrupt

from planroute import internals
from tests.world import THREAD


class State(TypedDict, total=False):
    value: int
    messages: Annotated[list, DeltaChannel(internals.merge_messages)]


def graph_of(node, saver=None):
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile(saver)


@pytest.fixture
def saver():
    return InMemorySaver()


def seen_by_a_node(look, saver=None, **options):
    """What `look` gives for the config of a running node."""
    seen = []
    graph_of(lambda state, config: seen.append(look(config)), saver).invoke({"value": 1}, THREAD, **options)
    return seen[0]


def seen_by_an_inner_node(look, saver, **options):
    seen = []
    inner = graph_of(lambda state, config: seen.append(look(config)))
    graph_of(inner, saver).invoke({"value": 1}, THREAD, **options)
    return seen[0]


def test_merge_messages_gives_ids_that_last_and_removes_by_them(saver):
    graph = graph_of(lambda state: None, saver)
    (message,) = graph.invoke({"messages": "Hi."}, THREAD)["messages"]
    assert message.id and graph.get_state(THREAD).values["messages"] == [message]
    assert internals.merge_messages([message], [[RemoveMessage(message.id)]]) == []


def test_as_subclass_outlasts_the_copies_that_a_server_makes():
    class Own(CompiledStateGraph):
        pass

    graph = internals.as_subclass(graph_of(lambda state: {"value": 2}), Own).with_config(tags=["a"])
    assert isinstance(graph, Own) and graph.invoke({})["value"] == 2


async def test_a_graph_with_proxy_reaches_its_checkpointer_through_nothing_else(saver):
    class Elsewhere(internals.GraphWithProxy):
        def proxy(self, given, config):
            return saver

    graph = internals.as_subclass(graph_of(lambda state: {"value": 2}, own := InMemorySaver()), Elsewhere)
    graph.invoke({"value": 1}, THREAD)
    await graph.ainvoke({"value": 1}, THREAD)
    graph.update_state(THREAD, {"value": 3})
    assert (
        (await graph.aget_state(THREAD)).values["value"] == next(graph.get_state_history(THREAD)).values["value"] == 3
    )
    assert saver.storage and not own.storage


def test_a_runnable_callable_is_a_node_with_two_bodies():
    node = internals.RunnableCallable(lambda state, config: {"value": len(config["tags"])}, None, trace=False)
    assert graph_of(node).invoke({}, {"tags": ["a"]})["value"] >= 1


def test_ensure_config_merges_configs_and_sets_the_default_recursion_limit():
    config = internals.ensure_config({"configurable": {"a": 1}}, {"tags": ["b"]})
    assert config["configurable"]["a"] == 1 and config["recursion_limit"] == internals.DEFAULT_RECURSION_LIMIT


def test_read_channel_and_write_channels_reach_the_state():
    def node(state, config):
        internals.write_channels(config, [("value", internals.read_channel(config, "value") + 1)])

    assert graph_of(node).invoke({"value": 1})["value"] == 2


def test_with_state_access_stands_in_for_the_channels():
    def look(config):
        own = internals.with_state_access(config, lambda: {"value": 7}, {"value"}, writes := [])
        internals.write_channels(own, [("value", 8)])
        return internals.read_channel(own, "value"), writes

    assert seen_by_a_node(look) == (7, [("value", 8)])


def test_updates_in_lists_a_commands_writes():
    assert internals.updates_in(Command(update={"value": 1})) == [("value", 1)]


def test_checkpointer_of_finds_an_enclosing_graphs(saver):
    assert seen_by_an_inner_node(internals.checkpointer_of, saver).storage is saver.storage


def test_graph_namespace_subgraph_namespace_and_state_address_lead_to_a_subgraphs_state(saver):
    namespace = seen_by_an_inner_node(internals.graph_namespace, saver)
    (task,) = next(each.tasks for each in graph_of(print, saver).get_state_history(THREAD) if each.next == ("node",))
    assert namespace == internals.subgraph_namespace("", task) == internals.outermost_task(f"{namespace}|more")
    assert internals.without_task_ids(namespace) == "node"
    assert graph_of(print).get_state(internals.state_address(THREAD, namespace, saver)).values["value"] == 1


def test_own_namespace_is_where_a_second_called_graph_will_store(saver):
    seen = []
    inner = graph_of(lambda state, config: seen.append(internals.graph_namespace(config)))

    def look(config):
        inner.invoke({"value": 1}, config)
        namespace, pinned = internals.own_namespace(inner, config)
        inner.invoke({"value": 1}, {**config, "configurable": {**config["configurable"], **pinned}})
        return namespace

    assert seen_by_a_node(look, saver) == seen[1] != seen[0]


def test_checkpoint_in_and_enclosing_checkpoints_name_a_stored_checkpoint(saver):
    own, enclosing = seen_by_an_inner_node(
        lambda config: (internals.checkpoint_in(config, ""), internals.enclosing_checkpoints(config)), saver
    )
    assert enclosing[""] == own and saver.get_tuple(internals.thread_config(THREAD, "", checkpoint_id=own))


def test_task_id_and_calling_task_name_the_running_task(saver):
    task, (namespace, attempt) = seen_by_a_node(lambda c: (internals.task_id(c), internals.calling_task(c)), saver)
    assert (namespace, attempt) == (f"node:{task}", 1)


@pytest.mark.parametrize("durability", ["exit", "sync"])
def test_stores_only_at_exit_knows_the_callers_durability(saver, durability):
    assert seen_by_a_node(internals.stores_only_at_exit, saver, durability=durability) == (durability == "exit")


def test_question_id_waits_for_answers_in_and_without_bare_answer_agree_on_an_interrupts_id(saver):
    graph = graph_of(lambda state, config: interrupt(internals.question_id(config)), saver)
    (asked,) = graph.invoke({}, THREAD)["__interrupt__"]
    assert {asked.value} == {asked.id} == internals.waits_for(saver.get_tuple(THREAD))
    by_id, bare = Command(resume={asked.id: 1}), Command(resume={"a": 1})
    assert [internals.answers_in(each, THREAD) for each in (by_id, bare)] == [{asked.id: 1}, {None: {"a": 1}}]
    assert [internals.without_bare_answer(each, THREAD) for each in (by_id, bare)] == [by_id, None]


def test_forget_bare_answer_leaves_the_next_interrupt_unanswered(saver):
    def node(state, config):
        internals.forget_bare_answer(config)
        interrupt("?")

    graph = graph_of(node, saver)
    graph.invoke({}, THREAD)
    assert "__interrupt__" in graph.invoke(Command(resume="yes"), THREAD)


def test_tool_config_gives_a_calls_interrupts_their_own_answers(saver):
    ask = tool("ask", description="Ask.")(lambda: [interrupt("a"), interrupt("b")])
    assert seen_by_a_node(lambda config: ask.invoke({}, internals.tool_config(config, "1", [1, 2])), saver) == [1, 2]


def test_with_own_stream_outer_stream_modes_and_without_values_stream_sit_between_two_graphs():
    inner = graph_of(lambda state: {"value": 2})

    def node(state, config):
        assert internals.outer_stream_modes(config) == {"updates", "values"}
        own = internals.with_own_stream(config, lambda chunk: (*chunk[:2], "a copy"))
        inner.invoke(state, internals.without_values_stream({**config, "configurable": config["configurable"] | own}))

    chunks = graph_of(node).stream({"value": 1}, stream_mode=["updates", "values"], subgraphs=True)
    assert [data for namespace, _, data in chunks if namespace] == ["a copy"]


def test_injector_is_injected_and_call_id_parameters_know_what_a_model_does_not_give():
    def function(state: Annotated[dict, InjectedState], call: Annotated[str, InjectedToolCallId]):
        """A tool."""

    runtime = ToolRuntime({"a": 1}, None, {}, print, "1", None)
    call = internals.injector(tool(function))({"name": "function", "args": {}, "id": "1"}, runtime)
    assert call["args"]["state"] == {"a": 1} and internals.call_id_parameters(function) == ["call"]
    assert internals.is_injected(ToolRuntime) and not internals.is_injected(int)


def test_validated_arguments_bodies_of_has_async_body_and_set_bodies_get_inside_a_tool():
    @tool
    def double(number: int) -> int:
        """Double a number."""
        return 2 * number

    assert internals.validated_arguments(double, {"number": "2"}, None) == {"number": 2}
    assert internals.has_async_body(double) and internals.bodies_of(double)[0](number=2, config={}) == 4
    internals.set_bodies(double, lambda number: 3 * number, print)
    assert double.invoke({"number": 2}) == 6


@pytest.mark.parametrize("kind", [PostgresSaver, AsyncPostgresSaver])
async def test_postgres_cursor_gives_a_context_manager(kind):
    cursor = internals.postgres_cursor(kind(None))
    assert hasattr(cursor, "__aenter__" if kind is AsyncPostgresSaver else "__enter__")


def test_the_hidden_prefix_keeps_a_key_out_of_streamed_checkpoints_and_their_metadata():
    config = {"configurable": {**THREAD["configurable"], f"{internals.HIDDEN_PREFIX}own": "unseen", "plain": "shown"}}
    graph = StateGraph(State).add_node("node", lambda state: None).add_edge(START, "node").compile(InMemorySaver())
    seen = str([*graph.stream({"value": 1}, config, stream_mode="debug"), *graph.get_state_history(THREAD)])
    assert "shown" in seen and "unseen" not in seen


def test_each_use_has_a_test_here():
    functions = inspect.getmembers(internals, inspect.isfunction)
    own = {name for name, function in functions if function.__module__ == internals.__name__}
    assert not {name for name in own if f"internals.{name}" not in Path(__file__).read_text()}
