"""The uses of LangGraph's and LangChain's private interfaces. They are why LangGraph is pinned to one minor release.

`tests/test_internals.py` has a test for each, which names what an upgrade has broken.
"""

import itertools
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import Any, TypeVar, get_type_hints

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId
from langchain_core.tools.base import _is_injected_arg_type
from langgraph._internal import _constants as keys
from langgraph._internal._config import DEFAULT_RECURSION_LIMIT, ensure_config
from langgraph._internal._runnable import RunnableCallable
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.graph.message import _messages_delta_reducer
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.pregel import Pregel
from langgraph.pregel._utils import is_xxh3_128_hexdigest
from langgraph.pregel.protocol import StreamProtocol
from langgraph.types import Command, Interrupt, PregelTask
from wrapt import BaseObjectProxy

__all__ = ["DEFAULT_RECURSION_LIMIT", "RunnableCallable", "ensure_config"]

G = TypeVar("G")

HIDDEN_PREFIX = "__pregel_"
"""LangGraph keeps a config's keys that start so out of checkpoint metadata, traces and streamed checkpoints."""

merge_messages = _messages_delta_reducer
"""`add_messages` will not do for a delta channel: LangGraph gives new messages their ids only under this reducer."""


def as_subclass(graph: CompiledStateGraph[Any, Any, Any, Any], kind: type[G]) -> G:
    """`compile` takes no class to build."""
    graph.__class__ = kind  # type: ignore[assignment]
    assert isinstance(graph, kind)
    return graph


def read_channel(config: RunnableConfig, name: str | list[str]) -> Any:
    """A channel of the node's own graph. A `Send` branch has no other way to see it."""
    return config["configurable"][keys.CONFIG_KEY_READ](name, False)


def write_channels(config: RunnableConfig, writes: Sequence[tuple[str, Any]]) -> None:
    """Add to a node's writes. Its result can hold only one for each channel."""
    config["configurable"][keys.CONFIG_KEY_SEND](writes)


def updates_in(command: Command[Any]) -> list[tuple[str, Any]]:
    return list(command._update_as_tuples())


def with_state_access(
    config: RunnableConfig, values: Callable[[], dict[str, Any]], own: Container[str], writes: list[tuple[str, Any]]
) -> RunnableConfig:
    """A config for code that goes to the channels themselves, as deepagents' StateBackend does.

    It reads `values`, and its writes to the channels in `own` are added to `writes`.
    """
    send = config["configurable"][keys.CONFIG_KEY_SEND]

    def read(select: str | list[str], fresh: bool = False) -> Any:
        now = values()
        return now.get(select) if isinstance(select, str) else {name: now[name] for name in select if name in now}

    def write(made: Sequence[tuple[str, Any]]) -> None:
        writes.extend(each for each in made if each[0] in own)
        send([each for each in made if each[0] not in own])

    return {
        **config,
        "configurable": {**config["configurable"], keys.CONFIG_KEY_READ: read, keys.CONFIG_KEY_SEND: write},
    }


def graph_namespace(config: RunnableConfig) -> str:
    """The checkpoint namespace of the graph that a node belongs to."""
    return str(config["configurable"]["checkpoint_ns"]).rpartition(keys.NS_SEP)[0]


def checkpointer_of(config: RunnableConfig, own: Any = None) -> Any:
    """The checkpointer in force: an enclosing graph's or a server's, else the graph's own."""
    saver = None if own is False else config.get("configurable", {}).get(keys.CONFIG_KEY_CHECKPOINTER, own)
    return CheckpointerProxy.behind(saver)


class CheckpointerProxy(BaseObjectProxy[Any]):
    @staticmethod
    def behind(saver: Any) -> Any:
        """A user's checkpointer may be a proxy too, and is never bypassed."""
        return saver.__wrapped__ if isinstance(saver, CheckpointerProxy) else saver


class GraphWithProxy(CompiledStateGraph[Any, Any, Any, Any]):
    """Its runs, and the methods that read or update its state, reach the checkpointer through `proxy`."""

    def proxy(self, saver: Any, config: RunnableConfig) -> CheckpointerProxy:
        raise NotImplementedError

    def _resolve_checkpointer(self, config: RunnableConfig) -> Any:
        saver = super()._resolve_checkpointer(config)
        return saver and self.proxy(CheckpointerProxy.behind(saver), config)


