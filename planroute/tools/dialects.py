"""A tool's schema in one dialect, JSON Schema 2020-12, whichever it came in.

A rule that cannot be applied here is left to the tool. It stays in the schema for the planner, as `unchecked_…`.
"""

import re
import warnings
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator
from langchain_core.utils.json_schema import dereference_refs

from planroute.state.values import Schema

_ONE = {"items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else"}
_ONE |= {"unevaluatedItems", "unevaluatedProperties"}
_LISTS = {"prefixItems", "allOf", "anyOf", "oneOf"}
_TABLES = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_UNIONS = ("anyOf", "oneOf", "allOf")
_TYPES = {"null", "boolean", "integer", "number", "string", "array", "object"}
_OTHER_NAMES = {"int": "integer", "float": "number", "str": "string", "bool": "boolean", "list": "array"}
_RULES = Draft202012Validator.VALIDATORS.keys() - _ONE - _LISTS - _TABLES - {"$ref", "type", "format", "const"}
_META = Draft202012Validator(Draft202012Validator.META_SCHEMA)
_UNCHECKED = "unchecked_"


def modern(schema: Schema) -> Schema:
    """With its references inlined."""
    is_old = bool(re.search(r"draft-0\d", str(schema.get("$schema"))))
    inlined = _updated(dereference_refs(_with_sound_refs(schema, schema, is_old)))
    return {key: value for key, value in inlined.items() if key not in ("$defs", "definitions", "title")}


def with_top_fields(schema: Schema) -> Schema:
    """A schema that is a union of objects lists the fields of them all, since a call names its arguments."""
    parts = [with_top_fields(each) for key in _UNIONS for each in schema.get(key, ()) if isinstance(each, dict)]
    found: dict[str, list[Any]] = {}
    for part in parts:
        for name, rule in part.get("properties", {}).items():
            if rule not in found.setdefault(name, []):
                found[name].append(rule)
    fields = {name: rules[0] if len(rules) == 1 else {"anyOf": rules} for name, rules in found.items()}
    return {**schema, "properties": {**fields, **schema.get("properties", {})}} if fields else schema


def _with_sound_refs(node: Any, root: Schema, is_old: bool) -> Any:
    if isinstance(node, list):
        return [_with_sound_refs(each, root, is_old) for each in node]
    if not isinstance(node, dict):
        return node
    if isinstance(ref := node.get("$ref"), str):
        if not _points_inside(ref, root):
            node = {key: value for key, value in node.items() if key != "$ref"}
        elif is_old:  # Up to draft 7, the rules beside a reference do not count.
            node = {key: value for key, value in node.items() if key not in _RULES | {"type"}}
    return {key: _with_sound_refs(value, root, is_old) for key, value in node.items()}


def _points_inside(ref: str, root: Any) -> bool:
    with suppress(LookupError, TypeError, ValueError):
        for part in ref.split("/")[1:]:
            root = root[int(part) if isinstance(root, list) else part]
        return ref.startswith("#/") and isinstance(root, dict)
    return False


def _updated(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema if isinstance(schema, bool) else {}
    new = _respelt(schema)
    for key, rule in list(new.items()):
        if key in _ONE:
            new[key] = _updated(rule)
        elif key in _LISTS and isinstance(rule, list) and rule:
            new[key] = list(map(_updated, rule))
        elif key in _TABLES and isinstance(rule, dict):
            new[key] = {name: _updated(each) for name, each in rule.items()}
        elif key in _LISTS | _TABLES or (key in _RULES and not _can_apply(key, rule)):
            new[_UNCHECKED + key] = new.pop(key)
    _loosen(new)
    is_nullable = new.get("nullable") is True or new.get("x-nullable") is True
    if not is_nullable:
        return new
    notes = {key: new.pop(key) for key in ("description", "default", "title") if key in new}
    return {"anyOf": [{k: v for k, v in new.items() if not k.endswith("nullable")}, {"type": "null"}], **notes}


def _respelt(schema: Schema) -> Schema:
    """The keywords of older drafts, OpenAPI and Gemini."""
    new = {key: rule for key, rule in schema.items() if key not in ("$schema", "$id", "$dynamicRef")}
    if isinstance(new.get("items"), list):
        new["prefixItems"] = new.pop("items")
        if "additionalItems" in new:
            new["items"] = new.pop("additionalItems")
    for strict, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(new.get(strict), bool) and new.pop(strict) and bound in new:
            new[strict] = new.pop(bound)
    if isinstance(new.get("required"), bool):
        del new["required"]
    if isinstance(needs := new.pop("dependencies", None), dict):
        for name, need in needs.items():
            new.setdefault("dependentRequired" if isinstance(need, list) else "dependentSchemas", {})[name] = need
    if "type" in new:
        given = new["type"] if isinstance(new["type"], list) else [new["type"]]
        names = [_OTHER_NAMES.get(name, name) for name in (str(each).lower() for each in given)]
        if names and _TYPES.issuperset(names):
            new["type"] = names if isinstance(new["type"], list) else names[0]
        else:
            new[_UNCHECKED + "type"] = new.pop("type")
    return new


def _loosen(schema: Schema) -> None:
    """Under these keywords, a rule that is left out would refuse more values, and not fewer."""
    if not all(map(_is_pattern, schema.get("patternProperties", ()))):
        schema[_UNCHECKED + "patternProperties"] = schema.pop("patternProperties")
        schema["additionalProperties"] = True
    for key in ("not", "if", "oneOf"):
        if key in schema and f"'{_UNCHECKED}" in repr(schema[key]):
            schema["anyOf" if key == "oneOf" and "anyOf" not in schema else _UNCHECKED + key] = schema.pop(key)


def _can_apply(key: str, rule: Any) -> bool:
    if key in ("required", "enum"):  # The commonest, and the check below is slow.
        return isinstance(rule, list)
    return _META.is_valid({key: rule}) and (key != "pattern" or _is_pattern(rule))


def _is_pattern(pattern: str) -> bool:
    """Whether Python reads it as its author does. It has no `\\p{L}`, and takes `[[:alpha:]]` for something else."""
    with suppress(re.error, OverflowError), warnings.catch_warnings(action="ignore"):
        return not re.search(r"\[:\^?\w+:\]|&&", pattern) and bool(re.compile(pattern))
    return False
