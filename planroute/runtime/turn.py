"""A node's handle on the running turn: read the journal, record events, spend the budget, pause."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from time import time
from typing import Any, Literal, NoReturn, Protocol, TypeVar

from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_NOSTREAM
from langgraph.pregel import Pregel

from planroute.internals import HIDDEN_PREFIX
from planroute.runtime.claim import Claim
from planroute.runtime.streams import Reader
from planroute.runtime.threads import in_thread
from planroute.state import events as ev
from planroute.state.graph import Dispatch
from planroute.state.journal import Journal
from planroute.state.limits import Limits
from planroute.state.values import excerpt

E = TypeVar("E", bound=ev.Event)

INVOCATION = f"{HIDDEN_PREFIX}planroute"


class Halt(Exception):
    """Ends the dispatch with a status."""

    priority = 1

    def __init__(self, status: ev.Status, error: str, answer: str | None = None, *, final: bool = False) -> None:
        super().__init__(error)
        self.status, self.error, self.answer, self.final = status, error, answer, final


class Pause(Exception):
    """Ends the node, so that its events are stored. It runs again, and finds them in the journal."""

    priority = 2


class Stopped(BaseException):
    """Ends a run whose caller has gone. It is no Exception, so that nothing takes it for a failed step."""


class TurnDisplay(Protocol):
    """Shows a turn in a chat UI."""

    def update(self, turn: "Turn") -> None: ...

    def store(self, turn: "Turn") -> None: ...

    def model_config(self, turn: "Turn", config: RunnableConfig) -> RunnableConfig: ...


@dataclass
class Invocation:
    """What lives for one `invoke` or `stream`. After a resume it starts empty."""

    graph: Pregel[Any, Any, Any, Any]
    config: RunnableConfig
    sync: bool
    durable: bool
    is_streamed: bool = True
    claim: Claim | None = None
    journal: Journal = field(default_factory=Journal)
    messages: Sequence[AnyMessage] = ()
    dispatches: Sequence[Dispatch] = ()
    emit: Callable[[Any], None] | None = None
    display: TurnDisplay | None = None
    stored_intents: set[str] = field(default_factory=set)
    """Calls whose intent this invocation stored. Any other intent was left by a crash."""
    memo: dict[Any, Any] = field(default_factory=dict)
    """What can be worked out from the journal, but would be slow to at every step."""
    resources: ExitStack = field(default_factory=ExitStack)
    """Closed when the run ends or asks a person."""
    namespace: str | None = None
    """The checkpoint namespace of the top graph."""
    first_step: tuple[str, int] | None = None
    parents_checkpointed: bool = False
    reader: Reader = field(default_factory=Reader)
    paused: bool = False
    top_config: RunnableConfig = field(default_factory=RunnableConfig)
    """That of the top graph's running node."""
    raises: BaseException | None = None
    """A hook's exception, which the caller gets once the turn has been stored."""
    model_calls_running: int = 0
    slots: asyncio.Semaphore | None = None
    _known: set[int] = field(default_factory=set)
    _read: dict[str, int] = field(default_factory=dict)

    def absorb(self, graph: str, ledger: Sequence[ev.Event]) -> None:
        """Take in the events of a graph's ledger channel that the journal lacks."""
        self.add(event for event in ledger[self._read.get(graph, 0) :] if id(event) not in self._known)
        self._read[graph] = len(ledger)

    def add(self, events: Iterable[ev.Event]) -> None:
        for event in events:
            self._known.add(id(event))
            self.journal.add(event)

    async def either(self, owner: object, method: str, *args: Any, **kwargs: Any) -> Any:
        """Call `method` or its async twin, as the caller did: savers and HTTP clients may have only one."""
        if self.sync:
            return await in_thread(lambda: getattr(owner, method)(*args, **kwargs))
        return await getattr(owner, f"a{method}")(*args, **kwargs)


