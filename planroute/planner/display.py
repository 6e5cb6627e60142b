"""A turn as a chat UI shows it: its plans, calls, results and questions, as messages made from the ledger."""

import zlib
from collections import Counter
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCall, ToolMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.constants import TAG_NOSTREAM

from planroute.executor.spec import AgentSpec
from planroute.models.masking import exceptions_in, masks_of
from planroute.models.proposals import as_code, plan_in_words, without_math
from planroute.models.records import record_of
from planroute.models.results import for_worker, visible_args
from planroute.planner.early_reply import EarlyReply
from planroute.planner.reviews import explanation
from planroute.planner.screening import screens_replies, screens_values, without_replies
from planroute.runtime.chat import SHOWN, ChatStream
from planroute.runtime.secrets import MASK, each_text, masked
from planroute.runtime.turn import Turn
from planroute.state import events as ev
from planroute.state.scope import CallRecord, Scope
from planroute.state.tags import plain
from planroute.state.values import as_json, as_text, excerpt

# The ledger has everything. These keep a turn's messages small, whatever it does.
_MOST_SHOWN = {"reads": 30, "changes": 30, "plans": 20}
_PLAN_CHARS, _RESULT_CHARS, _ARGUMENT_CHARS, _MOST_ARGUMENTS = 4000, 500, 200, 20


class Display:
    """Sends each message as its event is recorded, and adds it to the thread when the node ends.

    Ids are made from the ledger's keys. So after a pause or a crash it reads the ledger again, and sends what the
    thread lacks.
    """

    def __init__(self, agent: AgentSpec, chat: ChatStream) -> None:
        self._agent, self._chat, self._read, self._prefix = agent, chat, 0, ""
        calls = (call for each in chat.stored.values() if isinstance(each, AIMessage) for call in each.tool_calls)
        self._known = {*chat.stored, *(call["id"] for call in calls)}
        """The ids of the messages and calls that a UI has."""
        self._unstored: dict[str | None, BaseMessage] = {}
        self._counts: Counter[str] = Counter()
        self._group = AIMessage("")
        """Calls that overlap share a message, since each such message must be followed by its results."""
        self._running: dict[str, ToolCall] = {}
        self._notes: list[AIMessage] = []
        """Those that wait for the running calls."""
        self._early: EarlyReply | None = None
        self._hides_replies, self._hides_values = screens_replies(agent), screens_values(agent)

    def update(self, turn: Turn) -> None:
        """Send what has been recorded since the last time."""
        journal = turn.journal
        events, self._read = journal.events[self._read :], len(journal.events)
        self._prefix = SHOWN + journal.turn["id"][:8]
        for event in events:
            if event["type"] in ("plan", "call", "faults"):
                self._early = None
            if event["type"] == "plan" and ("candidate" not in event or event["candidate"] == journal.winner):
                self._plan(turn, event)
            elif event["type"] == "winner" and isinstance(scope := journal.main, Scope):
                self._plan(turn, scope.event)
            elif event["type"] == "call" and not event.get("fork") and event["key"] != ev.INHERITED:
                self._call(turn, event)
            elif event["type"] == "result":
                self._ended(turn, event["key"])
            elif event.get("replaced"):
                self._redact_again(turn)
            elif event["type"] == "question":
                self._question(turn, event)

    def store(self, turn: Turn) -> None:
        """At the end of a node."""
        self.update(turn)
        for call_id, call in list(self._running.items()) if turn.journal.end or turn.journal.questions else ():
            self._result(call_id, call["name"], "It has not finished.", failed=True)
        if self._early and (draft := self._early.message):
            self._unstored[draft.id] = draft
        for message in self._unstored.values():
            self._chat.store(message)
        self._unstored.clear()

    def model_config(self, turn: Turn, config: RunnableConfig) -> RunnableConfig:
        """The config of a model call, with a listener if it may answer the user and is not streamed anyway."""
        labels: Mapping[str, Any] = config["metadata"]
        role = labels["planroute_role"]
        if role not in ("declare", "plan", "replan", "reply") or "planroute_candidate" in labels:
            return config
        self._early = None
        if TAG_NOSTREAM not in config["tags"] or self._hides_replies or self._hides_values:
            return config
        # These replies are checked or masked before they count, and tokens that have been sent cannot be.
        if self._agent.response_format or self._agent.models.needs_grammar(role) or any(exceptions_in(turn.journal)):
            return config
        self._early = EarlyReply(self._chat)
        return merge_configs(config, {"callbacks": [self._early]})

    def finish(self, reply: AIMessage) -> None:
        """Let the turn's reply take the place of what has been streamed of it."""
        escape_prices(reply)
        if self._early:
            reply.id = self._early.complete(reply.text) or reply.id
        self._early = None

    def _id(self, key: str) -> str:
        return f"{self._prefix}{zlib.crc32(key.encode()):08x}"

    def _has_room(self, kind: str) -> bool:
        self._counts[kind] += 1
        if self._counts[kind] == _MOST_SHOWN[kind] + 1:
            self._note(kind, f"*Only the first {_MOST_SHOWN[kind]} {kind} are shown.*")
        return self._counts[kind] <= _MOST_SHOWN[kind]

    def _plan(self, turn: Turn, event: ev.PlanEvent) -> None:
        steps = event["plan"]["steps"]
        # A proposal's plan stands in the turn before, and a plan that calls nothing is only its reply.
        is_news = event["source"] != "proposal" and any(step.keys() & {"tool", "tools", "goal"} for step in steps)
        if is_news and self._has_room("plans"):
            title = "Plan, as edited" if event["source"] == "person" else "Next plan" if event["revision"] else "Plan"
            text, language = plan_in_words(event["plan"]), "python" if "program" in event["plan"] else "text"
            if self._hides_values:
                tools = (step.get("tools") or [step.get("tool", "")] for step in steps)
                text = "\n".join(filter(None, map(", ".join, tools)))
            elif self._hides_replies and language == "python":
                text = without_replies(text)
            self._note(event["id"], f"**{title}**\n\n{as_code(_safe(self._agent, turn, text, _PLAN_CHARS), language)}")

    def _call(self, turn: Turn, event: ev.CallEvent) -> None:
        call_id = self._id(event["key"])
        if not self._has_room("reads" if event["effect"] == "read" else "changes") or call_id in self._known:
            return
        listed = list(visible_args(event).items())[:_MOST_ARGUMENTS]
        args = {name: MASK if self._hides_values else _argument(self._agent, turn, arg) for name, arg in listed}
        call = ToolCall(name=event["tool"], args=args, id=call_id)
        if not self._running:
            self._group = AIMessage("", id=f"{call_id}_calls")
        piece = tool_call_chunk(
            name=call["name"], args=as_json(call["args"]), id=call_id, index=len(self._group.tool_calls)
        )
        self._group.tool_calls.append({**call, "type": "tool_call"})
        self._known.add(call_id)
        self._running[call_id], self._unstored[self._group.id] = call, self._group
        self._chat.send(AIMessageChunk(content="", id=self._group.id, tool_call_chunks=[piece]))

    def _redact_again(self, turn: Turn) -> None:
        """A hook has redacted a result. The thread must not keep what it took out, there or in a later call."""
        for key in turn.journal.calls:
            self._ended(turn, key)
        for name, message in [*self._chat.stored.items(), *self._unstored.items()]:
            if isinstance(message, AIMessage) and str(name).startswith(self._prefix):
                message = self._unstored.setdefault(name, message.model_copy(deep=True))
                for call in getattr(message, "tool_calls", ()):
                    call["args"] = {key: _argument(self._agent, turn, arg) for key, arg in call["args"].items()}

    def _ended(self, turn: Turn, key: str) -> None:
        record, call_id = turn.journal.calls[key], self._id(key)
        if record.result and call_id in self._known:
            text, failed = _outcome(self._agent, turn, record)
            self._result(call_id, record.call["tool"], MASK if self._hides_values else text, failed)

    def _result(self, call_id: str, tool: str, text: str, failed: bool) -> None:
        status = "error" if failed else "success"
        self._show(ToolMessage(text, tool_call_id=call_id, name=tool, id=f"{call_id}_result", status=status))
        self._running.pop(call_id, None)
        self._show_notes()

    def _question(self, turn: Turn, event: ev.QuestionEvent) -> None:
        if not (text := explanation(event, with_values=not self._hides_values)):
            # A UI draws its form under the last message, unless that is the user's.
            if not any(str(each).startswith(self._prefix) for each in self._known):
                self._note("question", "This needs an answer first.")
            return
        if tool := self._agent.tools.get(event["ask"].get("tool", "")):
            for args in filter(None, map(event["ask"].get, ("args", "earlier"))):
                masks_of(turn).learn(tool, args)
        # It is asked again under the same key after a wrong answer.
        self._counts[event["key"]] += 1
        text = _safe(self._agent, turn, self._agent.prompter.artifacts(turn).hide(text), _PLAN_CHARS)
        self._note(f"{event['key']}{self._counts[event['key']]}", without_math(text))

    def _note(self, key: str, text: str) -> None:
        self._notes.append(AIMessage(text, id=self._id(f"note {key}")))
        self._show_notes()

    def _show_notes(self) -> None:
        while self._notes and not self._running:
            self._show(self._notes.pop(0))

    def _show(self, message: BaseMessage) -> None:
        """A client appends to a message that is sent again, so a later version is only stored."""
        self._unstored[message.id] = message
        if message.id not in self._known:
            self._known.add(message.id)
            self._chat.send(message)


