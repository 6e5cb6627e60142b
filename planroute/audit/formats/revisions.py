"""Following a plan's steps from one version of it to the next."""

import re
from difflib import SequenceMatcher

from planroute.audit.trace import TraceStep

_LEAST_SHARED = 0.6
_WORD = re.compile(r"\w+")


def carried_over(old: list[TraceStep], texts: list[str]) -> dict[int, TraceStep]:
    """For each place in the new list, the old step that it repeats, in the same or nearly the same words."""
    by_text: dict[str, list[TraceStep]] = {}
    for step in old:
        by_text.setdefault(step.text, []).append(step)
    found = {place: by_text[text].pop(0) for place, text in enumerate(texts) if by_text.get(text)}
    left = {step: _words(step.text) for steps in by_text.values() for step in steps}
    for place, text in enumerate(texts):
        if place not in found and left:
            words = _words(text)
            shares = {step: _shared(before, words) for step, before in left.items()}
            best = max(shares, key=shares.__getitem__)
            if shares[best] >= _LEAST_SHARED:
                found[place] = best
                del left[best]
    return found


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())[:40]


def _shared(old: list[str], new: list[str]) -> float:
    # Agents append the outcome to a step: "Run the tests (12 pass, none fail)".
    if old[1:] and new[: len(old)] == old:
        return 1
    matcher = SequenceMatcher(None, old, new)
    return matcher.ratio() if matcher.quick_ratio() >= _LEAST_SHARED else 0


def merged(old: list[TraceStep], new: list[TraceStep]) -> list[TraceStep]:
    """The new list, with each step that left it behind the one that it used to follow."""
    followers: dict[TraceStep | None, list[TraceStep]] = {}
    anchor, staying = None, set(new)
    for step in old:
        if step in staying:
            anchor = step
        else:
            followers.setdefault(anchor, []).append(step)
    return [*followers.get(None, ()), *(each for step in new for each in (step, *followers.get(step, ())))]
