"""Rule sets: which actions could carry out a step that is written in words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from operator import eq
from typing import TypeVar

from planroute.audit.trace import Action, TraceStep
from planroute.state.errors import SetupError

S = TypeVar("S")
A = TypeVar("A")


@dataclass(frozen=True, slots=True)
class Fit:
    """What rules found for a step, where a list of actions says too little."""

    actions: list[int]
    """The indexes of the actions that carry it out."""
    possible: list[int] = field(default_factory=list)
    """Actions that may do so. If no other step needs one of them, the step is `unclear` and not `skipped`.
    Where it has `actions`, one of these in the right place saves it from being out of order."""
    understood: bool = True
    """If not, finding no action proves nothing."""
    shared: bool = False
    """Its action may do other steps too, as one patch makes several changes."""
    nearest: int | None = None
    why: str = ""
    """What is lacking, if it gets no action. It reads on from "but": "no action edits a.py"."""


FOREIGN = Fit([], understood=False, why="the rules do not know its language")
IN_REPLY = Fit([], understood=False, why="the agent may have done it in its reply")

Rules = Callable[[Sequence[TraceStep], Sequence[Action]], Sequence[Fit | list[int] | None]]
"""For each step, the indexes of the actions that could carry it out, or None if it names no action."""

Similarity = Callable[[str, Sequence[str]], list[float]]
"""How close in meaning a text is to each of some others, from -1 to 1."""

RULE_SETS = ("generic", "alfworld", "web", "swe", "team")


def rules_named(name: str) -> Rules:
    if name not in RULE_SETS:
        raise SetupError(f"There are no rules named {name!r}. The choices are: auto, {', '.join(RULE_SETS)}.")
    rules: Rules = import_module(f"{__name__}.{name}").rules
    return rules


def make_rules(
    step: Callable[[str], S | None], action: Callable[[str], A], match: Callable[[S, A], bool] = eq
) -> Rules:
    """Rules of your own, for `audit`.

    Args:
        step: Reads what a step's text asks for. It returns None if the step names no action.
        action: Reads what an action's text does.
        match: Whether the second of these readings carries out the first. By default they must be equal.
    """

    def rules(steps: Sequence[TraceStep], actions: Sequence[Action]) -> list[list[int] | None]:
        done = [action(each.text) for each in actions]
        return [
            None if wanted is None else [index for index, each in enumerate(done) if match(wanted, each)]
            for wanted in (step(each.text) for each in steps)
        ]

    return rules
