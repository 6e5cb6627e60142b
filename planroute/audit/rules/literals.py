"""Literals tell two calls of one tool apart: order 7 is not order 9, and Paris is not London."""

import re
from collections.abc import Callable

from planroute.audit.rules import vocabulary as known
from planroute.audit.rules.phrases import READ_CHARS, SMALL, scalars, stem, words
from planroute.audit.trace import Action

Kind = Callable[[str], set[object]]
Literals = list[tuple[Kind, set[object]]]

_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]*\w")
_FILE = re.compile(r"(?<![\w.@-])[\w.-]+\.[a-z]\w{0,4}\b(?![@(])")
_NUMBER = re.compile(r"\d(?<![\d.]\d)(?<!top \d)(?<!first \d)(?<!last \d)(?<!next \d)\d*(?:,\d{3})*(?:\.\d+)?")
_CAPITALISED = re.compile(r"(?<=[\w,] )[A-Z]\w*|(?<=[ (=])[\"'`]([^\"'`]{1,60})[\"'`]")
# "the weather in paris", but not "check the calendar for conflicts" or "for availability".
_BARE = re.compile(
    r" (?:about|at|for|from|in|in/on|into|of|on|to) ([a-z]+)(?<![^isu]s)(?<!ity)(?<!ion)(?<!ing)(?<!ment)[ \d]*\.?$"
    r"| to ([a-z]+ing)\.?$| (?:called|named) ([\w-]+)"
)
# "the admins group", but not "the failing test" or "the cheapest flight".
_QUALIFIED = re.compile(r"\bthe ([a-z]+)(?<!ing)(?<!ed)(?<!est) ([a-z]+)")
_SHORT = re.compile(r"[^\W\d_]+(?:[ -][^\W\d_]+){0,2}")
_NO_NAMES = known.PLAIN_NOUNS | words("customer user today tomorrow yesterday full total")


def _addresses(text: str) -> set[object]:
    return {*_ADDRESS.findall(text)} if "@" in text else set()


def _files(text: str) -> set[object]:
    return {*_FILE.findall(text)} if "." in text else set()


def _numbers(text: str) -> set[object]:
    return {float(number.replace(",", "")) for number in _NUMBER.findall(text)}


def literals_in(text: str) -> Literals:
    lower = text[:READ_CHARS].lower()
    return [(kind, found) for kind in (_addresses, _files, _numbers) if (found := kind(lower))]


def conflict(literals: Literals, lower_text: str) -> bool:
    """Whether each side has a literal of some kind that the other lacks."""
    for kind, own in literals:
        other = kind(lower_text)
        if not (own <= other or other <= own):
            return True
    return False


def names_in(text: str) -> frozenset[str]:
    text = text[:READ_CHARS]
    # In A Title, Capitals Mean Nothing.
    marked = [] if text.istitle() else [found[1] or found[0] for found in _CAPITALISED.finditer(text)]
    return words(" ".join([*marked, *map("".join, _BARE.findall(text))])) - _NO_NAMES


def kinds_in(text: str) -> list[tuple[str, str]]:
    """Each kind of thing that the text picks one of, with the word that picks it."""
    found = ((stem(kind), stem(which)) for which, kind in _QUALIFIED.findall(text, 0, READ_CHARS))
    return [(kind, which) for kind, which in found if which not in _NO_NAMES and which not in SMALL]


def other_of_kind(kind: str, said: frozenset[str], action: Action) -> bool:
    """Whether a parameter that is named for the kind holds a name that was not said: `group="sales"`."""
    return any(
        isinstance(value, str)
        and (
            words(name) - words("name") == {kind} or (name == "name" and value.islower() and kind in words(action.tool))
        )
        and _SHORT.fullmatch(value)
        and said.isdisjoint(words(value))
        for name, value in action.args.items()
    )


def targets_of(action: Action) -> list[str]:
    """The values of a call that are not prose."""
    return scalars([value for name, value in action.args.items() if name not in known.PROSE])


def names_among(targets: list[str]) -> frozenset[str]:
    names = [text for place, text in enumerate(targets) if (not place or text[:1].isupper()) and _SHORT.fullmatch(text)]
    return words(" ".join(names))
