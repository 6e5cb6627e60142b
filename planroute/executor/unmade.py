"""The changes that a worker tried, and has left failed. Its word that the goal is done does not make them."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from planroute.state.journal import Journal
from planroute.state.values import as_text, call_text, excerpt
from planroute.tools.tool import Toolbox


@dataclass(frozen=True)
class Change:
    tool: str
    args: dict[str, Any]
    round: int
    made: bool
    reached_tool: bool = True


@dataclass(frozen=True)
class Unmade:
    change: Change
    may_be_replaced: bool
    """A later change went through. Only the worker knows whether that was meant to take this one's place."""

    def __str__(self) -> str:
        return excerpt(call_text(self.change.tool, self.change.args), 300)


def unmade_changes(journal: Journal, key: str, tools: Toolbox, shown: Sequence[str]) -> list[Unmade]:
    """Of the goal loop at `key`. `shown` holds the text that was new to the worker in each round."""
    changes = list(_changes(journal, f"{key}/", {name for name, tool in tools.items() if tool.effect != "read"}))
    failed = [
        (index, old)
        for index, old in enumerate(changes)
        if not old.made and not any(_corrects(new, old, tools, shown) for new in changes[index + 1 :] if new.made)
    ]
    return [Unmade(old, any(new.made for new in changes[index + 1 :])) for index, old in failed]


def _changes(journal: Journal, prefix: str, changing: Collection[str]) -> Iterator[Change]:
    for event in journal.events:
        if event["type"] != "call" and event["type"] != "refused" and event["type"] != "reuse":
            continue
        if event["tool"] not in changing or not (found := re.match(rf"{re.escape(prefix)}(\d+)", event["key"])):
            continue
        outcome = journal.calls[event["key"]].outcome if event["type"] == "call" else event["type"]
        # A call that asked a person, or that a person had tried again, goes on under another key.
        if outcome not in ("asked", "retry"):
            yield Change(event["tool"], event["args"], int(found[1]), outcome in ("ok", "reuse"), outcome != "refused")


def _corrects(new: Change, old: Change, tools: Toolbox, shown: Sequence[str]) -> bool:
    """Whether a change is plainly a failed one made anew. A refund of order 8 does not mend that of order 7."""
    if new.tool != old.tool:
        return False
    tool = tools[old.tool]
    if tool.repeatable or tool.fingerprint(new.args) == tool.fingerprint(old.args):
        return True
    if new.round == old.round:
        return False
    if not old.reached_tool:
        return True
    # A value that the worker made up was not asked for by anyone.
    dropped = (as_text(value) for name, value in old.args.items() if new.args.get(name) != value)
    known = "\n".join(shown[: old.round])
    return not any(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", known, re.IGNORECASE) for value in dropped)
