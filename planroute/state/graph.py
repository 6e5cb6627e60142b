"""What the graphs take, hold and give back."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Annotated, Any, NotRequired

from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel, EphemeralValue
from langgraph.types import Overwrite
from typing_extensions import TypedDict

from planroute.internals import merge_messages
from planroute.state.changes import listed_changes
from planroute.state.channels import GrowingList, Text
from planroute.state.events import Status
from planroute.state.journal import Journal
from planroute.state.modes import Baseline, Mode
from planroute.state.values import is_same

Json = dict[str, Any]

# For a channel that each turn overwrites, which is as good as a snapshot.
_NEVER = 100_000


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


def _replace_or_add(outputs: Json, batches: Sequence[Json | list[Any]]) -> Json:
    """A list holds the pairs that are new."""
    for batch in batches:
        outputs = batch if isinstance(batch, dict) else {**outputs, **dict(batch)}
    return outputs


def _replace_or_extend(changes: list[Json], batches: Sequence[list[Json] | Json]) -> list[Json]:
    for batch in batches:
        changes = batch if isinstance(batch, list) else [*changes[: batch["keep"]], *batch["then"]]
    return changes


def progress_update(journal: Journal, state: Mapping[str, Any]) -> Json:
    """What a paused turn's `outputs` and `changes` lack. Whole, they would be stored again at each question."""
    update: Json = {}
    outputs, shown = journal.outputs, state["outputs"]
    if shown.keys() - outputs.keys():
        update["outputs"] = outputs_update(outputs)
    elif new := [
        [name, value] for name, value in outputs.items() if name not in shown or not is_same(shown[name], value)
    ]:
        update["outputs"] = new
    if (changes := listed_changes(journal)) != (listed := state.get("changes", [])):
        keep = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(changes, listed, strict=False)))
        update["changes"] = {"keep": keep, "then": changes[keep:]}
    return update


def with_messages(messages: Sequence[AnyMessage], write: Any) -> list[AnyMessage]:
    """A thread's messages after a write to their channel."""
    return merge_messages(list(messages), [write])


def outputs_update(outputs: Json) -> Json | Overwrite:
    """LangGraph takes a write to a delta channel for a message, or for an order, if it has such a key."""
    return Overwrite(outputs) if outputs.keys() & {"role", "type", "__overwrite__"} else outputs


# A delta channel stores each event once. An ordinary list would be stored whole at every step.
Ledger = Annotated[list[Json], DeltaChannel(_append, snapshot_frequency=_NEVER)]
Outcome = Annotated[str, EphemeralValue]


class _Messages(TypedDict):
    messages: Annotated[list[AnyMessage], GrowingList(merge_messages)]


class AgentInput(_Messages):
    """The optional keys hold for one turn."""

    mode: NotRequired[Annotated[Mode | None, EphemeralValue]]
    plan: NotRequired[Annotated[str | Json | None, EphemeralValue]]
    inputs: NotRequired[Annotated[Json | None, EphemeralValue]]
    timezone: NotRequired[Annotated[str | None, EphemeralValue]]
    confirm: NotRequired[Annotated[bool | None, EphemeralValue]]
    dry_run: NotRequired[Annotated[bool | None, EphemeralValue]]


class AgentOutput(_Messages):
    answer: Annotated[str | None, Text]
    status: Status
    error: Annotated[str | None, Text]
    outputs: Annotated[Json, DeltaChannel(_replace_or_add, snapshot_frequency=_NEVER)]
    """An ordinary channel would store them twice, as a write and in the checkpoint, and again with the next input."""
    changes: Annotated[list[Json], DeltaChannel(_replace_or_extend, snapshot_frequency=_NEVER)]
    """The turn's calls that were not reads."""
    proposed: list[Json]
    """The changes that wait for the user's yes."""
    dispatches: Annotated[list[Dispatch], GrowingList(_append_or_close)]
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
