"""What a reply carries of its turn: the plans and results that led to it, the variables and the changes.

So the transcript goes wherever the messages go, also without a checkpointer. A removed message takes its part along.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NotRequired

from langchain_core.messages import AIMessage, BaseMessage
from typing_extensions import TypedDict

from planroute.state.events import SummaryEvent, Variable
from planroute.state.parts import SMALLEST_PART, digest_of, put_back, take_out
from planroute.state.proposals import Proposal
from planroute.state.values import parsed

# Keys of a reply's response_metadata, which no provider is sent. Format 1 stored the second: lines of results.
RECORD, FOUND = "planroute", "planroute_found"

# As `call_line` writes it. Stored records are read by this, so it is part of their format.
_BEFORE_RESULT = ") -> "


class TurnRecord(TypedDict):
    task: str | None
    """The id of the task's message, in front of which `context` stands."""
    context: str
    entries: list[Any]
    """Each is a pair: who speaks, and the text."""
    holds_reply: bool
    """Whether the last entry says the reply already."""
    variables: dict[str, Variable]
    changes: list[str]
    summary: NotRequired[SummaryEvent]
    proposal: NotRequired[Proposal]
    secrets: NotRequired[list[str]]
    """Those that the variables hold."""
    reply: NotRequired[str]
    """The reply as models see it, if it quotes an artifact."""
    in_entries: NotRequired[list[Any]]
    """The results that `compact` has taken out: the entry and the line that show each, and its path in the record."""


def record_of(message: BaseMessage) -> TurnRecord | None:
    """As it is stored. Its variables and its proposal need `whole`."""
    record: TurnRecord | None = message.response_metadata.get(RECORD)
    return record


def waiting_proposal(messages: Sequence[BaseMessage]) -> Proposal | None:
    """The last reply's. After any later reply, a yes could mean something else."""
    last = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
    record = record_of(last) if last else None
    return whole(record)["proposal"] if record and "proposal" in record else None


def compact(record: TurnRecord) -> TurnRecord:
    """Without a second copy of the results that its entries show in full."""
    data = {"variables": record["variables"], **({"proposal": record["proposal"]} if "proposal" in record else {})}
    # The names of the variables stay, whatever a result looks like.
    rest, taken = take_out(data, dict(_shown_results(record)) if digest_of(data) else {}, min_depth=2)
    return record | rest | {"in_entries": [[*place, *path] for path, place in taken]} if taken else record


def whole(record: TurnRecord) -> TurnRecord:
    lines = cache(lambda entry: record["entries"][entry][1].split("\n"))
    parts = [(path, _result_in(lines(entry)[line])) for entry, line, *path in record.get("in_entries", ())]
    restored: TurnRecord = put_back(record, parts)
    return restored


def _shown_results(record: TurnRecord) -> Iterator[tuple[str, tuple[int, int]]]:
    for entry, (speaker, text) in enumerate(record["entries"]):
        for number, line in enumerate(text.split("\n") if speaker == "user" else ()):
            if len(line) > SMALLEST_PART and (digest := digest_of(_result_in(line))):
                yield digest, (entry, number)


def _result_in(line: str) -> Any:
    return parsed(line.partition(_BEFORE_RESULT)[2])
