"""Tagged values against JSON Schema: the form that a parameter asks for, and the form that a check sees."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators

from planroute.state.tags import LISTS, TAG, UNKEPT, plain, read_tag, replace_tags, restored, tag
from planroute.state.values import as_text, parsed

_TYPES = {"int": "integer", "float": "number", "dict": "object", UNKEPT: "object", **dict.fromkeys(LISTS, "array")}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")


class Unkept(dict[str, Any]):
    """In a check, a part that could not be kept."""


def json_type(kind: str) -> str:
    return _TYPES.get(kind, "string")


def in_form(tagged: dict[str, Any], types: Collection[str] | None, formats: Collection[Any]) -> Any:
    """A tag in plain JSON, if a schema with these types and formats asks for that and nothing is lost by it."""
    kind, of = tagged[TAG], tagged["of"]
    if kind == "blocks":
        is_text = types and "string" in types and "array" not in types
        return "\n".join(map(as_text, of)) if is_text else of
    if not types:
        return tagged
    if kind in LISTS:
        return of
    if kind == "Decimal" and "string" not in types:
        return _number(of)
    if kind == "Decimal" or (kind == "bytes" and "binary" not in formats):
        return plain(tagged)
    return tagged


def _number(decimal: str) -> Any:
    with suppress(ValueError):
        if not math.isfinite(number := float(decimal)):
            return tag("float", str(number))
        # A whole number must not pass through a float, which would round it.
        if (exact := Fraction(decimal)).denominator == 1 and abs(exact) > 2**53:
            return parsed(str(exact))
    return parsed(decimal)


def for_checking(value: Any) -> Any:
    """The value in the types that `jsonschema` knows."""

    def seen(kind: str, of: Any) -> Any:
        if kind == UNKEPT:
            return Unkept(tag(kind, of))
        if kind in ("int", "float", "str"):
            return read_tag(kind, of)
        if kind == "bytes" and isinstance(raw := restored(tag(kind, of)), bytes):
            return raw.decode("latin-1")
        return plain(tag(kind, of))

    return replace_tags(value, seen)


def _multiple_of(validator: Any, step: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    """In decimals: in binary, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number"):
        is_finite = isinstance(value, int) or math.isfinite(value)
        if not is_finite or Fraction(value if isinstance(value, int) else str(value)) % Fraction(str(step)):
            yield ValidationError(f"not a multiple of {step}")


def _bound(keyword: str) -> Callable[..., Iterator[ValidationError]]:
    """`jsonschema` lets NaN pass any bound."""

    def check(validator: Any, bound: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, float) and math.isnan(value):
            yield ValidationError("NaN is within no bounds")
        yield from Draft202012Validator.VALIDATORS[keyword](validator, bound, value, schema)

    return check


Validator: Any = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {"multipleOf": _multiple_of, **{keyword: _bound(keyword) for keyword in _BOUNDS}}
)
