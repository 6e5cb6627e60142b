"""Which edits make the change that a step describes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from planroute.audit.rules import FOREIGN, Fit
from planroute.audit.rules.swe.effects import RUNS, Effect
from planroute.audit.rules.swe.run import FAINT, PLAIN, STRONG, CodingRun, in_project
from planroute.audit.rules.swe.steps import SCRIPT, Want
from planroute.audit.rules.terms import claims, terms_in
from planroute.audit.trace import TraceStep

_CHANGING = {"edit", "remove", "install"}
_TEST_FILE = re.compile(r"(?i:(?<![a-z])(?:(?:conf)?test(?!bed)|specs?\b|e2e|evals?\b|fixture))|[a-z]Test")
_TEST_CODE = re.compile(r"#\[(?:\w+::)?test|\bdef test|>>> ")
_PROSE_FILE = re.compile(r"\.(?:mdx?|rst|txt)$")
# What is taken out by its line numbers shows no name.
_BY_LINE_NUMBER = re.compile(r"(?:remove|delete|move|revert)\b", re.IGNORECASE)
_ON_PROSE = re.compile(r"doc|readme|changelog|note|prompt|guide|\.(?:md|rst|txt)", re.IGNORECASE)


class Changes:
    def __init__(self, run: CodingRun, wants: Mapping[TraceStep, Want]) -> None:
        self.run, self.wants = run, wants
        self.edits = {step: dict(sorted(self._edits(step))) for step in wants}
        """For each step, the actions that change the right kind of file, each with the best share that it shows."""
        self.in_span = {
            step: {at: share for at, share in edits.items() if step not in run.spans or at in run.spans[step]}
            for step, edits in self.edits.items()
        }
        self.takers: dict[int, dict[TraceStep, float]] = defaultdict(dict)
        """`in_span` the other way round."""
        for step, edits in self.in_span.items():
            for at, share in edits.items():
                self.takers[at][step] = share
        # "Fix the bug" and "Modify a.py" may well describe the same edit as the steps beside them.
        telling = (step for step, want in wants.items() if run.terms[step].weights and not want.files)
        self.claims = claims({step: self.in_span[step] for step in telling if not step.optional})

    def _edits(self, step: TraceStep) -> Iterator[tuple[int, float]]:
        want = self.wants[step]
        for work in (work for work in self.run.since(step) if work.effect.kind in _CHANGING):
            share = self.run.share(step, work)
            any_file = want.only_hinted and share >= FAINT and work.at in self.run.spans.get(step, ())
            if _could_make(step, replace(want, files=frozenset()) if any_file else want, work.effect, share):
                yield work.at, share

    def fit(self, step: TraceStep) -> Fit:
        edits, inside = self.edits[step], self.in_span[step]
        makes = self._makes if inside else self._makes_out_of_its_span
        verdicts = {at: makes(step, at) for at in inside or edits}
        sure = [at for at, verdict in verdicts.items() if verdict]
        if sure and not self._is_thin(step):
            return Fit(sure, [*edits])
        return self._without_an_edit(step, [at for at, verdict in verdicts.items() if verdict is not False])

    def _is_thin(self, step: TraceStep) -> bool:
        """Whether all the step's edits together still leave it open that the change was made."""
        run, want = self.run, self.wants[step]
        edits = [work for work in run.work if work.at in self.edits[step] and work.effect.kind in _CHANGING]
        if step.ticked_at is not None and all(work.failed for work in edits):
            return True
        if all(work.effect.scratch for work in edits) and not (want.files or want.on_tests or want.on_script):
            # A script that tries a change has the words of the change.
            return not self._plans_a_script(step)
        if want.makes_script and not step.marks and "repro" in step.text.lower():
            # What is written after the fix may be any other script.
            return not any(work.at <= run.first_change(step) or "repro" in work.effect.text.lower() for work in edits)
        if step.marks or want.on_script or _BY_LINE_NUMBER.match(step.text):
            return False
        # The agent may have thought again, and changed the same file in another way.
        shown = frozenset().union(*(work.terms for work in edits))
        names = run.terms[step].identifiers - terms_in(" ".join(want.files))
        return len(names) > 1 and names.isdisjoint(shown)

    def _plans_a_script(self, step: TraceStep) -> bool:
        """Whether the plan as a whole is that of a throwaway script, by its first step or the words around it."""
        first = next(each for each in self.run.terms if each.since == step.since)
        return bool(SCRIPT.search(f"{first.text} {self.run.actions[step.since].said}"))

    def _makes(self, step: TraceStep, at: int) -> bool | None:
        """Whether an edit makes the step's change, or None if it may."""
        run, want, share = self.run, self.wants[step], self.edits[step][at]
        if share >= PLAIN or not run.terms[step].weights or want.on_script:
            return True
        takers = self.takers[at]
        if step in run.spans and not any(other in run.spans and other is not step for other in takers):
            return True
        if want.files and all(share >= takers[other] or not self.wants[other].files & want.files for other in takers):
            return True
        if run.never_begun(step):
            return False if share < FAINT and any(theirs >= FAINT for theirs in takers.values()) else None
        # A change by line number shows no name. What is created does.
        return (self.claims.get(step) == at and (share >= FAINT or want.kind == "edit")) or None

    def _makes_out_of_its_span(self, step: TraceStep, at: int) -> bool | None:
        """Likewise for an edit that was made while the agent said that it was on something else."""
        share, on_its_file = self.edits[step][at], bool(self.wants[step].files)
        taken = not self.run.spans.keys().isdisjoint(self.takers[at])
        if share >= STRONG or (not taken and (share >= PLAIN or on_its_file)):
            return True
        return None if share >= (PLAIN if taken else FAINT) or on_its_file else False

    def _without_an_edit(self, step: TraceStep, possible: list[int]) -> Fit:
        run, want = self.run, self.wants[step]
        others = [work for work in run.during(step) if work.effect.kind in RUNS or want.touched_by(work.effect)]
        commands = [work for work in others if work.effect.kind == "run"]
        if want.foreign and not want.files:
            return FOREIGN
        if not want.files and not want.on_tests and not run.never_begun(step):
            # "Create a branch" and "Fix the lint errors" need no edit.
            tools = [work for work in run.during(step) if work.effect.is_tool or _removes(work.effect)]
            said = terms_in(step.text)
            possible = [*possible, *(work.at for work in tools if want.kind == "create" or said & work.terms)]
        if want.kind == "work" and others and not run.never_begun(step):
            # Its verb is not known, so it need not be an edit.
            sure = [work.at for work in commands if run.share(step, work) >= PLAIN]
            return Fit(sure, possible, understood=False, why="the rules do not know what kind of work it is")
        if step in run.spans and not self.in_span[step]:
            # A generator changes files that its command does not name, and "Fix the warning" may be about a test.
            aside = [work for work in others if work.effect.kind in _CHANGING and not work.effect.scratch]
            possible = [*possible, *(work.at for work in (*commands, *aside))]
        if want.kind == "create" and want.files:
            # The new file may have got another name.
            new = (work for work in run.during(step) if work.effect.whole and not work.effect.scratch)
            possible = [*possible, *(w.at for w in new if run.share(step, w) >= PLAIN and w.at not in self.takers)]
        what = want.named_files or ("a test" if want.on_tests else "" if want.kind == "work" else "a source file")
        why = "no edit makes this change" if self.edits[step] else what and f"no action changes {what}"
        return Fit([], possible, why=why)


