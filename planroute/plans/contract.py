"""What a step's result must be: its `expect`, its declared defaults, and what later steps take from it."""

import copy
from collections.abc import Iterable
from typing import Any

from planroute.plans.references import Lookup, Unresolved, dig, field_path, resolve, whole
from planroute.plans.uses import Use
from planroute.state.tags import kind_of, unkept_in, unkept_text
from planroute.state.values import Path, Schema, container, is_index
from planroute.tools.schemas import (
    Mismatch,
    can_fit,
    fitted_to,
    mismatch,
    mismatches,
    retyped,
    schema_at,
    type_name,
    type_text,
    types_of,
)


def with_defaults(value: Any, defaults: dict[str, Any], expect: Schema) -> tuple[Any, list[Mismatch]]:
    """The value with each missing or ill-typed field replaced by its default, and what was found there."""
    replaced = []
    for field, default in defaults.items():
        path = field_path(field)
        try:
            found = dig(value, path)
        except Unresolved:
            fault = Mismatch(field, type_name(default), "nothing")
        else:
            if found == default or _fits_like(found, default, schema_at(expect, path)):
                continue
            fault = mismatch(field, type_name(default), found)
        try:
            value = _put(value, path, default)
        except Unresolved:
            continue
        replaced.append(fault)
    return value, replaced


def _fits_like(found: Any, default: Any, schema: Schema | None) -> bool:
    if found is None:
        return False
    if schema:
        return not mismatches(found, schema)
    kinds = {type_name(found), type_name(default)}
    return default is None or len(kinds) == 1 or kinds == {"integer", "number"}


def _put(value: Any, path: Path, new: Any) -> Any:
    if not path:
        return new
    value, part = container(value), path[0]
    if isinstance(value, list) and is_index(part) and -len(value) <= int(part) < len(value):
        changed = list(value)
        changed[int(part)] = _put(value[int(part)], path[1:], new)
        return changed
    if isinstance(value, dict | None):
        return {**(value or {}), part: _put((value or {}).get(part), path[1:], new)}
    raise Unresolved(part, value)


def broken_expectations(value: Any, expect: Schema) -> list[Mismatch]:
    if not expect:
        return []
    # A Decimal arrives as a string, and so does JSON from some tools. Most results fit as they are.
    return mismatches(value, expect) and mismatches(retyped(value, expect), expect)


def missing_for(value: Any, later: Iterable[Use]) -> list[Mismatch]:
    """What later steps need of a result and would not get. The step that gave it fails, and not they."""
    found = []
    for use in later:
        try:
            part = dig(value, use.reference.path)
        except Unresolved as error:
            found.append(_unmet(use, error.actual))
            continue
        if lost := next(unkept_in(part), None) if use.where != "for_each" else None:
            found.append(
                Mismatch(".".join((*use.reference.path, *lost[0])), f"data for {use.reference}", unkept_text(lost[1]))
            )
            continue
        if part is None:
            fits = "null" in (types_of(use.wants) or ())
        else:
            fits = can_fit({"type": type_name(retyped(part, use.wants))}, use.wants)
        if not fits:
            found.append(_unmet(use, part))
    return list(dict.fromkeys(found))


def _unmet(use: Use, actual: Any) -> Mismatch:
    expected = type_text(use.wants) if use.wants else "a value"
    return mismatch(".".join(use.reference.path), f"{expected} for {use.reference}", actual)


def arguments(declared: Any, schema: Schema | None, lookup: Lookup) -> Any:
    """A step's arguments with their references resolved."""
    if kind_of(declared):
        return fitted_to(declared, schema)
    if isinstance(declared, dict):
        return {key: arguments(child, schema_at(schema, (key,)), lookup) for key, child in declared.items()}
    if isinstance(declared, list):
        return [arguments(child, schema_at(schema, ("0",)), lookup) for child in declared]
    return retyped(resolve(declared, lookup), schema) if whole(declared) else resolve(declared, lookup)


def wanted_shape(later: Iterable[Use]) -> Schema:
    """The schema that later steps imply for a goal's result."""
    shape: Schema = {}
    for use in later:
        node = shape
        for part in use.reference.path:
            if is_index(part):
                node["type"] = "array"
                node = node.setdefault("items", {})
            else:
                node.update(type="object", required=list(dict.fromkeys([*node.get("required", ()), part])))
                node = node.setdefault("properties", {}).setdefault(part, {})
        if not node:
            node.update({"type": "boolean"} if use.where == "when" else copy.deepcopy(use.wants or {}))
    return shape
