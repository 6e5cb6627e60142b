"""Questions about JSON Schemas: what is at a path, which types fit, where a value departs."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable

from planroute.state.storing import stored
from planroute.state.tags import has_tags, kind_of, plain
from planroute.state.values import Path, Schema, excerpt, is_index, parsed
from planroute.tools.fits import TYPE_NAMES, surely_fits
from planroute.tools.forms import Unkept, Validator, for_checking, in_form, json_type

_KEYWORDS = {
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
    "string": {"pattern", "minLength", "maxLength"},
    "array": {"items", "minItems", "maxItems", "contains"},
    "object": {"properties", "required"},
}
# An empty registry: a `$ref` is never fetched.
_NO_FETCHING: Registry[Any] = Registry()
_MOST_MISMATCHES = 10
_JSON_START = re.compile(r"\s*(?:[-\d\[{]|true|false|null)")


@dataclass(frozen=True)
class Mismatch:
    field: str
    expected: str
    actual: str

    def __str__(self) -> str:
        return f"{self.field or 'the value'}: expected {self.expected}, got {self.actual}"


def mismatch(field: str, expected: str, actual: Any) -> Mismatch:
    return Mismatch(field, expected, excerpt(json.dumps(plain(stored(actual, has_tags=True)), ensure_ascii=False)))


def type_name(value: Any) -> str:
    return json_type(kind) if (kind := kind_of(value)) else TYPE_NAMES[type(value)]


def branches(schema: Any) -> list[Schema]:
    """The alternatives of a union, or the schema alone."""
    if not isinstance(schema, dict):
        return [{}]
    options = schema.get("anyOf") or schema.get("oneOf")
    if isinstance(options, list) and "properties" not in schema:
        return [branch for option in options for branch in branches(option)]
    return [schema]


def types_of(schema: Any) -> set[str] | None:
    """The JSON types that a schema allows, or None if it does not say."""
    found: set[str] = set()
    for branch in branches(schema):
        if "type" in branch:
            found.update(branch["type"] if isinstance(branch["type"], list) else [branch["type"]])
        elif isinstance(branch.get("enum"), list):
            found.update(map(type_name, branch["enum"]))
        else:
            return None
    return found


def can_fit(source: Any, target: Any) -> bool:
    """Whether some value of one schema's types fits the other's. Null alone does not count."""
    gives, takes = types_of(source), types_of(target)
    if gives is None or takes is None:
        return True
    if takes & {"number", "integer"}:
        takes.update(("number", "integer"))  # 5.0 is an integer.
    if takes & {"object", "array"} or (
        "number" in takes and any(b.get("format") == "decimal" for b in branches(source))
    ):
        takes.add("string")  # It may hold JSON.
    return bool((gives - {"null"} or gives) & takes)


def schema_at(schema: Any, path: Path) -> Schema | None:
    """The schema of the value at a path: empty if unknown, None if there can be no such value."""
    for part in path:
        if isinstance(schema, dict) and part in schema.get("properties", ()):
            schema = schema["properties"][part]
            continue
        found = [child for branch in branches(schema) if (child := _child(branch, part)) is not None]
        if not found:
            return None
        schema = found[0] if len(found) == 1 else {"anyOf": found}
    return schema if isinstance(schema, dict) else {}


def _child(schema: Schema, part: str) -> Any:
    if part in schema.get("properties", ()):
        return schema["properties"][part]
    kinds = types_of(schema)
    if kinds is None or "string" in kinds:
        return {}
    if "array" in kinds and is_index(part):
        return {} if "prefixItems" in schema else schema.get("items", {})
    if "object" in kinds and (other := schema.get("additionalProperties", True)) is not False:
        return {} if other is True else other
    return None


def closed(schema: Any) -> Any:
    """The schema with no fields allowed but those it lists. Pydantic would drop others in silence."""
    if not isinstance(schema, dict):
        return schema
    schema = dict(schema)
    if schema.get("properties"):
        schema["properties"] = {name: closed(child) for name, child in schema["properties"].items()}
        if not schema.keys() & {"allOf", "anyOf", "oneOf", "patternProperties"} and not may_have_other_fields(schema):
            schema.setdefault("additionalProperties", False)
    for keyword in schema.keys() & {"items", "additionalProperties"}:
        schema[keyword] = closed(schema[keyword])
    if "properties" not in schema:
        for keyword in schema.keys() & {"anyOf", "oneOf"}:
            schema[keyword] = [closed(option) for option in schema[keyword]]
    return schema


def may_have_other_fields(schema: Schema) -> bool:
    """Whether its rules speak of fields that it does not list."""
    is_conditional = bool(schema.keys() & {"if", "dependentSchemas", "unevaluatedProperties", "propertyNames"})
    return is_conditional or any(name not in schema.get("properties", ()) for name in schema.get("required", ()))


def with_implied_types(schema: Any) -> Any:
    """JSON Schema lets null and "N/A" pass `{"minimum": 100}` or `{"required": ["id"]}`. A plan means otherwise."""
    if not isinstance(schema, dict):
        return schema
    implied = [kind for kind, keywords in _KEYWORDS.items() if schema.keys() & keywords]
    typed = {"type": implied, **schema} if implied else dict(schema)
    if isinstance(typed.get("properties"), dict):
        typed["properties"] = {name: with_implied_types(rule) for name, rule in typed["properties"].items()}
    if "items" in typed:
        typed["items"] = with_implied_types(typed["items"])
    return typed


def fitted_to(value: Any, schema: Any) -> Any:
    """The value with each tag in the form that the schema asks for there. Where it asks for none, the tag stays."""
    if kind_of(value):
        value = in_form(value, types_of(schema), {each.get("format") for each in branches(schema)})
    if kind_of(value) or not has_tags(value):
        return value
    if isinstance(value, dict):
        return {key: fitted_to(child, schema_at(schema, (key,))) for key, child in value.items()}
    return [fitted_to(child, schema_at(schema, ("0",))) for child in value]


def retyped(value: Any, schema: Any) -> Any:
    """Decode the JSON in strings that stand where the schema allows no string, and fit what is tagged."""
    if kind_of(value) and kind_of(value := fitted_to(value, schema)):
        return value
    if not schema:
        return fitted_to(value, schema)
    if isinstance(value, str) and (kinds := types_of(schema)) and "string" not in kinds:
        inner = parsed(value)
        value = inner if not isinstance(inner, str) and can_fit({"type": type_name(inner)}, schema) else value
    if isinstance(value, dict) and not kind_of(value):
        return {
            key: retyped(child, schema_at(schema, (key,))) if _may_hold_json(child) else child
            for key, child in value.items()
        }
    if isinstance(value, list):
        items = schema_at(schema, ("0",))
        return [retyped(child, items) for child in value]
    return value


def _may_hold_json(value: Any) -> bool:
    return bool(_JSON_START.match(value)) if isinstance(value, str) else isinstance(value, (dict, list))


def mismatches(value: Any, schema: Schema, excused: Callable[[Any], bool] | None = None) -> list[Mismatch]:
    """Where a value departs from a schema. Parts that are `excused` are taken to fit."""
    found: dict[Mismatch, None] = {}
    try:
        if surely_fits(value, schema, excused):
            return []
        for error in Validator(schema, registry=_NO_FETCHING).iter_errors(for_checking(fitted_to(value, schema))):
            found.update(dict.fromkeys(_described(error, excused)))
            if len(found) >= _MOST_MISMATCHES:
                break
    except (Unresolvable, RecursionError, TypeError, ArithmeticError, re.error) as error:
        return [Mismatch("", "a schema that can be applied", excerpt(repr(error)))]
    return list(found)


def _described(error: ValidationError, excused: Callable[[Any], bool] | None) -> Iterator[Mismatch]:
    path = [str(part) for part in error.absolute_path]
    schema, value = error.schema if isinstance(error.schema, dict) else {}, error.instance
    if isinstance(value, Unkept):  # It fails a step only when it is used.
        return
    if error.validator == "required" and isinstance(value, dict):
        for name in schema["required"]:
            if name not in value:
                expected = type_text(schema.get("properties", {}).get(name))
                yield Mismatch(".".join([*path, name]), expected, "nothing")
    elif error.validator == "additionalProperties" and isinstance(value, dict):
        known = schema.get("properties", {})
        for name in (name for name in value if name not in known):
            expected = f"no such field (the fields are: {', '.join(known) or 'none'})"
            yield mismatch(".".join([*path, name]), expected, value[name])
    elif error.context:
        # Of a union, report the branch of the value's own type.
        own = [inner for inner in error.context if inner.path or inner.validator != "type"]
        if own and len({inner.schema_path[0] for inner in own}) == 1:
            for inner in own:
                yield from _described(inner, excused)
        elif not (excused and excused(value)):
            yield mismatch(".".join(path), type_text(schema), value)
    elif not (excused and excused(value)) or (error.validator == "type" and not isinstance(value, str)):
        yield mismatch(".".join(path), type_text(schema), value)


def schema_fault(schema: Schema, excused: Callable[[Any], object]) -> str | None:
    """Why a schema from a plan cannot be used, if it cannot."""
    if remote := next(_remote_refs(schema), None):
        return f"$ref may only point inside the schema, not to {excerpt(remote)}"
    checker = Draft202012Validator(Draft202012Validator.META_SCHEMA, format_checker=Draft202012Validator.FORMAT_CHECKER)
    errors: Iterator[ValidationError | SchemaError] = checker.iter_errors(schema)
    for error in errors:
        if not excused(error.instance) or error.path[-1] in ("type", "properties"):
            return f"not a JSON Schema at {error.json_path}: {excerpt(error.message)}"
    return None


def _remote_refs(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        for keyword in node.keys() & {"$ref", "$dynamicRef"}:
            if isinstance(node[keyword], str) and not node[keyword].startswith("#"):
                yield node[keyword]
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _remote_refs(child)


_SHAPE = {"type", "properties", "required", "items", "enum", "const", "anyOf", "oneOf"}
_NOISE = {"title", "description", "default", "additionalProperties", "$schema", "$defs"}


def type_text(schema: Any) -> str:
    """A schema in few tokens: `{id: integer, tags?: list[string]}`."""
    if not isinstance(schema, dict):
        return "any"
    if (options := branches(schema)) != [schema]:
        return " | ".join(map(type_text, options))
    kinds = types_of(schema) or set()
    # What a program gets for such a result.
    if schema.get("format") == "decimal" and len(schema) == 2:
        return "Decimal"
    if schema.get("format") == "set":
        return f"set[{type_text(schema.get('items'))}]"
    if "const" in schema or "enum" in schema:
        values = [schema["const"]] if "const" in schema else schema["enum"]
        text = " | ".join(json.dumps(value, ensure_ascii=False) for value in values)
    elif schema.get("properties"):
        text = f"{{{fields_text(schema)}}}"
    elif kinds == {"array"}:
        text = f"list[{type_text(schema.get('items'))}]"
    elif isinstance(schema.get("additionalProperties"), dict):
        text = f"map[string, {type_text(schema['additionalProperties'])}]"
    else:
        text = " | ".join(sorted(kinds)) or "any"
    rules = [f"{key} {excerpt(rule)}" for key, rule in schema.items() if key not in _SHAPE | _NOISE]
    return f"{text} ({', '.join(rules)})" if rules else text


def fields_text(schema: Schema) -> str:
    parts = []
    for name, child in schema.get("properties", {}).items():
        notes = child if isinstance(child, dict) else {}
        text = f"{name}{'' if name in schema.get('required', ()) else '?'}: {type_text(child)}"
        if notes.get("default") is not None:
            text += f" = {json.dumps(notes['default'], ensure_ascii=False)}"
        if notes.get("description"):
            text += f" /* {' '.join(str(notes['description']).split())} */"
        parts.append(text)
    return ", ".join(parts)