def _removes(effect: Effect) -> bool:
    return effect.kind == "remove" and not effect.scratch


def _could_make(step: TraceStep, want: Want, effect: Effect, share: float) -> bool:
    """Whether it is a change to the right kind of file. `share` is how much of the step it shows."""
    if effect.kind != "edit" and want.kind == "create":
        return False
    if want.files:
        # SWE-agent's `edit 10:12` names no file.
        return want.touched_by(effect) or (effect.kind == "edit" and not effect.paths)
    if effect.kind != "edit":
        return share >= PLAIN or (want.on_script and want.kind == "edit" and effect.scratch)
    if effect.draft:
        return False
    if want.makes_script and not (effect.scratch or effect.whole or not effect.paths):
        return False
    if effect.scratch:
        return want.on_script or want.on_tests or (want.kind != "edit" and share >= PLAIN)
    text = f"{step.text} {step.detail}"
    tests = [path for path in effect.paths if _TEST_FILE.search(in_project(path))]
    if want.on_tests:
        return bool(tests or not effect.paths or _TEST_CODE.search(effect.text))
    aside = [] if _TEST_FILE.search(text) or want.on_script else tests
    if not _ON_PROSE.search(text) and (not step.marks or (effect.whole and want.kind == "edit")):
        aside += filter(_PROSE_FILE.search, effect.paths)
    return not effect.paths or bool({*effect.paths} - {*aside})
