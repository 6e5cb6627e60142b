"""Which values are secret, and taking them out of text. Error messages often quote a request, key and all."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import quote
from weakref import WeakValueDictionary

from pydantic import SecretStr

from planroute.runtime.detector import SHORTEST, detected, is_secret_name
from planroute.state.values import as_text, excerpt

REDACTED = "[redacted]"
"""In a stored error."""
MASK = "[masked value]"
"""In a prompt, a reply or a report. Real documents say "[redacted]" too, so that could not be refused in a call."""

_CUT = "… [cut"
_SHORTEST_SETTING = 8
# A shorter value is masked only as a word of its own, since it may be part of an id by chance.
_UNMISTAKABLE = 12
_LONGEST_ERROR = 2000
# More of one result fits no prompt, and what a prompt shows is searched anyway.
_MOST_SEARCHED = 200_000

_model_keys: WeakValueDictionary[int, SecretStr] = WeakValueDictionary()
_is_secret_name = lru_cache(maxsize=1024)(is_secret_name)


def remember_keys(model: object) -> None:
    """For as long as the model lives."""
    fields = getattr(getattr(model, "bound", model), "__dict__", {}).values()
    _model_keys.update({id(field): field for field in fields if isinstance(field, SecretStr)})


def process_secrets() -> set[str]:
    """The models' keys, and the values of environment variables that are named like secrets."""
    keys = (key.get_secret_value() for ref in _model_keys.valuerefs() if (key := ref()))
    settings = (os.environ.get(name, "") for name in os.environ if _is_secret_name(name))
    return {value for value in (*keys, *settings) if len(value) >= _SHORTEST_SETTING}


def secrets_in(event: Any) -> Iterator[str]:
    """The secrets that one event of a ledger holds."""
    for path in event.get("secrets", ()):
        value = event["args"]
        for part in path:
            value = value[part]
        if len(value) >= SHORTEST:
            yield value
    for name in ("inputs", "supplied", "args", "value"):
        if isinstance(value := event.get(name), str | dict | list) and value:
            yield from detected(as_text(value)[:_MOST_SEARCHED])
    for inner in event["events"] if event["type"] == "unfinished" else ():
        yield from secrets_in(inner)


def without(text: str, values: Iterable[str], mask: str = MASK, keep: Callable[[str], bool] | None = None) -> str:
    """The text with a mask for each value: as it is, escaped, or cut off. `keep` is asked about those that occur."""
    cuts = [found.start() for found in re.finditer(re.escape(_CUT), text)]
    spans = []
    for value in values:
        found = [span for form in _spellings(value) for span in _places(text, form, cuts)]
        if found and not (keep and keep(value)):
            spans += found
    parts, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            parts += [text[position:start], mask]
        position = max(position, end)
    return "".join([*parts, text[position:]])


def _spellings(value: str) -> set[str]:
    if value.isascii() and value.replace("-", "").replace("_", "").isalnum():
        return {value}
    once = json.dumps(value, ensure_ascii=False)[1:-1]
    twice = json.dumps(once, ensure_ascii=False)[1:-1]
    return {value, once, twice, repr(value)[1:-1], quote(value, safe="", errors="replace")}


def _places(text: str, value: str, cuts: list[int]) -> Iterator[tuple[int, int]]:
    start = -1
    while value and (start := text.find(value, start + 1)) >= 0:
        end = start + len(value)
        before = "" if text[start - 2 : start - 1] == "\\" else text[start - 1 : start]
        if len(value) >= _UNMISTAKABLE or not (before.isalnum() or text[end : end + 1].isalnum()):
            yield start, end
    for cut in cuts:
        start = max(cut - len(value), -1)
        while (start := text.find(value[:4], start + 1, cut)) >= 0:
            if value.startswith(text[start:cut]):
                yield start, cut
                break


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of plain data in which every string is changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: each_text(child, change) for key, child in value.items()}
    if type(value) in (list, tuple):
        return type(value)(each_text(child, change) for child in value)
    return value


def masked(text: str, known: Iterable[str] = ()) -> str:
    return without(text, {*known, *process_secrets(), *detected(text)})


def redacted(text: str, known: Iterable[str] = ()) -> str:
    given = (value for value in known if len(value) >= _SHORTEST_SETTING)
    start = excerpt(text, _MOST_SEARCHED)
    safe = without(start, {*given, *process_secrets(), *detected(start, is_error=True)}, REDACTED)
    return excerpt(safe.encode(errors="replace").decode(), _LONGEST_ERROR)


def error_text(error: BaseException, known: Iterable[str] = ()) -> str:
    """An exception as one line that is safe to store."""
    return redacted(f"{type(error).__name__}: {error}".removesuffix(": "), known)
