"""Literals tell two calls of one tool apart: order 7 is not order 9, and Paris is not London."""

import re
from typing import NamedTuple

from planroute.audit.rules import vocabulary as known
from planroute.audit.rules.phrases import READ_CHARS, scalars, words
from planroute.audit.trace import Action

_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]*\w")
_FILE = re.compile(r"(?<![\w.@-])[\w.-]+\.[A-Za-z]\w{0,4}\b(?![@(])")
_NUMBER = re.compile(r"(?=\d)(?<![\d.])(?<!top )(?<!first )(?<!last )(?<!next )\d+(?:,\d{3})*(?:\.\d+)?")
_CAPITALISED = re.compile(r"(?<=[\w,] )[A-Z]\w*|(?<=[ (=])[\"'`]([^\"'`]{1,60})[\"'`]")
# "the weather in paris", but not "check the calendar for conflicts" or "for availability".
_BARE = re.compile(
    r"\b(?:about|at|for|from|in|into|of|on|to) ([a-z]+)(?<![^isu]s)(?<!ity)(?<!ion)(?<!ing)(?<!ment)[ \d]*\.?$"
)
_CHANNEL = re.compile("|".join(sorted(known.CHANNELS)))
_SHORT = re.compile(r"[^\W\d_]+(?: [^\W\d_]+){0,2}")
_NO_NAMES = known.PLAIN_NOUNS | words("customer user today tomorrow yesterday full total")


class Literals(NamedTuple):
    names: frozenset[str]
    exact: tuple[set[object], ...]
    """Addresses, files, numbers and channels."""


def in_text(text: str, *, of_action: bool = False) -> Literals:
    text = text[:READ_CHARS]
    # In A Title, Capitals Mean Nothing.
    marked = [] if text.istitle() else [found[1] or found[0] for found in _CAPITALISED.finditer(text)]
    marked += _BARE.findall(text.replace("in/on", "on") if of_action else text)
    return Literals(words(" ".join(marked)) - _NO_NAMES, _exact(text, text))


def in_arguments(action: Action) -> Literals:
    values = scalars(value for name, value in action.args.items() if name not in known.PROSE)
    names = [text for place, text in enumerate(values) if (not place or text[:1].isupper()) and _SHORT.fullmatch(text)]
    return Literals(words(" ".join(names)), _exact(" ".join(values)[:READ_CHARS], action.tool))


def _exact(text: str, naming_channel: str) -> tuple[set[object], ...]:
    lower = text.lower()
    return (
        {*_ADDRESS.findall(lower)} if "@" in text else set(),
        {*_FILE.findall(lower)} if "." in text else set(),
        {float(number.replace(",", "")) for number in _NUMBER.findall(lower)},
        {*_CHANNEL.findall(naming_channel.lower())},
    )


def conflict(step: Literals, action: Literals, step_words: frozenset[str], action_words: frozenset[str]) -> bool:
    """Whether each side has a literal of some kind that the other lacks."""
    for one, other in zip(step.exact, action.exact, strict=True):
        if not (one <= other or other <= one):
            return True
    return not (step.names <= action_words or action.names <= step_words)
