"""What an agent said and did, in order. Every reader of another agent's log fills one, and it finds the plan."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from planroute.audit.formats.prose import Said, plan_in_prose
from planroute.audit.formats.sizes import check_size
from planroute.audit.formats.todos import is_todo_tool, plan_in_todos
from planroute.audit.trace import Action, Trace, TraceError, TraceStep
from planroute.state.values import decoded

UNREAD_CALLS = (
    "The agent acted, but its calls are in a form that is not read. "
    'Give them as "tool_calls", or as {"plan": [...], "actions": [...]}.'
)

_CALL_IN_TEXT = re.compile(r"^Action(?: \d+)?:|<(?:tool_call|function|invoke|execute\w*)\b", re.MULTILINE)
_ERROR = re.compile(r"\s*error\b", re.IGNORECASE)


@dataclass
class Transcript:
    task: str = ""
    actions: list[Action] = field(default_factory=list)
    texts: list[Said] = field(default_factory=list)
    todo_calls: list[tuple[int, Action]] = field(default_factory=list)
    """Each with the number of actions before it."""
    calls: dict[str, Action] = field(default_factory=dict)
    """By id."""
    _unspent: list[str] = field(default_factory=list)

    def user(self, text: str) -> None:
        self.task = self.task or text
        if text and self._unspent:
            self.texts[-1].ends_turn = True

    def say(self, text: str, *, is_plan: bool = False) -> None:
        if text.strip():
            self.texts.append(Said(len(self.actions), text, is_plan))
            self._unspent.append(text)

    def call(self, call_id: str, tool: str, arguments: Any, *, delegated: bool = False) -> Action:
        """Add a call. If it is `delegated`, a subagent made it, whose to-do list is not the run's plan."""
        action = self.calls[call_id] = Action(tool, named_arguments(arguments), by_subagent=delegated)
        if not is_todo_tool(action):
            action.said, self._unspent = "\n".join(self._unspent), []
            self.actions.append(action)
        elif not delegated:
            self.todo_calls.append((len(self.actions), action))
        return action

    def result(self, call_id: str, text: str, *, failed: bool | None = None) -> None:
        """Give a call its result. If the log does not say whether it `failed`, the text's first word does."""
        if action := self.calls.get(call_id):
            action.result, action.failed = text, bool(_ERROR.match(text)) if failed is None else failed

    def trace(self, format_name: str) -> Trace:
        total = len(self.actions)
        check_size(0, total)
        if not total and any(_CALL_IN_TEXT.search(said.text) for said in self.texts):
            # Read as text alone, it would seem that the agent did nothing.
            raise TraceError(UNREAD_CALLS)
        steps = plan_in_todos(self.todo_calls, total) or plan_in_prose(self.texts, total)
        check_size(len(steps), total)
        return Trace(
            TraceStep(parts=steps), self.actions, self.task, format=format_name, answer="\n".join(self._unspent)
        )


def named_arguments(given: Any) -> dict[str, Any]:
    """Arguments as an object, also from JSON in a text. A bare value, such as a patch, goes under `input`."""
    value = decoded(given)
    return value if isinstance(value, dict) else {} if value in (None, "") else {"input": value}


def text_of(content: Any) -> str:
    """The text of a message or a result, which may be a list of blocks, or data."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(isinstance(block, str) or _is_block(block) for block in content):
        texts = (block if isinstance(block, str) else block.get("text") for block in content)
        return "\n".join(text for text in texts if isinstance(text, str))
    return json.dumps(content, ensure_ascii=False, default=str)


def _is_block(value: Any) -> bool:
    return isinstance(value, dict) and ("text" in value or str(value.get("type")).endswith(("image", "image_url")))