def own_namespace(graph: Pregel[Any, Any, Any, Any], config: RunnableConfig) -> tuple[str, dict[str, Any]]:
    """The checkpoint namespace in which a graph is about to run, and what its config needs for that to hold.

    The graphs that one node calls are numbered as they start, and a wait for a lock must not change their order.
    """
    if keys.CONFIG_KEY_TASK_ID not in config["configurable"]:
        return "", {}
    namespace = graph._own_checkpoint_config(config)["configurable"][keys.CONFIG_KEY_CHECKPOINT_NS]
    pad = config["configurable"][keys.CONFIG_KEY_SCRATCHPAD]
    number = pad.subgraph_counter()
    pinned = {keys.CONFIG_KEY_SCRATCHPAD: replace(pad, subgraph_counter=lambda: number)}
    return f"{namespace}{keys.NS_SEP}{number}" if number else namespace, pinned


def without_bare_answer(given: Any, config: RunnableConfig) -> Any:
    """A run's input, less an answer that names neither its question nor its checkpoint."""
    if not isinstance(given, Command) or config["configurable"].get(keys.CONFIG_KEY_CHECKPOINT_ID):
        return given
    if isinstance(given.resume, dict) and all(map(is_xxh3_128_hexdigest, given.resume)):
        return given
    return replace(given, resume=None) if given.update or given.goto else None


def answers_in(given: Any, config: RunnableConfig) -> dict[str | None, Any]:
    """The answers that a run brings, by their question's id. A bare one has None."""
    if not isinstance(given, Command) or given.resume is None:
        return dict(config["configurable"].get(keys.CONFIG_KEY_RESUME_MAP) or {})
    by_id = isinstance(given.resume, dict) and given.resume and all(map(is_xxh3_128_hexdigest, given.resume))
    answers: Any = given.resume if by_id else {None: given.resume}
    return dict(answers)


def question_id(config: RunnableConfig) -> str:
    """The id of the interrupt that a node raises."""
    return Interrupt.from_ns(None, config["configurable"][keys.CONFIG_KEY_CHECKPOINT_NS]).id


def with_own_stream(config: RunnableConfig, copy: Callable[[Any], Any]) -> dict[str, Any]:
    """What a config needs so that an enclosing graph's stream gets copies of our chunks."""
    outer = config["configurable"].get(keys.CONFIG_KEY_STREAM)
    return {keys.CONFIG_KEY_STREAM: StreamProtocol(lambda chunk: outer(copy(chunk)), outer.modes)} if outer else {}


def outer_stream_modes(config: RunnableConfig) -> set[str]:
    """What an enclosing graph streams, if it streams its subgraphs."""
    outer = config["configurable"].get(keys.CONFIG_KEY_STREAM)
    return set(outer.modes) if outer else set()


def without_values_stream(config: RunnableConfig) -> RunnableConfig:
    """The config of a subgraph whose states stay out of the enclosing graph's `values` stream."""
    if not (outer := config["configurable"].get(keys.CONFIG_KEY_STREAM)):
        return config
    quieter = StreamProtocol(outer, set(outer.modes) - {"values"})
    return {**config, "configurable": {**config["configurable"], keys.CONFIG_KEY_STREAM: quieter}}


def state_address(config: RunnableConfig, namespace: str, saver: Any, **more: Any) -> RunnableConfig:
    """For `get_state`, also of a graph that has no checkpointer of its own."""
    return thread_config(config, namespace, **{keys.CONFIG_KEY_CHECKPOINTER: saver}, **more)


def task_id(config: RunnableConfig) -> str:
    return str(config["configurable"][keys.CONFIG_KEY_TASK_ID])


def waits_for(saved: CheckpointTuple | None) -> set[str]:
    """The ids of the interrupts at which a checkpoint stands. It spares the loading of the whole state."""
    writes = (saved and saved.pending_writes) or ()
    return {each.id for _, channel, raised in writes if channel == keys.INTERRUPT for each in raised}


def calling_task(config: RunnableConfig) -> tuple[str, int]:
    """The namespace of the larger graph's task that a run was called from, and which attempt at that task it is."""
    runtime = config.get("configurable", {}).get(keys.CONFIG_KEY_RUNTIME)
    info = runtime and runtime.execution_info
    return (info.checkpoint_ns, info.node_attempt) if info else ("", 1)


def outermost_task(namespace: str) -> str:
    return namespace.partition(keys.NS_SEP)[0]


