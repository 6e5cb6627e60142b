"""The thread's earlier turns, as every prompt starts with them. They come from its messages and their records."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from planroute.models.records import FOUND, TurnRecord, record_of, whole
from planroute.models.results import Line, as_data, block, without_tags
from planroute.runtime.secrets import masked
from planroute.state.events import SummaryEvent, Variable
from planroute.state.values import call_text, shape_of
from planroute.state.variables import json_of

Entry = tuple[Literal["user", "planner"], str]


def task_index(messages: Sequence[BaseMessage]) -> int | None:
    return next((i for i in reversed(range(len(messages))) if isinstance(messages[i], HumanMessage)), None)


def size_of(messages: Iterable[BaseMessage]) -> int:
    return sum(len(message.text) for message in messages)


def joined(messages: Iterable[BaseMessage]) -> list[BaseMessage]:
    """Neighbours of one role as one message, since many chat templates take only alternating ones."""
    chat: list[BaseMessage] = []
    for message in messages:
        if not chat or chat[-1].type != message.type:
            chat.append(message)
        elif isinstance(chat[-1].content, str) and isinstance(message.content, str):
            chat[-1] = type(message)(f"{chat[-1].content}\n\n{message.content}")
        else:
            chat[-1] = type(message)([*_blocks(chat[-1]), *_blocks(message)])
    return chat


def _blocks(message: BaseMessage) -> list[Any]:
    return [{"type": "text", "text": message.content}] if isinstance(message.content, str) else message.content


def as_messages(entries: Iterable[Sequence[str]]) -> list[BaseMessage]:
    return [AIMessage(text) if role == "planner" else HumanMessage(text) for role, text in entries]


@dataclass
class Thread:
    messages: Sequence[BaseMessage]
    task: int | None
    """The index of this turn's message."""
    room: int
    """The characters of a prompt."""
    new_summary: SummaryEvent | None = None
    records: dict[int, TurnRecord] = field(init=False)

    def __post_init__(self) -> None:
        self.records = {i: record for i, message in enumerate(self.messages) if (record := record_of(message))}
        self.instructions = list(dict.fromkeys(m.text for m in self.messages if isinstance(m, SystemMessage)))
        self.variables = {name: each for name, (_, each) in _variables([*self.records.values()]).items()}
        self._contexts = {record["task"]: record["context"] for record in self.records.values()}
        places = {message.id: index for index, message in enumerate(self.messages)}
        summaries = [*(record.get("summary") for record in self.records.values()), self.new_summary]
        self.summary = next((each for each in reversed(summaries) if each and each["until"] in places), None)
        self.start = places[self.summary["until"]] if self.summary else 0
        """The index of the first message that is shown as it is."""
        self._shown: dict[bool, list[BaseMessage]] = {}

    def earlier(self, *, plans: bool = True) -> list[BaseMessage]:
        """All but this turn's message. A model that writes no plans is shown only their results."""
        if plans not in self._shown:
            indices = (index for index in range(self.start, len(self.messages)) if index != self.task)
            rest = [message for index in indices for message in self.shown(index, plans=plans)]
            self._shown[plans] = joined([*self._opening(), *rest])
        return self._shown[plans]

    def shown(self, index: int, *, plans: bool = True) -> Iterator[BaseMessage]:
        message, record = self.messages[index], self.records.get(index)
        if isinstance(message, HumanMessage):
            if plans and (context := self._contexts.get(message.id)):
                yield HumanMessage(context)
            yield HumanMessage(without_tags(message.text) if isinstance(message.content, str) else message.content)
        elif isinstance(message, ToolMessage):
            line = Line(f"{message.name or 'the call'} -> ", as_data(message.text))
            yield HumanMessage(masked(block([line.text()])))
        elif isinstance(message, AIMessage):
            if record:
                entries = [("user", record["context"])] if record["task"] is None and record["context"] else []
                yield from as_messages(entry for entry in (*entries, *record["entries"]) if plans or entry[0] == "user")
            if found := message.response_metadata.get(FOUND):
                yield HumanMessage(masked(block(Line(line).text() for line in found)))
            if message.text and not (plans and record and record["holds_reply"]):
                yield AIMessage(record.get("reply", message.text) if record else message.text)
            if calls := [
                Line(f"called {call_text(c['name'], c['args'], self.room)}").text() for c in message.tool_calls
            ]:
                yield HumanMessage(masked(block(calls)))

    def _opening(self) -> list[BaseMessage]:
        """The summary, and what it must not lose: the changes, and the variables with their shapes and ages."""
        if not self.summary:
            return []
        old = [record for index, record in self.records.items() if index < self.start]
        changes = [f"turn {number}: {line}" for number, record in enumerate(old, 1) for line in record["changes"]]
        secrets = [value for record in old for value in record.get("secrets", ())]
        variables = [
            f"turn {number}: {name} is {_shape(each, secrets)}"
            for name, (number, each) in sorted(_variables(old).items(), key=lambda pair: pair[1][0])
            if each
        ]
        parts = [
            f"The conversation's first {len(old) or ''} turns, in short:".replace("  ", " "),
            self.summary["text"],
            *(["The changes made in them:", _newest(changes, self.room // 8)] if changes else []),
            *(["The variables set in them:", _newest(variables, self.room // 16)] if variables else []),
        ]
        return [HumanMessage("\n".join(parts))]


def _variables(records: Sequence[TurnRecord]) -> dict[str, tuple[int, Variable]]:
    """Each with the number of the last turn that set it."""
    set_in = {name: number for number, record in enumerate(records, 1) for name in record["variables"]}
    kept = {number: whole(records[number - 1])["variables"] for number in {*set_in.values()}}
    return {name: (number, kept[number][name]) for name, number in set_in.items()}


def _shape(variable: Variable, secrets: list[str]) -> str:
    return "from an artifact" if variable.get("hidden") else masked(shape_of(json_of(variable)), secrets)


def _newest(lines: list[str], room: int) -> str:
    kept: list[str] = []
    for line in reversed(lines):
        if (room := room - len(line)) < 0:
            kept.append(f"[{len(lines) - len(kept):,} older ones are left out]")
            break
        kept.append(Line(line).text())
    return block(reversed(kept))
