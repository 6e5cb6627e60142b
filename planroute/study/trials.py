"""Results as trials. A trial is one task at one seed, with the outcome of each forced mode."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from planroute.state.errors import SetupError
from planroute.state.plan import MODES, Mode
from planroute.study.results import Row

# Whose declaration counts, if a trial has several. The last stands for any other condition.
_DECLARERS = ("declaration", "routed", None)


@dataclass
class Trial:
    task: str
    seed: int | str
    text: str
    declared: Mode | None = None
    scored: dict[str, Row] = field(default_factory=dict)
    """By mode. A mode that is not here is a missing cell."""


def trials_of(rows: Sequence[Row]) -> list[Trial]:
    """In an order that does not depend on that of the rows."""
    texts: dict[str, str] = {}
    grouped: dict[tuple[str, int | str], list[Row]] = {}
    for row in rows:
        if row.text and texts.setdefault(row.task, row.text).split() != row.text.split():
            raise SetupError(f"Task {row.task} has two different texts. Give each task its own id.")
        grouped.setdefault((row.task, row.seed), []).append(row)
    trials = [
        Trial(task, seed, texts.get(task, ""), _declared(own), _scored(own)) for (task, seed), own in grouped.items()
    ]
    return sorted(trials, key=lambda trial: (trial.task, str(trial.seed)))


def _scored(rows: list[Row]) -> dict[str, Row]:
    scored: dict[str, Row] = {}
    for row in rows:
        counts = row.condition in MODES and row.success is not None
        if counts and scored.setdefault(row.condition, row).success != row.success:
            raise SetupError(
                f"Task {row.task} both succeeded and failed in {row.condition} at one seed. Give each try its own seed."
            )
    return scored


def _declared(rows: list[Row]) -> Mode | None:
    for condition in _DECLARERS:
        if said := {row.declared for row in rows if row.declared and condition in (row.condition, None)}:
            # Forced rows that each name their own mode declare nothing.
            return next((mode for mode in MODES if said == {mode}), None)
    return None
