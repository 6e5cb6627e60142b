"""A second look, by a sentence encoder, at the steps that the generic rules could not place by their words."""

import re
from collections.abc import Sequence
from dataclasses import replace

from planroute.audit.rules import IN_REPLY, Fit, Similarity, generic
from planroute.audit.rules.literals import conflict, literals_in, targets_of
from planroute.audit.rules.phrases import clauses
from planroute.audit.rules.vocabulary import VERBS
from planroute.audit.trace import Action, TraceStep

_NOT_A_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+")
_PREPOSITION = re.compile(r" (?:to|for|in|of|from|at|with) ")
_OTHER_VERBS = ("get", "find", "create", "update", "delete", "cancel", "send", "refund")
_THOUGHTS = ("Think it over", "Summarize the results", "Answer the user", "Analyze the information")

_ALIKE, _UNLIKE, _LEAD = 0.5, 0.2, 0.04
_MOST_COMPARED = 40


def rules(steps: Sequence[TraceStep], actions: Sequence[Action], similarity: Similarity) -> list[Fit | None]:
    return [
        _by_meaning(step, fit, actions, similarity) if fit and not fit.actions and fit is not IN_REPLY else fit
        for step, fit in zip(steps, generic.rules(steps, actions), strict=True)
    ]


def _by_meaning(step: TraceStep, fit: Fit, actions: Sequence[Action], similarity: Similarity) -> Fit | None:
    literals, among = literals_in(step.text), fit.possible
    if not fit.understood:
        targets = {at: " ".join([actions[at].line, *targets_of(actions[at])]) for at in range(step.since, len(actions))}
        among = [at for at, text in targets.items() if not conflict(literals, text.lower())]
    if len(among) > _MOST_COMPARED or (fit.understood and not among):
        return fit
    text = re.sub(r"\d+", "", step.text)
    scores = dict(zip(among, similarity(text, [_in_words(actions[at]) for at in among]), strict=True))
    best = max(scores.values(), default=0)
    if not fit.understood and max(similarity(text, _THOUGHTS)) >= max(best, _ALIKE):
        return None
    close = [at for at, score in scores.items() if score >= max(_ALIKE, best - _LEAD)]
    sure = [at for at in close if _holds(text, fit.understood, actions[at], similarity)]
    possible = [at for at, score in scores.items() if score >= _UNLIKE]
    # A step in another language may hang on a condition, so it stays unclear where it gets no action.
    return replace(fit, actions=sure, possible=possible, nearest=max(scores, key=scores.__getitem__, default=None))


def _in_words(action: Action, *, targets: bool = True) -> str:
    said = " ".join([action.tool, *targets_of(action)[: 4 * targets]]) if action.tool else action.line
    return _NOT_A_WORD.sub(" ", said[:200]).strip()


def _holds(text: str, english: bool, action: Action, similarity: Similarity) -> bool:
    """An encoder finds "get order" much like "cancel order", and Berlin like Moscow. So each part is tried alone."""
    said = _in_words(action)
    verb, _, rest = said.partition(" ")
    done = VERBS.get(verb.lower(), frozenset())
    others = [f"{other} {rest}" for other in _OTHER_VERBS if not done & VERBS[other]]
    own, unnamed, *rivals = similarity(text, [said, _in_words(action, targets=False), *others])
    if own < unnamed and any(target.istitle() for target in targets_of(action)):
        return False
    if english and (found := clauses(text, VERBS)):
        asked = VERBS.get(found[0].verb, frozenset())
        if asked & done:
            thing = _PREPOSITION.split(found[0].text[len(found[0].verb) :])[0]
            return max(similarity(thing, [_in_words(action, targets=False).partition(" ")[2]])) >= _ALIKE + 2 * _LEAD
        if "read" in done and not asked:
            return False
    return own >= max(rivals) + _LEAD
