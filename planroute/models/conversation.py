"""The conversation as a prompt shows it: the task whole, and earlier turns trimmed to fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from planroute.state.values import call_text, excerpt

# Under this key a reply's response_metadata carries what its turn found. No provider is sent that field.
FOUND = "planroute_found"

_HISTORY_CHARS = 16_000
_MESSAGE_CHARS = 4_000


@dataclass(frozen=True)
class Conversation:
    instructions: list[str]
    earlier: list[str]
    attachments: list[Any]
    """The parts of the task that are not text, such as images."""


def task_index(messages: Sequence[BaseMessage]) -> int | None:
    return next((i for i in reversed(range(len(messages))) if isinstance(messages[i], HumanMessage)), None)


def conversation(messages: Sequence[BaseMessage]) -> Conversation:
    task, room = task_index(messages), _HISTORY_CHARS
    earlier: list[str] = []
    for index in reversed(range(len(messages))):
        if index != task and not isinstance(messages[index], SystemMessage):
            line = _line(messages[index])
            if (room := room - len(line)) < 0:
                earlier.append("[older messages are left out]")
                break
            earlier.append(line)
    blocks = messages[task].content if task is not None else ""
    return Conversation(
        instructions=list(dict.fromkeys(m.text for m in messages if isinstance(m, SystemMessage))),
        earlier=earlier[::-1],
        attachments=[b for b in blocks if isinstance(b, dict) and b.get("type") != "text"]
        if isinstance(blocks, list)
        else [],
    )


def _line(message: BaseMessage) -> str:
    text = excerpt(message.text, _MESSAGE_CHARS)
    if isinstance(message, ToolMessage):
        return f"Result of {message.name or 'the call'}: {text}"
    if not isinstance(message, AIMessage):
        return f"User: {text}"
    calls = [f"Called {call_text(call['name'], call['args'])}" for call in message.tool_calls]
    found = message.response_metadata.get(FOUND, [])
    return "\n".join([*found, *calls, *([f"Assistant: {text}"] if text else [])])
