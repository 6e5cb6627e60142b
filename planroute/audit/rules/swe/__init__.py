"""Rules for coding agents. They go by what each action touched, and by when the agent ticked its steps off."""

from collections.abc import Sequence
from dataclasses import replace

from planroute.audit.rules import IN_REPLY, Fit, Similarity, vocabulary
from planroute.audit.rules.generic.steps import may_be_in_reply
from planroute.audit.rules.phrases import in_english
from planroute.audit.rules.swe.changes import Changes
from planroute.audit.rules.swe.effects import RUNS
from planroute.audit.rules.swe.run import FAINT, PLAIN, CodingRun, Work
from planroute.audit.rules.swe.steps import CHANGES, VERBS, Want, wants_of
from planroute.audit.trace import Action, TraceStep

# For each kind of step: the effects that do it, those that may, and how the lack of both is said.
_DONE_BY: dict[str, tuple[set[str], set[str], str]] = {
    "read": ({"read", "research"}, {"run"}, "reads {}"),
    "check": ({"read", *RUNS}, {"research"}, "checks {}"),
    "verify": (RUNS, {"read", "research"}, "checks {}"),
    "run": (RUNS, set(), "runs {}"),
    "test": ({"test"}, {"run"}, "runs tests"),
    "lint": ({"lint"}, {"run", "build"}, "runs a linter"),
    "build": ({"build"}, {"run"}, "builds it"),
    "install": ({"install"}, {"run"}, "installs anything"),
    "commit": ({"commit"}, set(), "commits"),
    "push": ({"push"}, set(), "pushes"),
    "submit": ({"submit", "push"}, set(), "submits"),
}


def rules(
    steps: Sequence[TraceStep], actions: Sequence[Action], similarity: Similarity | None = None
) -> list[Fit | None]:
    english = in_english([step.text for step in steps], {*VERBS, *vocabulary.VERBS})
    wants = {step: wants_of(step, known, similarity) for step, known in zip(steps, english, strict=True)}
    run = CodingRun(steps, actions)
    changes = Changes(run, {step: want for step in steps for want in wants[step][:1] if want.kind in CHANGES})

    def fit(step: TraceStep, want: Want) -> Fit:
        is_change = want is changes.wants.get(step)
        found = changes.fit(step) if is_change else _by_kind(run, step, want)
        found = _with_handed_over(run, step, found, is_change=is_change, edited=bool(changes.in_span.get(step)))
        if not found.actions and want.kind == "create" and not want.on_tests and may_be_in_reply("write", step.text):
            found = IN_REPLY
        return replace(found, shared=True, nearest=None if found.actions else _nearest(run, step, want))

    return [_all_of([fit(step, want) for want in wants[step]]) for step in steps]


def _all_of(fits: list[Fit]) -> Fit | None:
    """For a step of several parts, which may be done in any order."""
    if lacking := [fit for fit in fits if not fit.actions]:
        return min(lacking, key=lambda fit: bool(fit.possible) or not fit.understood)
    return replace(fits[0], possible=[at for fit in fits for at in (*fit.actions, *fit.possible)]) if fits else None


def _by_kind(run: CodingRun, step: TraceStep, want: Want) -> Fit:
    sure_kinds, possible_kinds, lack = _DONE_BY.get(want.kind) or _DONE_BY["run"]
    sure, possible = [], []
    for work in run.since(step):
        effect = work.effect
        # `./run.sh test` runs tests, and what is looked at for a step that says "verify" is its check.
        is_kind = effect.kind in sure_kinds or (effect.kind == "run" and want.kind in work.terms)
        is_kind |= want.kind == "verify" and effect.kind == "read" and work.at in run.spans.get(step, ())
        on_target = want.kind not in ("read", "run") or want.touched_by(effect)
        if is_kind and on_target and not _may_be_for_something_else(run, step, want, work):
            sure.append(work.at)
        elif (is_kind or effect.kind in possible_kinds) and (on_target or not effect.names_a_file):
            possible.append(work.at)
    return Fit(sure, possible, why=f"no action {lack.format(want.named_files or 'anything')}")


def _may_be_for_something_else(run: CodingRun, step: TraceStep, want: Want, work: Work) -> bool:
    if want.kind == "verify":
        # Neither the script that makes a change nor what ran before it is a check of it.
        is_early = want.after_change and work.at < run.first_change(step) < len(run.actions)
        return is_early or (work.effect.kind == "run" and work.at in run.editing)
    # An agent reads all the time, so what it reads after a tick says nothing of that step.
    return want.kind == "read" and not want.files and step.ticked_at is not None and work.at >= step.ticked_at


def _with_handed_over(run: CodingRun, step: TraceStep, fit: Fit, *, is_change: bool, edited: bool) -> Fit:
    """A subagent, or a tool that the rules do not know, may have done anything."""
    sure, possible = [*fit.actions], [*fit.possible]
    for work in (work for work in run.during(step) if work.effect.kind == "unknown"):
        share = run.share(step, work)
        if share >= PLAIN:
            # Where the log has the subagent's own calls, they show whether it changed anything.
            (possible if is_change and (edited or run.shows_subagent(work.at)) else sure).append(work.at)
        elif not run.never_begun(step) and (step in run.spans or share >= FAINT or not run.is_for_a_step(work)):
            possible.append(work.at)
    return replace(fit, actions=sorted({*sure}), possible=possible)


def _nearest(run: CodingRun, step: TraceStep, want: Want) -> int | None:
    """An action on the step's file, or else one in its span, or else the one that shows most of its terms."""
    span = run.spans.get(step, ())
    ranked = (
        (bool(want.files) and want.touched_by(work.effect), work.at in span, run.share(step, work), -work.at)
        for work in run.since(step)
    )
    *signs, at = max(ranked, default=(0,))
    return -int(at) if any(signs) else None
