"""A program's variables as JSON. What JSON lacks is tagged, so that a later program gets the same value back."""

import math
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from planroute.state.events import Variable
from planroute.state.values import to_json

_TAG = "$type"
_READERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "int": lambda digits: int(digits, 16),
    "float": float,
    "Decimal": Decimal,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda parts: timedelta(*parts),
}


def variable_of(value: Any, max_bytes: int) -> Variable:
    """Empty if the value cannot be kept."""
    try:
        tagged = to_json(_tagged(value), max_bytes)
    except (ValueError, RecursionError):
        return Variable()
    return Variable(value=tagged) if tagged == value else Variable(tagged=tagged)


def value_of(variable: Variable) -> Any:
    return variable["value"] if "value" in variable else _untagged(variable["tagged"])


def json_of(variable: Variable) -> Any:
    """The value as callers and models see it: a date is its text, and a set a list."""
    return variable["value"] if "value" in variable else to_json(value_of(variable))


def _tagged(value: Any) -> Any:
    match value:
        case str() | bool() | None:
            return value
        case int():
            return value if -(2**63) <= value < 2**64 else {_TAG: "int", "of": hex(value)}
        case float():
            return value if math.isfinite(value) else {_TAG: "float", "of": str(value)}
        case list():
            return list(map(_tagged, value))
        case dict() if _TAG not in value and all(isinstance(key, str) for key in value):
            return {key: _tagged(child) for key, child in value.items()}
        case dict():
            return {_TAG: "dict", "of": [[_tagged(key), _tagged(child)] for key, child in value.items()]}
        case tuple():
            return {_TAG: "tuple", "of": list(map(_tagged, value))}
        case set() | frozenset():
            # Sorted, as this process's order of a set is not the next one's.
            return {_TAG: type(value).__name__, "of": sorted(map(_tagged, value), key=repr)}
        case timedelta():
            return {_TAG: "timedelta", "of": [value.days, value.seconds, value.microseconds]}
        case date() | time() | Decimal():
            return {_TAG: type(value).__name__, "of": str(value)}
    raise ValueError(f"a {type(value).__name__} is not data")


def _untagged(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_untagged, value))
    if not isinstance(value, dict):
        return value
    if _TAG in value:
        return _READERS[value[_TAG]](_untagged(value["of"]))
    return {key: _untagged(child) for key, child in value.items()}
