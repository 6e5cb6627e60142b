"""JSON values: the only kind that plans, results and the ledger hold."""

import json
from collections.abc import Callable, Collection
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import pydantic_core

from planroute.state.printouts import from_printout
from planroute.state.storing import stored
from planroute.state.tags import LISTS, MARK, kind_of, plain, restored

Schema = dict[str, Any]
Path = tuple[str, ...]
"""The keys and indices that lead into a value."""

# How JSON is spaced under a grammar. With free whitespace, a small model can pad a value until its tokens run out.
LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


def object_schema(title: str = "", /, optional: Collection[str] = (), **properties: Any) -> Schema:
    """An object with just these fields. A schema needs a title to be sent to a model."""
    return {
        **({"title": title, "description": f"Your {title}."} if title else {}),
        "type": "object",
        "properties": properties,
        "required": [name for name in properties if name not in optional],
        "additionalProperties": False,
    }


def to_json(value: object, max_bytes: int | None = None) -> Any:
    """A plain copy for a reader, which any checkpointer can store. Raises ValueError if it is too large or deep."""
    return plain(stored(value, max_bytes))


def is_index(part: str) -> bool:
    return part.removeprefix("-").isdecimal() and len(part) < 10


def decoded(value: Any) -> Any:
    """Open an object or a list that arrived in a string, as JSON or as Python prints it. Anything else stays."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        return _READER.get()(value)
    return value


def container(value: Any) -> Any:
    """What a path or a loop goes into: also JSON in a string, and the members of a set."""
    value = decoded(value)
    kind = kind_of(value)
    return value["of"] if kind in LISTS else dict(value["of"]) if kind == "dict" and _has_text_keys(value) else value


def _has_text_keys(tagged: dict[str, Any]) -> bool:
    return all(isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str) for pair in tagged["of"])


def parsed(text: str) -> Any:
    """The JSON value that a text spells, or else the text."""
    try:
        return stored(pydantic_core.from_json(text, allow_inf_nan=text.lstrip()[:1] in ("{", "[")))
    except ValueError:
        return text


def _container_in(text: str) -> Any:
    return from_printout(text) if (value := parsed(text)) is text else value


_READER: ContextVar[Callable[[str], Any]] = ContextVar("reader", default=_container_in)


def decode_once_for(memo: dict[Any, Any]) -> None:
    """Each item of a loop may refer into the same long text. No two runs share a value, as a caller may change it."""
    _READER.set(memo.get(_READER) or memo.setdefault(_READER, lru_cache(maxsize=4)(_container_in)))


def as_text(value: Any) -> str:
    if kind_of(value) == "str":
        return str(restored(value)).encode(errors="backslashreplace").decode()
    value = plain(value) if kind_of(value) else value
    return value if isinstance(value, str) else as_json(value)


def as_json(value: Any) -> str:
    text = _READABLE.encode(value)
    return _READABLE.encode(plain(value)) if MARK in text else text


def canonical(value: Any) -> str:
    """A text that is equal for equal values, 5 and 5.0 included."""
    return _SORTED.encode(_PLAIN_NUMBERS.decode(json.dumps(value)))


def is_same(one: Any, other: Any) -> bool:
    """Equal in every way that a program can see. `==` takes 1 for 1.0 and for True, and ignores the order of keys."""
    return bool(one == other) and repr(one) == repr(other)


def excerpt(value: Any, limit: int = 200) -> str:
    text = as_text(value)
    return text if len(text) <= limit else f"{text[:limit]}… [cut: {len(text) - limit:,} more characters]"


def shape_of(value: Any, depth: int = 3) -> str:
    """What a value is like, in few characters: `[{id, total} x 12]`."""
    if isinstance(value, list):
        return f"[{shape_of(value[0], depth - 1)} x {len(value)}]" if value and depth else f"a list of {len(value)}"
    if isinstance(value, dict):
        return f"{{{excerpt(', '.join(value), 200)}}}"
    return excerpt(_READABLE.encode(value), 60)


def call_text(tool: str, args: dict[str, Any], limit: int = 200) -> str:
    """A call as people read it: `refund(order_id=7)`."""
    shown = (f"{name}={excerpt(as_json(arg), limit)}" for name, arg in args.items())
    return f"{tool}({', '.join(shown)})"


def _plain_number(digits: str) -> int | float:
    number = float(digits)
    return int(number) if number.is_integer() else number


# `json.loads` and `json.dumps` build one of these at every call that has an option.
_PLAIN_NUMBERS = json.JSONDecoder(parse_float=_plain_number)
_READABLE = json.JSONEncoder(ensure_ascii=False)
_SORTED = json.JSONEncoder(sort_keys=True)
