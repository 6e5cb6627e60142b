"""From an async function of the turn to a LangGraph node that runs under `invoke` and `ainvoke` alike."""

from collections.abc import Awaitable, Callable, Hashable
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.graph import END, StateGraph
from langgraph.runtime import get_runtime

from planroute.executor.spec import AgentSpec
from planroute.internals import RunnableCallable, graph_namespace, read_channel, without_values_stream
from planroute.planner.display import Display
from planroute.runtime.chat import chat_of, conversation, open_chat
from planroute.runtime.loops import run_blocking
from planroute.runtime.parents import drop_stale_answer
from planroute.runtime.recovery import recover
from planroute.runtime.results import stored_results
from planroute.runtime.streams import detached
from planroute.runtime.turn import INVOCATION, Halt, Invocation, Pause, Turn
from planroute.runtime.write_log import log_writes
from planroute.state.events import ResumeEvent
from planroute.state.graph import ModeInput, ModeOutput, ModeState
from planroute.state.values import decode_once_for

Body = Callable[[AgentSpec, Turn, Any], Awaitable[dict[str, Any] | str | None]]
Builder = StateGraph[Any, Any, Any, Any]

LEAVE: dict[Hashable, str] = {"leave": END}


def mode_builder() -> Builder:
    return StateGraph(ModeState, input_schema=ModeInput, output_schema=ModeOutput)


def node(agent: AgentSpec, body: Body, kind: Literal["step", "branch", "top", "first"] = "step") -> RunnableCallable:
    """Wrap a node's body.

    A `step` of a mode does not run once the dispatch has ended or a question is open. Nor does a `branch`,
    which runs beside others and so picks no edge. The `first` node has no ledger to read yet.
    """

    async def run(state: Any, config: RunnableConfig) -> dict[str, Any]:
        turn = await _enter(agent, config, has_ledger=kind != "first")
        journal, result = turn.journal, None
        if app_state := agent.hooks and agent.hooks.run_of(turn).state:
            app_state.enter(turn)
        try:
            if kind in ("top", "first") or not (journal.end or journal.questions):
                result = await body(agent, turn, state)
        except Halt as halt:
            turn.end(halt)
        except Pause:
            pass
        except GraphInterrupt:
            turn.invocation.paused = True
            raise
        await log_writes(turn)
        if turn.invocation.display:
            turn.invocation.display.store(turn)
        if app_state and turn.is_top:
            app_state.flush(turn)
        if journal.questions:
            # Before the checkpoint from which the question is asked: a crash may come right after it.
            await drop_stale_answer(turn)
        update = result if isinstance(result, dict) else {}
        if kind != "branch" and not update:
            ended = result or ("end" if journal.end else "ask" if journal.questions else "again")
            # A step goes on again at each write, and an outcome would take a row in the database each time.
            update = {} if (kind, ended) == ("step", "again") else {"outcome": ended}
        return {"ledger": turn.events, **update} if turn.events else update

    def run_sync(state: Any, config: RunnableConfig) -> dict[str, Any]:
        return run_blocking(run(state, config), on="runs")

    return RunnableCallable(run_sync, run, name=body.__name__, trace=False)


async def _enter(agent: AgentSpec, config: RunnableConfig, *, has_ledger: bool) -> Turn:
    invocation: Invocation = config["configurable"][INVOCATION]
    here = (graph_namespace(config), config["metadata"]["langgraph_step"])
    invocation.first_step = invocation.first_step or here
    decode_once_for(invocation.memo)
    stored_results(invocation.memo).namespaces.add(here[0])
    turn = Turn(invocation, config, agent.limits, resumed=has_ledger and here == invocation.first_step)
    turn.screen = agent.prompter.screen
    if invocation.namespace in (None, here[0]):
        catch_up(invocation, config, has_ledger=has_ledger)
    else:
        invocation.absorb(here[0], own := read_channel(config, "ledger"))
        if turn.resumed:
            await recover(turn, has_own_events=bool(own))
    if not invocation.display and (chat := chat_of(invocation)):
        invocation.display = Display(agent, chat)
    if turn.resumed:
        turn.record(ResumeEvent(type="resume"))
        if invocation.claim and invocation.claim.nested and invocation.claim.waited:
            await drop_stale_answer(turn)
    return turn


def enter_mode(config: RunnableConfig) -> RunnableConfig:
    """The config for a mode's subgraph, from that of its node in the top graph."""
    invocation: Invocation = config["configurable"][INVOCATION]
    catch_up(invocation, config)
    # A chat UI takes any state that is streamed for the thread's, and would lose the conversation.
    return without_values_stream(config) if chat_of(invocation) else config


def catch_up(invocation: Invocation, config: RunnableConfig, *, has_ledger: bool = True) -> None:
    """Give the invocation what the top graph holds. After a resume it starts with nothing."""
    thread = read_channel(config, "messages")
    invocation.messages = conversation(thread)
    open_chat(invocation, config, thread)
    invocation.namespace, invocation.top_config = graph_namespace(config), config
    invocation.dispatches = read_channel(config, "dispatches")
    # The top graph's writer: a subgraph's own is mute unless the caller streams subgraphs.
    write = get_runtime().stream_writer
    # An enclosing graph's stream does not pass through ours, which makes the reader's copies.
    invocation.emit = (lambda event: write(detached(event))) if invocation.namespace else write
    if has_ledger:
        invocation.absorb(invocation.namespace, read_channel(config, "ledger"))


def edge(choose: Callable[[Any], Any]) -> RunnableCallable:
    """A conditional edge that needs no thread under `ainvoke`, and adds no span to the trace."""

    async def choose_async(state: Any) -> Any:
        return choose(state)

    return RunnableCallable(choose, choose_async, name=choose.__name__, trace=False)


@edge
def outcome(state: Any) -> Any:
    return state["outcome"]


def onward(state: ModeState) -> str:
    """The outcome of a mode's node. Any of them may leave the mode: to ask a person, or because it has ended."""
    ended = state.get("outcome", "again")
    return "leave" if ended in ("ask", "end") else ended
