"""Where a run waits for a person, with its state up to date: before a question, or at a breakpoint.

`create_agent` has the nodes "model" and "tools", at which `interrupt_before` and `interrupt_after` stop it. Here a mode
records a question and leaves, and the top graph stops before a node that does nothing but answer it.
"""

from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage, convert_to_messages

from planroute.executor.spec import AgentSpec
from planroute.runtime.middleware.app_state import PENDING, is_pending
from planroute.runtime.turn import Turn
from planroute.state.events import DecisionEvent, QuestionEvent
from planroute.state.graph import AgentState
from planroute.state.storing import stored
from planroute.state.values import canonical, to_json


async def pause(agent: AgentSpec, turn: Turn, state: AgentState) -> dict[str, Any]:
    """The calls at a breakpoint stand at the end of the messages for as long as the run waits there."""
    if not (waiting := _waiting(turn)):
        return {"outcome": "confirm"}
    listed = [convert_to_messages(question["ask"]["messages"]) for question in waiting]
    calls = [call for each in listed for message in each for call in getattr(message, "tool_calls", ())]
    shown = [AIMessage("", tool_calls=calls), *(message for each in listed for message in each[1:])] if calls else []
    for number, message in enumerate(shown):
        message.id = f"{PENDING}{number}"
    return {"outcome": waiting[0]["ask"]["node"], **({"messages": shown} if shown else {})}


async def go_past(agent: AgentSpec, turn: Turn, state: AgentState) -> dict[str, Any]:
    """A person may have edited or dropped the calls with `update_state`."""
    shown = [message for message in state["messages"] if is_pending(message)]
    for question in _waiting(turn):
        turn.record(DecisionEvent(type="decision", key=question["key"], answer=_change(question, shown)))
    journal = turn.journal
    back = "declare" if not journal.dispatch else "finish" if journal.end else journal.dispatch["mode"]
    removed = {"messages": [RemoveMessage(id=str(message.id)) for message in shown]} if shown else {}
    return {"outcome": "pause" if journal.questions else back, **removed}


def _waiting(turn: Turn) -> list[QuestionEvent]:
    """The open questions for one of the breakpoints."""
    asked = [each for each in turn.journal.questions.values() if _node_of(each)]
    first = min(map(_node_of, asked), default="")
    return [each for each in asked if _node_of(each) == first]


def _node_of(question: QuestionEvent) -> str:
    ask = question["ask"]
    is_breakpoint = isinstance(ask, dict) and ask.get("kind") == "breakpoint" and "node" in ask
    return ask["node"] if is_breakpoint and question["key"].endswith(f"?{ask['node']}") else ""


def _change(question: QuestionEvent, shown: list[AnyMessage]) -> dict[str, Any] | None:
    if _node_of(question) not in ("tools", "after_model"):
        return None
    (planned,) = question["ask"]["messages"][0]["tool_calls"]
    left = (call for message in shown for call in getattr(message, "tool_calls", ()))
    call = next((call for call in left if (call["id"], call["name"]) == (planned["id"], planned["name"])), None)
    if call is None:
        return {"refusal": "a person removed the call"}
    return None if canonical(to_json(call["args"])) == canonical(planned["args"]) else {"args": stored(call["args"])}
