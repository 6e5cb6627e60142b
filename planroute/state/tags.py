"""What JSON or a checkpoint lacks is stored under a tag, such as `{"$type": "Decimal", "of": "1.10"}`.

Results, arguments and variables go through the ledger in this form. Tools and programs get the real values back.
"""

from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import pydantic_core

TAG = "$type"
MARK = f'"{TAG}"'
"""JSON text without this holds no tag."""

_READERS: dict[str, Callable[[Any], Any]] = {
    "int": lambda digits: int(digits, 16),
    "float": float,
    "Decimal": Decimal,
    "bytes": b64decode,
    "str": lambda escaped: escaped.encode().decode("unicode_escape"),
    "set": set,
    "frozenset": frozenset,
    "tuple": tuple,
    "dict": dict,
    "blocks": list,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda parts: timedelta(*parts),
}
UNKEPT = "unkept"
"""The kind of a value that is not data. The tag says only what it was."""
LISTS = ("set", "frozenset", "tuple", "blocks")
_FLOATS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
# A tag may come from a caller or a model, and so be malformed.
_UNREADABLE = (ValueError, TypeError, AttributeError, ArithmeticError)


def tag(kind: str, of: Any) -> dict[str, Any]:
    return {TAG: kind, "of": of}


def kind_of(value: Any) -> str | None:
    """The kind of a tag, or None for any other value."""
    if not isinstance(value, dict) or len(value) != 2 or "of" not in value:
        return None
    kind = value.get(TAG)
    if not isinstance(kind, str) or (kind not in _READERS and kind != UNKEPT):
        return None
    return kind if isinstance(value["of"], list if kind in (*LISTS, "dict", "timedelta") else str) else None


def has_tags(value: Any) -> bool:
    """Quick, and may say yes where there is none."""
    if not isinstance(value, dict | list):
        return False
    try:
        return MARK.encode() in pydantic_core.to_json(value)
    except ValueError:
        return True


def replace_tags(value: Any, replace: Callable[[str, Any], Any]) -> Any:
    """The value with `replace(kind, of)` in the place of each tag, the inner ones first."""

    def walk(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(walk, part))
        if not isinstance(part, dict):
            return part
        if kind := kind_of(part):
            return replace(kind, walk(part["of"]))
        return {key: walk(child) for key, child in part.items()}

    return walk(value) if has_tags(value) else value


def read_tag(kind: str, of: Any) -> Any:
    if kind != UNKEPT:
        with suppress(*_UNREADABLE):
            return _READERS[kind](of)
    return tag(kind, of)


def restored(value: Any) -> Any:
    """The real value. What could not be kept stays a tag."""
    return replace_tags(value, read_tag)


def plain(value: Any) -> Any:
    """The value as callers see it: a Decimal is its text, and a set a list. What has no such form stays a tag."""
    return replace_tags(value, _plain)


def _plain(kind: str, of: Any) -> Any:
    with suppress(*_UNREADABLE):
        if kind in LISTS:
            return of
        if kind == "int":
            return str(Decimal(int(of, 16)))  # `str` refuses an integer of over 4,300 digits.
        if kind == "float":
            return _FLOATS.get(of, of)
        if kind == "dict":
            pairs = {key_text(key): child for key, child in of}
            return pairs if len(pairs) == len(of) else of
        if kind not in ("str", UNKEPT):
            return pydantic_core.to_jsonable_python(_READERS[kind](of))
    return tag(kind, of)


def key_text(key: Any) -> str:
    """A key as JSON spells it. It is given in its plain form."""
    if isinstance(key, list):
        return ",".join(map(key_text, key))
    if isinstance(key, dict):
        return str(key.get("of"))
    return str(key).lower() if isinstance(key, bool) else str(key)


def unkept_in(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Where a value has parts that could not be kept, and what they were."""
    if kind := kind_of(value):
        yield from [(path, value["of"])] if kind == UNKEPT else unkept_in(value["of"], path)
    elif has_tags(value):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from unkept_in(child, (*path, str(key)))


def unkept_text(what: str) -> str:
    return f"a {what}, which is not data and was not kept"
