"""Rule sets: which actions could carry out a step that is written in words."""

from collections.abc import Callable, Sequence
from importlib import import_module
from operator import eq
from typing import TypeVar

from planroute.audit.trace import Action, Step
from planroute.state.errors import SetupError

S = TypeVar("S")
A = TypeVar("A")

Rules = Callable[[Sequence[Step], Sequence[Action]], list[list[int] | None]]
"""For each step, the indexes of the actions that could carry it out, or None if it names no action."""

RULE_SETS = ("generic", "alfworld", "web", "swe")


def rules_named(name: str) -> Rules:
    if name not in RULE_SETS:
        raise SetupError(f"There are no rules named {name!r}. The rule sets are: {', '.join(RULE_SETS)}.")
    rules: Rules = import_module(f"{__name__}.{name}").rules
    return rules


def make_rules(
    step: Callable[[str], S | None], action: Callable[[str], A], match: Callable[[S, A], bool] = eq
) -> Rules:
    """Rules from a reading of a step's text (None if it names no action), one of an action's, and a test of the two."""

    def rules(steps: Sequence[Step], actions: Sequence[Action]) -> list[list[int] | None]:
        done = [action(each.text) for each in actions]
        return [
            None if wanted is None else [index for index, each in enumerate(done) if match(wanted, each)]
            for wanted in (step(each.text) for each in steps)
        ]

    return rules
