"""Rules for an orchestrator, whose actions are instructions in prose to other agents, as in Magentic-One."""

import re
from collections.abc import Sequence

from planroute.audit.rules import FOREIGN, Fit, vocabulary
from planroute.audit.rules.phrases import READ_CHARS, clauses, in_english, listed, scalars, words
from planroute.audit.rules.terms import claims, terms_in, terms_of
from planroute.audit.trace import Action, TraceStep

# A plan may name a member of Magentic-One's team who is then never called on. Its Assistant has no tools.
_MEMBERS = listed("Assistant Coder ComputerTerminal Executor FileSurfer WebSurfer")
_COMPUTING = re.compile(r"\b(?:calculate|compute|process|code|script)\b", re.IGNORECASE)
_REPORTING = re.compile(r"\b(?:will|to) (?:present|provide|report|summari[sz]e)\b")
_LOOKING_UP = {"browse", "look up", "navigate", "open", "search", "visit"}
_HEADING = re.compile(r"^[-* ]*(?:\w+\W*: )?")
_IGNORED = vocabulary.VAGUE | words("ask assign determine identify instruct perform please request step use utilize")

# Shares of a step's terms that an instruction shows.
_PLAIN, _FAINT, _LEAST = 0.6, 0.3, 0.2


def knows(action: Action) -> bool:
    return action.args.keys() == {"instruction"}


def rules(steps: Sequence[TraceStep], actions: Sequence[Action]) -> list[Fit | None]:
    members = _MEMBERS | {action.tool for action in actions if action.tool}
    named = {step: _named(step, members) for step in steps}
    english = dict(zip(steps, in_english([step.text for step in steps], vocabulary.VERBS), strict=True))
    due = {step for step in steps if not english[step] or _promises_work(step, named[step])}
    texts = [" ".join([action.line, *scalars(action.args.values())]) for action in actions]
    shown = [*map(terms_in, texts)]
    terms = terms_of(steps, _IGNORED | terms_in(" ".join(members)))
    shares = {
        step: {
            at: terms[step].share_in(shown[at])
            for at in range(step.since, len(actions))
            if not named[step] or actions[at].tool in named[step]
        }
        for step in steps
    }
    own = claims({step: shares[step] for step in steps if step in due and not step.optional})

    def asks_for(step: TraceStep, at: int) -> bool:
        """Asking again for the step before shows the terms that the two share, and none of this one's own."""
        return shares[step][at] >= _LEAST and terms[step].own_share_in(shown[at]) >= _LEAST

    def fit(step: TraceStep) -> Fit | None:
        row = shares[step]
        sure = [at for at, share in row.items() if share >= _PLAIN or (own.get(step) == at and asks_for(step, at))]
        if sure or step not in due:
            return Fit(sure, [*row], shared=True) if sure else None
        if not english[step]:
            return FOREIGN
        possible = [at for at, share in row.items() if share >= (_LEAST if own.get(step) == at else _FAINT)]
        # Another member may have been given the work.
        possible += [at for at in range(step.since, len(actions)) if terms[step].share_in(shown[at]) >= _PLAIN]
        why = "no instruction asks for it" if row or not named[step] else f"{min(named[step])} is never called on"
        return Fit([], possible, shared=True, nearest=max(row, key=row.__getitem__, default=None), why=why)

    return [*map(fit, steps)]


def _named(step: TraceStep, members: frozenset[str]) -> set[str]:
    """The members that the step is given to."""
    first = step.text.partition(":")[0]
    return {first} if first in members else {member for member in members if member in f"{step.text} {step.detail}"}


def _said(step: TraceStep) -> str:
    return f"{step.text} {step.detail}"[:READ_CHARS]


def _promises_work(step: TraceStep, named: set[str]) -> bool:
    """The orchestrator thinks and reports by itself. Work is what it gives to a member, or has to look up."""
    lines = [step.text, *step.detail.splitlines()[:1]]
    found = [clauses(_HEADING.sub("", line), vocabulary.VERBS) for line in lines]
    if not all(found):
        return False
    if named == {"Assistant"}:
        return bool(_COMPUTING.search(_said(step)))
    return not _REPORTING.search(step.text) if named else any(each[0].verb in _LOOKING_UP for each in found)
