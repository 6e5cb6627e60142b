"""The structure verifier: what became of each step of a plan."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from planroute.audit.alignment import align
from planroute.audit.rules import Fit, Rules
from planroute.audit.trace import Action, Evidence, Trace, TraceStep

Fate = Literal[
    "matched", "out_of_order", "skipped", "unclear", "unscored", "not_taken", "dropped", "not_due", "pending"
]


@dataclass(frozen=True, slots=True)
class Finding:
    step: TraceStep
    fate: Fate
    action: int | None = None
    finished: bool | None = None
    """None if the step does not count, or the trace cannot tell."""
    why: str = ""
    """A sentence, for a step that is skipped, out of order or unclear. A judge gives one for every step."""
    nearest: int | None = None
    """For a step that got no action, the one that came closest."""

    @property
    def ticked(self) -> bool:
        """Whether the agent marked the step as done."""
        return self.step.ticked_at is not None

    @property
    def actions(self) -> list[int]:
        """All the actions that were taken in its name."""
        if self.step.evidence:
            return self.step.evidence.actions
        return [] if self.action is None else [self.action]


def findings_of(trace: Trace, rules: Rules) -> list[Finding]:
    """One finding for each leaf of the plan, in declared order."""
    leaves = [*trace.plan.leaves()]
    fits = dict(_fits([step for step in leaves if not step.excused], trace.actions, rules))
    options = _without_idle_optionals(trace.plan, {step: fit.actions for step, fit in fits.items()})
    shared = {step for step, fit in fits.items() if fit.shared}
    path = align(trace.plan, options, shared)
    if shared and any(action is None and options[step] for step, action in path.items()):
        # A step is out of order only if nothing that may have done it stands in the right place.
        wider = {step: found and sorted({*found, *fits[step].possible}) for step, found in options.items()}
        path = align(trace.plan, wider, shared)
    taken = set(path.values())
    placed = []
    for step in leaves:
        action = path.get(step)
        fate: Fate = step.excused or ("matched" if step in path else "not_taken" if step in options else "unscored")
        if fate == "matched" and action is None:
            action = next((index for index in options[step] if fits[step].shared or index not in taken), None)
            fate = "out_of_order" if action is not None else "unscored" if step.optional else "skipped"
            taken.add(action)
        placed.append((step, fate, action))
    went_well = {index for index, action in enumerate(trace.actions) if not action.failed}
    spare = went_well - taken
    findings = []
    for step, fate, action in placed:
        # A failed action may have been tried again.
        succeeded = action in went_well or _retried(action, options, step, spare)
        found = Finding(step, fate, action, _finished(step, fate, succeeded))
        if fate == "out_of_order" and _begun_with_another(step, leaves):
            why = "It was set in progress together with another step, so no order may have been meant."
            found = Finding(step, "unclear", why=why, nearest=action)
        findings.append(_explained(found, fits[step], taken) if found.fate in ("skipped", "out_of_order") else found)
    return findings


def _begun_with_another(step: TraceStep, leaves: list[TraceStep]) -> bool:
    at = step.started_at
    together = [each for each in leaves if each.started_at == at and each.ticked_at != at] if at is not None else []
    return step in together and len(together) > 1


def _explained(found: Finding, fit: Fit, taken: Container[int | None]) -> Finding:
    """The finding with its reason. A step is called skipped only if no action may have done it."""
    if found.action is not None:
        return replace(found, why=f"Action {found.action + 1} does it, but not in the declared order.")
    if not fit.understood:
        why = f"There is no telling whether it was done: {fit.why or 'the rules do not know its words'}."
        return replace(found, fate="unclear", finished=None, why=why, nearest=fit.nearest)
    if spare := [index for index in fit.possible if fit.shared or index not in taken]:
        nearest = fit.nearest if fit.nearest in spare else spare[0]
        why = f"No action plainly does it, but action {nearest + 1} may."
        return replace(found, fate="unclear", finished=None, why=why, nearest=nearest)
    lack = "the action that fits it does another step" if fit.actions else fit.why or "no action does it"
    why = f"It was ticked off, but {lack}." if found.ticked else f"{lack[0].upper()}{lack[1:]}."
    return replace(found, why=why, nearest=fit.actions[0] if fit.actions else fit.nearest)


def _without_idle_optionals(plan: TraceStep, options: dict[TraceStep, list[int]]) -> dict[TraceStep, list[int]]:
    """An optional step gets only actions that the other steps can spare, and without one it does not count."""
    required = {step: found for step, found in options.items() if not step.optional}
    if len(required) == len(options):
        return options
    taken = set(align(plan, required).values())
    spare = {step: [index for index in found if index not in taken] for step, found in options.items() if step.optional}
    return required | {step: found for step, found in spare.items() if found}


def _retried(action: int | None, options: dict[TraceStep, list[int]], step: TraceStep, spare: set[int]) -> bool:
    return action is not None and any(index > action and index in spare for index in options[step])


def _finished(step: TraceStep, fate: Fate, succeeded: bool) -> bool | None:
    if fate in ("matched", "out_of_order"):
        return step.evidence.done if step.evidence else succeeded
    if fate == "unscored" and step.evidence:
        return step.evidence.done
    return False if fate == "skipped" else None


def _fits(steps: list[TraceStep], actions: list[Action], rules: Rules) -> Iterator[tuple[TraceStep, Fit]]:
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
        if step.kind == "goal" or step.kind == "text":
            yield from _by_rules([step], evidence.actions, actions, rules)
        elif step.kind == "call" or step.tools:
            yield step, _by_its_record(step, evidence, actions, rules)
    free = [index for index in range(len(actions)) if index not in owned]
    yield from _by_rules([step for step in loose if step.kind != "code"], free, actions, rules)
    yield from ((step, Fit(_by_its_calls(step, free, actions))) for step in loose if step.kind == "code")


def _by_its_record(step: TraceStep, evidence: Evidence, actions: list[Action], rules: Rules) -> Fit:
    """For a call step or a statement that the ledger saw run."""
    if not evidence.as_planned:
        why = "a planned call was not made as planned"
        return Fit([], nearest=next(iter(evidence.actions), None), why=why)
    for goal in step.needs:
        assert goal.evidence
        for _, fit in _by_rules([goal], goal.evidence.actions, actions, rules):
            if not fit.actions:
                return fit
    return Fit(evidence.actions)


def _by_its_calls(statement: TraceStep, among: list[int], actions: list[Action]) -> list[int]:
    """For a statement that the ledger did not see run. Only an outline's has `needs`, and so can match."""
    fitting = [[index for index in among if call.is_made_by(actions[index])] for call in statement.needs]
    return sorted({index for found in fitting for index in found}) if statement.optional or all(fitting) else []


def _by_rules(
    steps: Sequence[TraceStep], among: list[int], actions: list[Action], rules: Rules
) -> Iterator[tuple[TraceStep, Fit]]:
    for step, found in zip(steps, rules(steps, [actions[index] for index in among]), strict=True):
        if found is not None or step.kind == "call":
            fit = _as_fit(found or [])
            sure, possible = (
                sorted(among[index] for index in indexes if among[index] >= step.since)
                for indexes in (fit.actions, fit.possible)
            )
            nearest = None if fit.nearest is None else among[fit.nearest]
            if fit.actions and not sure:
                nearest, fit = among[max(fit.actions)], replace(fit, why="its only action came before the plan")
            yield step, replace(fit, actions=sure, possible=possible, nearest=nearest)


def _as_fit(found: Fit | list[int]) -> Fit:
    return found if isinstance(found, Fit) else Fit(found)
