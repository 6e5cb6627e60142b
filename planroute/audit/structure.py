"""The structure verifier: what became of each step of a plan."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from planroute.audit.alignment import align
from planroute.audit.rules import Rules
from planroute.audit.trace import Action, Step, Trace

Fate = Literal["matched", "out_of_order", "skipped", "unscored", "not_taken", "dropped", "not_due", "pending"]


@dataclass(frozen=True, slots=True)
class Finding:
    step: Step
    fate: Fate
    action: int | None = None
    finished: bool | None = None
    """None if the step does not count, or the trace cannot tell."""


def findings_of(trace: Trace, rules: Rules) -> list[Finding]:
    """One finding for each leaf of the plan, in declared order."""
    leaves = [*trace.plan.leaves()]
    options = dict(_options([step for step in leaves if not step.excused], trace.actions, rules))
    path = align(trace.plan, options)
    taken = set(path.values())
    findings = []
    for step in leaves:
        action = path.get(step)
        fate: Fate = step.excused or ("matched" if step in path else "not_taken" if step in options else "unscored")
        if fate == "matched" and action is None:
            action = next((index for index in options[step] if index not in taken), None)
            fate = "skipped" if action is None else "out_of_order"
            taken.add(action)
        findings.append((step, fate, action))
    # A failed action may have been tried again.
    went_well = {index for index, action in enumerate(trace.actions) if not action.failed}
    spare = went_well - taken
    return [
        Finding(
            step, fate, action, _finished(step, fate, action in went_well or _retried(action, options, step, spare))
        )
        for step, fate, action in findings
    ]


def _retried(action: int | None, options: dict[Step, list[int]], step: Step, spare: set[int]) -> bool:
    return action is not None and any(index > action and index in spare for index in options[step])


def _finished(step: Step, fate: Fate, succeeded: bool) -> bool | None:
    if fate in ("matched", "out_of_order"):
        return step.evidence.done if step.evidence else succeeded
    if fate == "unscored" and step.evidence:
        return step.evidence.done
    return False if fate == "skipped" else None


def _options(steps: list[Step], actions: list[Action], rules: Rules) -> Iterator[tuple[Step, list[int]]]:
    """For each step that names an action, the actions that could carry it out.

    A step that a ledger saw begin has only its own calls to choose from, and the others share the rest.
    """
    loose, owned = [], set()
    for step in steps:
        if (evidence := step.evidence) is None:
            loose.append(step)
            continue
        owned.update(evidence.actions)
        if step.kind == "call":
            yield step, evidence.actions if evidence.as_planned else []
        else:
            yield from _by_rules([step], evidence.actions, actions, rules)
    yield from _by_rules(loose, [index for index in range(len(actions)) if index not in owned], actions, rules)


def _by_rules(
    steps: Sequence[Step], among: list[int], actions: list[Action], rules: Rules
) -> Iterator[tuple[Step, list[int]]]:
    for step, found in zip(steps, rules(steps, [actions[index] for index in among]), strict=True):
        if found is not None or step.kind == "call":
            indexes = sorted(among[index] for index in found or ())
            yield step, indexes[bisect_left(indexes, step.since) :]
