"""What the graphs take, hold and give back."""

from collections.abc import Sequence
from typing import Annotated, Any, NotRequired, Self

from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel, EphemeralValue, LastValue
from langgraph.graph.message import _messages_delta_reducer
from langgraph.types import Overwrite
from typing_extensions import TypedDict

from planroute.state.events import Status
from planroute.state.journal import Journal
from planroute.state.plan import Baseline, Mode

Json = dict[str, Any]

# Updates, at two a turn. Loading a thread walks back to the last snapshot, and each snapshot stores all again.
_SNAPSHOT_EVERY = 16


class Dispatch(TypedDict):
    """One entry of a thread's dispatch history."""

    id: str
    mode: Mode | Baseline
    chosen_by: str
    ranking: list[Mode]
    reason: str
    status: Status
    error: str | None
    may_change: NotRequired[list[str] | None]
    """The tools with which the turn may change things unasked. Null allows all."""


def dispatch_entry(journal: Journal, status: Status = "running", error: str | None = None) -> Dispatch:
    event = journal.dispatch
    assert event
    return Dispatch(
        id=event["id"],
        mode=event["mode"],
        chosen_by=event["chosen_by"],
        ranking=event["ranking"],
        reason=event["reason"],
        status=status,
        error=error,
        may_change=None if journal.may_change is None else sorted(journal.may_change),
    )


def _append(events: list[Json], batches: Sequence[list[Json]]) -> list[Json]:
    return [*events, *(event for batch in batches for event in batch)]


def _append_or_close(history: list[Dispatch], batches: Sequence[list[Dispatch]]) -> list[Dispatch]:
    return list({entry["id"]: entry for batch in (history, *batches) for entry in batch}.values())


def _latest(outputs: Json, batches: Sequence[Json]) -> Json:
    return batches[-1]


def outputs_update(outputs: Json) -> Json | Overwrite:
    """LangGraph takes a write to a delta channel for a message, or for an order, if it has such a key."""
    return Overwrite(outputs) if outputs.keys() & {"role", "type", "__overwrite__"} else outputs


# A delta channel stores each event once. An ordinary list would be stored whole at every step.
Ledger = Annotated[list[Json], DeltaChannel(_append, snapshot_frequency=100_000)]
Outcome = Annotated[str, EphemeralValue]


class TypedValue(LastValue[Any]):
    """Stores JSON and gives out the user's own type, which a checkpoint may not hold."""

    def get(self) -> Any:
        stored = super().get()
        return None if stored is None else self.typ(stored)

    @property
    def ValueType(self) -> Any:
        return Any

    UpdateType = ValueType


class Text(LastValue[Any]):
    """PostgreSQL keeps a channel's text as JSONB, which refuses NUL. Such a text is stored in a list, as a blob."""

    def checkpoint(self) -> Any:
        return [self.value] if isinstance(self.value, str) and "\0" in self.value else self.value

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return super().from_checkpoint(checkpoint[0] if isinstance(checkpoint, list) else checkpoint)


class Conversation(TypedDict):
    messages: Annotated[list[AnyMessage], DeltaChannel(_messages_delta_reducer, snapshot_frequency=_SNAPSHOT_EVERY)]


class AgentInput(Conversation):
    """The optional keys hold for one turn."""

    mode: NotRequired[Annotated[Mode | None, EphemeralValue]]
    plan: NotRequired[Annotated[str | Json | None, EphemeralValue]]
    inputs: NotRequired[Annotated[Json | None, EphemeralValue]]
    timezone: NotRequired[Annotated[str | None, EphemeralValue]]
    confirm: NotRequired[Annotated[bool | None, EphemeralValue]]
    dry_run: NotRequired[Annotated[bool | None, EphemeralValue]]


class AgentOutput(Conversation):
    answer: Annotated[str | None, Text]
    status: Status
    error: Annotated[str | None, Text]
    outputs: Annotated[Json, DeltaChannel(_latest)]
    """An ordinary channel would store them twice, as a write and in the checkpoint, and again with the next input."""
    changes: list[Json]
    """The turn's calls that were not reads."""
    proposed: list[Json]
    """The changes that wait for the user's yes."""
    dispatches: Annotated[list[Dispatch], DeltaChannel(_append_or_close, snapshot_frequency=_SNAPSHOT_EVERY)]
    ledger: Ledger
    report: Json | None
    structured_response: NotRequired[Any]


class AgentState(AgentInput, AgentOutput):
    outcome: str
    """How the last node ended. It picks the next edge."""


class ModeInput(TypedDict):
    """A mode reads its turn from the journal, so that nothing is copied into its own checkpoints."""

    outcome: Outcome


class ModeOutput(TypedDict):
    ledger: Ledger
    outcome: Outcome


class ModeState(ModeOutput):
    ready: Annotated[list[Any], EphemeralValue]
    """The subgoals or candidates to fan out to."""