@dataclass
class Turn:
    invocation: Invocation
    config: RunnableConfig
    limits: Limits
    resumed: bool
    """Whether the node is the first to run after a pause or a crash."""
    events: list[ev.Event] = field(default_factory=list)
    """What this node has recorded."""
    logged: int = 0
    """How many of those have been offered to the thread's record of writes."""
    unsaved: bool = False
    """Whether it has made a change whose result no checkpoint holds."""
    screen: Callable[["Turn", Any], None] | None = None
    """Gets each event before it is recorded, to mark or take out what no model may see."""

    @property
    def journal(self) -> Journal:
        return self.invocation.journal

    @property
    def is_top(self) -> bool:
        return self.config is self.invocation.top_config

    @property
    def slots(self) -> asyncio.Semaphore:
        # LangGraph's own max_concurrency would queue checkpoint writes too.
        self.invocation.slots = self.invocation.slots or asyncio.Semaphore(self.limits.max_concurrency)
        return self.invocation.slots

    def screened(self, event: E) -> E:
        if self.screen:
            self.screen(self, event)
        return event

    def record(self, event: E) -> E:
        event["at"] = round(time(), 4)
        self.invocation.add([self.screened(event)])
        self.events.append(event)
        if self.invocation.emit:
            self.invocation.reader.sent(event)
            self.invocation.emit(event)
        if self.invocation.display:
            self.invocation.display.update(self)
        return event

    def record_once(self, event: E) -> E:
        """Record an event unless its key has one of the type: a step runs again after each pause."""
        return self.journal.find(event["type"], str(event.get("key"))) or self.record(event)

    def answer(
        self,
        key: str,
        about: Literal["plan", "call", "in_doubt", "tool"],
        ask: Any,
        batch: list[ev.Place] | None = None,
    ) -> Any:
        """A person's answer to a question. If there is none yet, the node pauses for it."""
        if decision := self.journal.find("decision", key):
            return decision["answer"]
        if not self.invocation.durable:
            raise Halt(
                "failed",
                f"the run has to ask a person, and cannot pause without a checkpointer: {excerpt(ask)}",
                final=True,
            )
        if key not in self.journal.questions:
            question = ev.QuestionEvent(type="question", key=key, about=about, ask=ask)
            if batch:
                question["batch"] = batch
            self.record(question)
        raise Pause

    def end(self, halt: Halt) -> ev.EndEvent:
        event = ev.EndEvent(type="end", status=halt.status, error=halt.error, answer=halt.answer)
        if halt.final:
            event["final"] = True
        return self.record(event)

    def complete(self, answer: str | None = None) -> str:
        """End the dispatch as completed, and give the outcome that leaves the mode."""
        self.record(ev.EndEvent(type="end", status="completed", error=None, answer=answer))
        return "end"

    def pause_if_uncommitted(self) -> None:
        """Pause before slow work, so that a crash in it leaves no finished write in doubt."""
        if self.unsaved:
            raise Pause

    def check_budget(self, kind: Literal["tool", "model"], where: str) -> None:
        """Halt unless the turn can afford one more call of this kind."""
        if self.invocation.reader.has_left:
            self.pause_if_uncommitted()
            raise Stopped
        spent, limits = self.journal.spent, self.limits
        if spent.seconds + time() - self.journal.last_at > limits.max_seconds:
            self.exhausted("max_seconds", where)
        if kind == "tool" and spent.tool_calls >= limits.max_tool_calls:
            self.exhausted("max_tool_calls", where)
        if kind == "model":
            if spent.model_calls + self.invocation.model_calls_running >= limits.max_model_calls:
                self.exhausted("max_model_calls", where)
            if spent.input_tokens + spent.output_tokens >= limits.max_tokens:
                self.exhausted("max_tokens", where)

    def check_batch(self, calls: int, first: ev.Place) -> None:
        """Halt before a batch of changes that could be made only in part."""
        left, key = self.limits.max_tool_calls - self.journal.spent.tool_calls, first["key"]
        if calls > max(left, 1) and key not in self.journal.calls and not self.journal.find("reuse", key):
            self.exhausted("max_tool_calls", f"step {first['step']} was not begun, since it needs {calls:,} calls")

    def check_replans(self, where: str) -> None:
        if self.journal.spent.replans >= self.limits.max_replans:
            self.exhausted("max_replans", where)

    def exhausted(self, limit: str, where: str) -> NoReturn:
        raise Halt("exhausted", f"{where}: reached the limit {limit}={getattr(self.limits, limit)}")

    def child_config(self, name: str, *, stream: bool = False, **metadata: Any) -> RunnableConfig:
        """The config of one model or tool call: the caller's callbacks, tags and metadata, and a name."""
        labels = {f"planroute_{key}": value for key, value in metadata.items() if value is not None}
        config: RunnableConfig = {
            **self.config,
            "run_name": name,
            "tags": [*self.config.get("tags", ()), *(() if stream else (TAG_NOSTREAM,))],
            "metadata": {**self.config.get("metadata", {}), **labels},
        }
        display = self.invocation.display
        return display.model_config(self, config) if display and "role" in metadata else config
