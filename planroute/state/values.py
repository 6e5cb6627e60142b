"""JSON values: the only kind that plans, results and the ledger hold."""

import json
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import pydantic_core

Schema = dict[str, Any]
Path = tuple[str, ...]
"""The keys and indices that lead into a value."""

MAX_NESTING = 64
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
    """Copy a value as JSON that any checkpointer can store. Raises ValueError if there is none."""
    raw = pydantic_core.to_json(value, fallback=_as_data, inf_nan_mode="strings")
    if max_bytes is not None and len(raw) > max_bytes:
        raise ValueError(f"it has {len(raw):,} bytes, and the limit is {max_bytes:,}")
    copy = _STORABLE.decode(raw.decode())
    if raw.count(b"[") + raw.count(b"{") > MAX_NESTING and _too_deep(copy):
        raise ValueError(f"it is nested more than {MAX_NESTING} levels deep")
    return copy


def is_index(part: str) -> bool:
    return part.removeprefix("-").isdecimal() and len(part) < 10


def decoded(value: Any) -> Any:
    """Open an object or a list that arrived as JSON in a string. Anything else stays as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        return _parsed_once(value)
    return value


def parsed(text: str) -> Any:
    """The JSON value that a text spells, or else the text."""
    try:
        return to_json(pydantic_core.from_json(text, allow_inf_nan=False))
    except ValueError:
        return text


# Each item of a loop may refer into the same long text.
_parsed_once = lru_cache(maxsize=4)(parsed)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else _READABLE.encode(value)


def canonical(value: Any) -> str:
    """A text that is equal for equal values, 5 and 5.0 included."""
    return _SORTED.encode(_PLAIN_NUMBERS.decode(json.dumps(value)))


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
    shown = (f"{name}={excerpt(_READABLE.encode(arg), limit)}" for name, arg in args.items())
    return f"{tool}({', '.join(shown)})"


def _as_data(value: Any) -> Any:
    # numpy's arrays and numbers, without importing it.
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _storable_int(digits: str) -> int | str:
    # Checkpoints are msgpack, whose integers end at 64 bits.
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else digits


def _plain_number(digits: str) -> int | float:
    number = float(digits)
    return int(number) if number.is_integer() else number


# `json.loads` and `json.dumps` build one of these at every call that has an option.
_STORABLE = json.JSONDecoder(parse_int=_storable_int)
_PLAIN_NUMBERS = json.JSONDecoder(parse_float=_plain_number)
_READABLE = json.JSONEncoder(ensure_ascii=False)
_SORTED = json.JSONEncoder(sort_keys=True)


def _too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
