"""Ids by their looks: the names of parameters that take one, and the words of a text that may be one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_ID_NAME = re.compile(r"(^|_)id$|(?<=[a-z])Id$")
_KEY_NAME = re.compile(r"(^|_)(code|isbn|key|no|number|plate|ref|reference|serial|sku|tag)$")
_SPACED = re.compile(r"\+?\b[A-Z\d][A-Z\d-]*(?: [A-Z\d][A-Z\d-]*)+\b")
_CLOCK = re.compile(r"<context>.*?</context>", re.DOTALL)
_TOKEN = re.compile(r"\w+(?:[-.@/]\w+)*")
_AFTER_KEY = re.compile(r'(": |=)"?')
_AFTER_NOUN = re.compile(r"\.?[ #:'\"]*")
_COUNT = re.compile(r"\d{1,2} [a-z]")
_MONTH = re.compile(r"(jan|febr)uary|march|april|may|june|july|august|(septem|octo|novem|decem)ber")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_PREFIX = re.compile(r"([a-z]{3,})[-_]\w*\d")
_FILLERS = {"id", "no", "nr", "number"}
_LOOKS_LIKE_ID = re.compile(r".*[\d_].*|[A-Z-]{2,}")


def is_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def may_be_key(name: str) -> bool:
    return bool(_KEY_NAME.search(name))


def noun_of(name: str) -> str:
    """What an id of this name is the id of."""
    return _ID_NAME.sub("", name).lower()


class Word(NamedTuple):
    text: str
    label: str
    """The noun before it."""
    keyed: bool
    """Whether that is its key, as in JSON."""
    counts: bool
    """Whether it counts what follows, as in "2 mugs"."""

    @property
    def is_date(self) -> bool:
        return bool(_DAY.fullmatch(self.text) or (self.text.isdecimal() and _MONTH.fullmatch(self.label)))

    def abbreviates(self, noun: str) -> bool:
        """Whether it says itself what it is the id of, as "inv_5826" does."""
        prefix = _PREFIX.match(self.text.lower())
        return bool(prefix and any(part.startswith(prefix[1]) for part in noun.split("_")))

    def is_id_of(self, noun: str) -> bool:
        return bool(self.label) and f"_{noun}".endswith(f"_{self.label}")


def possible_ids(text: str) -> list[Word]:
    return [word for word in set(_words(_CLOCK.sub("", text))) if word.keyed or _LOOKS_LIKE_ID.fullmatch(word.text)]


def spaced_codes(text: str) -> set[str]:
    """Codes of several words, such as a number plate."""
    return set(_SPACED.findall(text))


def _words(text: str) -> Iterator[Word]:
    label, end = "", 0
    for found in _TOKEN.finditer(text):
        word, gap = found[0], text[end : found.start()]
        keyed = bool(_AFTER_KEY.fullmatch(gap))
        near = keyed or _AFTER_NOUN.fullmatch(gap)
        yield Word(word, label if near else "", keyed, bool(_COUNT.match(text, found.start())))
        if word.lower() not in _FILLERS or not near:
            label = noun_of(word)
        end = found.end()
