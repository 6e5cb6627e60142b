"""Changes that wait for the user's yes. A proposal is stored with the reply that shows it."""

import hashlib
from typing import Any, NotRequired

from typing_extensions import TypedDict

from planroute.state.values import canonical


class Call(TypedDict):
    tool: str
    args: dict[str, Any]


class PastCall(Call):
    value: Any
    shown: str | None
    error: str | None


class Proposal(TypedDict):
    id: str
    question: str | None
    """As the plan's `confirm` put it."""
    calls: list[Call]
    is_whole: bool
    """False if more changes may follow, which hang on what these give."""
    is_dry_run: bool
    is_doubtful: bool
    """Whether the plan's other changes wait for an operator, as its model is not to be trusted with them."""
    may_change: list[str] | None
    inputs: dict[str, Any]
    turns: list[str]
    """The ids of the turns that have led to it, whose task ends with its own."""
    seed: str
    """Of the program's random numbers."""
    plan: dict[str, Any] | None
    """What runs again on a yes. Null if that would take a model: then just the calls are made."""
    past: dict[str, PastCall]
    """The plan's calls up to its last change, by their keys in it. They are not made again."""
    seen: list[str]
    """Digests of the plan's reads, which the transcript need not show again."""
    requests: list[str | None]
    """The ids of the messages in which the user asked for it. A yes does not repeat their words."""
    has_further_wish: NotRequired[bool]
    """With an earlier yes to its plan, the user asked for more, which is still to do."""
    variables: NotRequired[dict[str, Any]]
    """What its program started with."""


def read_digest(tool: str, args: dict[str, Any], value: Any) -> str:
    return hashlib.sha256(canonical([tool, args, value]).encode()).hexdigest()[:12]
