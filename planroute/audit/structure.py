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

    @property
    def actions(self) -> list[int]:
        """All the actions that were taken in its name."""
        if self.step.evidence:
            return self.step.evidence.actions
        return [] if self.action is None else [self.action]


def findings_of(trace: Trace, rules: Rules) -> list[Finding]:
    """One finding for each leaf of the plan, in declared order."""
    leaves = [*trace.plan.leaves()]
    options = dict(_options([step for step in leaves if not step.excused], trace.actions, rules))
    options = _without_idle_optionals(trace.plan, options)
    path = align(trace.plan, options)
    taken = set(path.values())
    findings = []
    for step in leaves:
        action = path.get(step)
        fate: Fate = step.excused or ("matched" if step in path else "not_taken" if step in options else "unscored")
        if fate == "matched" and action is None:
            action = next((index for index in options[step] if index not in taken), None)
            fate = "out_of_order" if action is not None else "unscored" if step.optional else "skipped"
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


def _without_idle_optionals(plan: Step, options: dict[Step, list[int]]) -> dict[Step, list[int]]:
    """An optional step gets only actions that the other steps can spare, and without one it does not count."""
    required = {step: found for step, found in options.items() if not step.optional}
    if len(required) == len(options):
        return options
    taken = set(align(plan, required).values())
    spare = {step: [index for index in found if index not in taken] for step, found in options.items() if step.optional}
    return required | {step: found for step, found in spare.items() if found}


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
        if step.calls_nothing:
            continue
        if (evidence := step.evidence) is None:
            loose.append(step)
            continue
        owned.update(evidence.actions)
        if step.kind == "call":
            yield step, evidence.actions if evidence.as_planned else []
        elif step.kind != "code":
            yield from _by_rules([step], evidence.actions, actions, rules)
        elif step.tools:
            goals_met = all(found for _, found in _options_of_goals(step, actions, rules))
            yield step, evidence.actions if evidence.as_planned and goals_met else []
    free = [index for index in range(len(actions)) if index not in owned]
    yield from _by_rules([step for step in loose if step.kind != "code"], free, actions, rules)
    yield from ((step, _by_its_calls(step, free, actions, rules)) for step in loose if step.kind == "code")


def _options_of_goals(statement: Step, actions: list[Action], rules: Rules) -> Iterator[tuple[Step, list[int]]]:
    for goal in statement.needs:
        assert goal.evidence
        yield from _by_rules([goal], goal.evidence.actions, actions, rules)


def _by_its_calls(statement: Step, among: list[int], actions: list[Action], rules: Rules) -> list[int]:
    """For a statement that the ledger did not see run. Only an outline's has `needs`, and so can match."""
    fitting = []
    for call in statement.needs:
        of_tool = [index for index in among if actions[index].tool in call.tools]
        (found,) = rules([call], [actions[index] for index in of_tool])
        fitting.append(of_tool if found is None else [of_tool[index] for index in found])
    return sorted({index for found in fitting for index in found}) if statement.optional or all(fitting) else []


def _by_rules(
    steps: Sequence[Step], among: list[int], actions: list[Action], rules: Rules
) -> Iterator[tuple[Step, list[int]]]:
    for step, found in zip(steps, rules(steps, [actions[index] for index in among]), strict=True):
        if found is not None or step.kind == "call":
            indexes = sorted(among[index] for index in found or ())
            yield step, indexes[bisect_left(indexes, step.since) :]