def display_of(turn: Turn) -> Display | None:
    """The run's display, if a chat UI may be watching it."""
    return display if isinstance(display := turn.invocation.display, Display) else None


def escape_prices(reply: AIMessage) -> None:
    """A user has to read a proposal's amounts rightly. Models go on seeing its plain text."""
    if (record := record_of(reply)) and "proposal" in record and "$" in reply.text:
        record["reply"], reply.content = record.get("reply", str(reply.text)), without_math(reply.text)


def _outcome(agent: AgentSpec, turn: Turn, record: CallRecord) -> tuple[str, bool]:
    """A call's result in short, and whether it is a failure."""
    assert record.result
    result = record.result
    if record.outcome == "asked":
        return "It waits for an answer.", False
    if record.outcome == "retry":
        return "A person has found that it did not take effect.", True
    if "error" in result or record.outcome != "ok":
        head = "In doubt" if record.unsure else "It went through, but" if record.outcome == "ok" else "Failed"
        return f"{head}: {_safe(agent, turn, result.get('error', 'it did not finish'), _RESULT_CHARS)}", True
    if result.get("by") == "person":
        return "A person has found that it took effect.", False
    return _safe(agent, turn, for_worker(result.get("shown", result.get("value"))), _RESULT_CHARS), False


def _argument(agent: AgentSpec, turn: Turn, value: Any) -> Any:
    if len(text := as_text(value)) > _ARGUMENT_CHARS:
        return _safe(agent, turn, text, _ARGUMENT_CHARS)
    return each_text(plain(value), lambda text: _safe(agent, turn, text, _ARGUMENT_CHARS))


def _safe(agent: AgentSpec, turn: Turn, text: str, limit: int) -> str:
    text = agent.hooks.notes(turn).redactions.text(text) if agent.hooks else text
    return masked(excerpt(text, limit), masks_of(turn).known())
