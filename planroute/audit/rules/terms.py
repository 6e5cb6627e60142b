"""The terms that set a step apart from the others of its plan, and how many of them an action shows."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from planroute.audit.rules.phrases import SMALL, stem
from planroute.audit.trace import TraceStep

_DETAIL_CHARS = 600
_TOKEN = re.compile(r"\w+")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[\u3040-\u9fff]|[^\W\d_a-zA-Z]+")
_IDENTIFIER = re.compile(r"[^\W_]_+[^\W_]|[a-z][A-Z]|^_")


def terms_in(text: str) -> frozenset[str]:
    """The stems of a text's words, and its identifiers both whole and in parts. A whole one starts with "="."""
    tokens = {*_TOKEN.findall(text)}
    parts = {stem(part) for token in tokens for part in _PART.findall(token)}
    return frozenset(parts - SMALL | {f"={token.lower()}" for token in tokens if _IDENTIFIER.search(token)})


@dataclass(frozen=True)
class Terms:
    weights: Mapping[str, float]
    own: frozenset[str]
    """Those that no other step has."""

    def share_in(self, shown: frozenset[str]) -> float:
        """From 0 to 1, and 0 for a step with no terms."""
        # The terms come in the order of a set, and a rounding error must not decide a verdict.
        return round(sum(weight for term, weight in self.weights.items() if term in shown), 9)

    def own_share_in(self, shown: frozenset[str]) -> float:
        """Likewise of its own terms alone, and 1 if it has none."""
        return self.share_in(shown & self.own) / self.share_in(self.own) if self.own else 1

    @property
    def identifiers(self) -> frozenset[str]:
        return frozenset(term for term in self.weights if term[0] == "=")


def terms_of(steps: Collection[TraceStep], ignored: frozenset[str]) -> dict[TraceStep, Terms]:
    """A term weighs more if it is an identifier, if it is in the step's first line, and if few steps have it."""
    found = {
        step: dict.fromkeys(terms_in(step.detail[:_DETAIL_CHARS]) - ignored, 0.4)
        | dict.fromkeys(terms_in(step.text[:_DETAIL_CHARS]) - ignored, 1.0)
        for step in steps
    }
    uses = Counter(term for terms in found.values() for term in terms)
    return {step: _weighed(terms, uses) for step, terms in found.items()}


def _weighed(terms: dict[str, float], uses: Counter[str]) -> Terms:
    weights = {term: weight * (2 if term[0] == "=" else 1) / uses[term] for term, weight in terms.items()}
    total = sum(weights.values())
    own = frozenset(term for term in terms if uses[term] == 1)
    return Terms({term: weight / total for term, weight in weights.items()}, own)


def claims(shares: Mapping[TraceStep, Mapping[int, float]]) -> dict[TraceStep, int]:
    """One action for each step that can get one to itself. The pairs that share most go first."""
    pairs = [(share, step, at) for step, row in shares.items() for at, share in row.items()]
    chosen: dict[TraceStep, int] = {}
    taken = set()
    for _, step, at in sorted(pairs, key=lambda pair: -pair[0]):
        if step not in chosen and at not in taken:
            chosen[step] = at
            taken.add(at)
    return chosen
