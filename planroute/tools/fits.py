"""A quick yes for the plain schemas of most tools. `jsonschema` takes twenty times as long to say it."""

from collections.abc import Callable
from typing import Any

from planroute.state.tags import kind_of

TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_PLAIN = {"type", "properties", "required", "additionalProperties", "items", "anyOf", "enum"}
_PLAIN |= {"title", "description", "default", "format"}  # These rule nothing out.


def surely_fits(value: Any, schema: Any, excused: Callable[[Any], bool] | None = None) -> bool:
    """False means only that `jsonschema` has to decide. A text that is `excused` fits any type."""
    if not isinstance(schema, dict) or not schema.keys() <= _PLAIN:
        return schema is True
    kind = TYPE_NAMES.get(type(value))
    if kind == "object" and kind_of(value):
        return not schema
    if kind == "string" and excused and excused(value):
        return True
    if kind is None or schema.get("type", kind) not in (kind, "number" if kind == "integer" else kind):
        return False
    if "enum" in schema and not (kind == "string" and value in schema["enum"]):
        return False
    if "anyOf" in schema and not any(surely_fits(value, option) for option in schema["anyOf"]):
        return False
    if kind == "object":
        listed, others = schema.get("properties", {}), schema.get("additionalProperties", True)
        return all(name in value for name in schema.get("required", ())) and all(
            surely_fits(child, listed.get(name, others), excused) for name, child in value.items()
        )
    return (
        kind != "array" or "items" not in schema or all(surely_fits(item, schema["items"], excused) for item in value)
    )