def without_task_ids(namespace: str) -> str:
    """The names of the nodes that lead to a graph, and the numbers of their calls."""
    return keys.NS_SEP.join(part.partition(keys.NS_END)[0] for part in namespace.split(keys.NS_SEP))


def thread_config(config: RunnableConfig, namespace: str, **more: Any) -> RunnableConfig:
    """The address of a graph's checkpoints on the node's thread."""
    # LangGraph stores a UUID or a number as text, and PostgreSQL will not compare the two.
    thread = str(config["configurable"]["thread_id"])
    return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, **more}}


def tool_config(config: RunnableConfig, call_id: str, answers: Sequence[Any]) -> RunnableConfig:
    """A config in which one call's `interrupt()`s get these answers, and never another call's.

    A graph inside the tool gets a namespace of its own, so that it resumes where it paused.
    """
    own, asked = config["configurable"], itertools.count()
    latest = list(answers[-1:])

    def next_interrupt() -> int:
        latest.clear()
        return next(asked)

    pad = replace(
        own[keys.CONFIG_KEY_SCRATCHPAD],
        resume=list(answers),
        interrupt_counter=next_interrupt,
        subgraph_counter=itertools.count().__next__,
        get_null_resume=lambda consume=False: latest.pop() if latest else None,
    )
    private = {
        keys.CONFIG_KEY_SCRATCHPAD: pad,
        keys.CONFIG_KEY_SEND: lambda writes: None,
        keys.CONFIG_KEY_CHECKPOINT_NS: f"call{keys.NS_END}{call_id}",
        keys.CONFIG_KEY_RESUMING: bool(answers),
        keys.CONFIG_KEY_RESUME_MAP: None,
    }
    return {**config, "configurable": {**own, **private}}


def injector(tool: BaseTool) -> Callable[[ToolCall, ToolRuntime[Any, Any]], ToolCall]:
    """A function that adds a tool's injected arguments to a call, as `ToolNode` does."""
    return ToolNode([tool])._inject_tool_args


def is_injected(hint: Any) -> bool:
    return _is_injected_arg_type(hint)


def call_id_parameters(function: Callable[..., Any] | None) -> list[str]:
    hints = get_type_hints(function, include_extras=True) if function else {}
    return [name for name, hint in hints.items() if _is_injected_arg_type(hint, InjectedToolCallId)]


def checkpoint_in(config: RunnableConfig, namespace: str) -> str:
    """The checkpoint that a node runs from, in its own graph or an enclosing one. Their ids sort by time."""
    return str(config["configurable"].get(keys.CONFIG_KEY_CHECKPOINT_MAP, {}).get(namespace, ""))


def enclosing_checkpoints(config: RunnableConfig) -> dict[str, str]:
    """Those from which larger graphs have started a run, by namespace."""
    ids = config.get("configurable", {})
    return dict(ids.get(keys.CONFIG_KEY_CHECKPOINT_MAP, {})) if keys.CONFIG_KEY_TASK_ID in ids else {}


def subgraph_namespace(namespace: str, task: PregelTask) -> str:
    return keys.NS_SEP.join(filter(None, (namespace, f"{task.name}{keys.NS_END}{task.id}")))


def stores_only_at_exit(config: RunnableConfig) -> bool:
    return bool(config.get("configurable", {}).get(keys.CONFIG_KEY_DURABILITY) == "exit")


def forget_bare_answer(config: RunnableConfig) -> tuple[list[tuple[str, None]], str]:
    """Use up a run's `Command(resume=…)`, and give the arguments of the `put_writes` that clears the stored one."""
    config["configurable"][keys.CONFIG_KEY_SCRATCHPAD].get_null_resume(True)
    return [(keys.RESUME, None)], keys.NULL_TASK_ID


def postgres_cursor(saver: Any) -> Any:
    """It takes the saver's lock, and a connection from its pool."""
    return saver._cursor()


def validated_arguments(tool: BaseTool, given: dict[str, Any], call_id: str | None) -> dict[str, Any]:
    return dict(tool._parse_input(given, call_id))  # type: ignore[arg-type]


def bodies_of(tool: BaseTool) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """What `invoke` and `ainvoke` call, once they have validated the arguments and told the callbacks."""
    return tool._run, tool._arun


def has_async_body(tool: BaseTool) -> bool:
    return type(tool)._arun is not BaseTool._arun


def set_bodies(tool: BaseTool, run: Callable[..., Any], arun: Callable[..., Any]) -> None:
    vars(tool).update(_run=run, _arun=arun)
