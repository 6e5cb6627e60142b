"""A coding run as the rules see it: each action's effects, and each step's terms and span."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from planroute.audit.rules import vocabulary
from planroute.audit.rules.phrases import stem, words
from planroute.audit.rules.swe.effects import Effect, effects_of
from planroute.audit.rules.swe.steps import VERBS
from planroute.audit.rules.terms import terms_in, terms_of
from planroute.audit.rules.ticks import spans_of
from planroute.audit.trace import Action, TraceStep

# Shares of a step's terms that an action shows.
STRONG, PLAIN, FAINT = 0.75, 0.5, 0.25

_IGNORED = vocabulary.VAGUE | {*map(stem, VERBS)} | words("code file function method class use py if not")


@dataclass(eq=False)
class Work:
    """One effect of the action with the index `at`."""

    at: int
    effect: Effect
    failed: bool
    """Its action failed, and did nothing else that the failure could be due to."""

    @cached_property
    def terms(self) -> frozenset[str]:
        return terms_in(" ".join([*map(in_project, self.effect.paths), self.effect.text]))


class CodingRun:
    def __init__(self, steps: Sequence[TraceStep], actions: Sequence[Action]) -> None:
        self.actions = actions
        self.work = [
            Work(at, effect, actions[at].failed and len(effects) == 1)
            for at, effects in enumerate(effects_of(actions))
            for effect in effects
        ]
        self.editing = {work.at for work in self.work if work.effect.kind == "edit" and not work.effect.scratch}
        """The actions that change a lasting file."""
        self.spans = spans_of(steps, len(actions))
        self.terms = terms_of(steps, _IGNORED)

    def share(self, step: TraceStep, work: Work) -> float:
        return self.terms[step].share_in(work.terms)

    def is_for_a_step(self, work: Work) -> bool:
        return any(self.share(step, work) >= STRONG for step in self.terms)

    def since(self, step: TraceStep) -> list[Work]:
        return [work for work in self.work if work.at >= step.since]

    def during(self, step: TraceStep) -> list[Work]:
        """The work in the step's span, or all since the plan if it has none."""
        return [work for work in self.since(step) if step not in self.spans or work.at in self.spans[step]]

    def first_change(self, step: TraceStep) -> int:
        """The first action since the step was planned that changes a lasting file, or else the end of the run."""
        return min((at for at in self.editing if at >= step.since), default=len(self.actions))

    def shows_subagent(self, at: int) -> bool:
        """Whether a subagent's calls follow this call, or the calls of the same tool that were made with it."""
        later = (action for action in self.actions[at:] if action.tool != self.actions[at].tool)
        return next((action.by_subagent for action in later), False)

    def never_begun(self, step: TraceStep) -> bool:
        """Whether it is still pending on a list that the agent keeps up."""
        return bool(step.marks and self.spans) and step not in self.spans


def in_project(path: str) -> str:
    """The end of a path. The folders above a project say nothing of the work."""
    return "/".join(path.split("/")[-3:])
