"""The tree of hierarchical mode. Each split is a scope, named by the path of the subgoal that it splits."""

from planroute.plans.references import references
from planroute.plans.uses import changes_things
from planroute.state.journal import Journal
from planroute.state.limits import Limits
from planroute.state.plan import Plan, Subgoal
from planroute.state.scope import Scope, StepRecord
from planroute.tools.tool import Toolbox


def name_of(parent: StepRecord | None) -> str:
    return parent.place["step"] if parent else ""


def splits(record: StepRecord) -> bool:
    return isinstance(record.step, Subgoal) and record.step.split


def needs(record: StepRecord) -> list[str]:
    declared = record.step.needs if isinstance(record.step, Subgoal) else []
    return list(dict.fromkeys([*declared, *(reference.root for reference, _, _ in references(record.step.goal))]))


def tools_of(parent: StepRecord | None, tools: Toolbox) -> Toolbox:
    """Children can only narrow their parent's tools, so what is read-only stays so."""
    return {name: tools[name] for name in parent.step.tools if name in tools} if parent else tools


def parent_of(journal: Journal, scope: Scope) -> StepRecord | None:
    above, _, step_id = scope.name.rpartition("/")
    return next((r for r in journal.scopes[above].steps if r.step.id == step_id), None) if scope.name else None


def lineage(journal: Journal, record: StepRecord | None) -> list[StepRecord]:
    """The subgoals from the top down to this one."""
    if record is None:
        return []
    return [*lineage(journal, parent_of(journal, journal.step(record.place["key"])[0])), record]


def may_split(journal: Journal, parent: StepRecord | None, limits: Limits) -> bool:
    """Whether the children of `parent` may have children."""
    return len(lineage(journal, parent)) + 1 < limits.max_depth


def visible(journal: Journal, record: StepRecord | None) -> list[StepRecord]:
    """The results that a subgoal, or one above it, depends on."""
    found = []
    for member in lineage(journal, record):
        scope, _ = journal.step(member.place["key"])
        found += [scope.results[name] for name in needs(member) if name in scope.results]
    return [each for needed in found for each in with_children(journal, needed)]


def with_children(journal: Journal, record: StepRecord) -> list[StepRecord]:
    """A subgoal's atomic parts, which hold the calls, or else itself."""
    scope = journal.scopes.get(record.place["step"]) if splits(record) else None
    return [leaf for child in scope.history for leaf in with_children(journal, child)] if scope else [record]


def due(scope: Scope, tools: Toolbox) -> list[StepRecord]:
    """The subgoals that may run now: one that changes things alone, or else the read-only ones before it."""
    waiting = {record.step.id for record in scope.open}
    found: list[StepRecord] = []
    for index, record in enumerate(scope.open):
        if changes_things(record.step, tools):
            return found if index else [record]
        if waiting.isdisjoint(needs(record)):
            found.append(record)
    return found


def split_faults(split: Plan, splittable: bool) -> list[str]:
    faults = []
    for step in split.steps:
        if extra := step.stored().keys() - {"id", "goal", "tools", "needs", "split", "repeat"}:
            faults.append(f"subgoal {step.id}: a subgoal has no {extra.pop()!r}")
        if isinstance(step, Subgoal) and step.split and not splittable:
            faults.append(f"subgoal {step.id}: the tree is at max_depth, so it cannot be split again")
    return faults
