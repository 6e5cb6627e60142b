"""The grammar of a Python literal that fits a JSON Schema."""

import json
from collections.abc import Sequence
from typing import Any

from planroute.plans.grammar.lark import Rules, chain, code, either, fill, maybe, several
from planroute.tools.schemas import branches, types_of

LEXEMES = r"""
TEXT: /"([^"\\\x00-\x1f]|\\["n]){0,600}"/
WORDS: /([^"\\\x00-\x1f{}]|\\["n]){1,600}/
INTEGER: /-?(0|[1-9][0-9]{0,17})/
NUMBER: /-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,8})?/
KEY: /"[A-Za-z_][A-Za-z0-9_]{0,40}"/
scalar: TEXT | NUMBER | "True" | "False" | "None"
flat: scalar | "[" (scalar ("," " " scalar)*)? "]"
mapping: "{" (TEXT ":" " " flat ("," " " TEXT ":" " " flat)*)? "}"
"""
MOST_ITEMS = 16
_PLAIN = {"string": "TEXT", "integer": "INTEGER", "number": "NUMBER", "boolean": '("True" | "False")', "null": '"None"'}
_FORMATS = {"date": r'/"[0-9]{4}-[0-9]{2}-[0-9]{2}"/'}


def spelled(value: Any) -> str:
    """As Python writes it, but with double quotes."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def literal(schema: Any, rules: Rules) -> str | None:
    """Bounds and patterns are left to the gate: forced to fit, a wrong value would no longer look wrong."""
    return rules.add(either(_branch(branch, rules) for branch in branches(schema)))


def listed(required: Sequence[str | None], optional: Sequence[str | None], rules: Rules) -> str | None:
    """All of the required parts and any of the optional ones, in order, with commas between."""
    first, rest = None, " "
    for part in filter(None, reversed(optional)):
        first = either([chain(part, rest), first]) if required else rules.add(either([chain(part, rest), first]))
        rest = rules.add(f"{maybe(code(', '), part)} {rest}") or " "
    if not required:
        return maybe(first)
    return chain(required[0], *(fill(", …", part) for part in required[1:]), rest)


def _branch(schema: dict[str, Any], rules: Rules) -> str | None:
    if "const" in schema or isinstance(schema.get("enum"), list):
        return either(code(spelled(value)) for value in schema.get("enum") or [schema.get("const")])
    if (kinds := types_of(schema)) is None:
        return "(flat | mapping)"
    return either(_of_type(kind, schema, rules) for kind in sorted(kinds))


def _of_type(kind: str, schema: dict[str, Any], rules: Rules) -> str | None:
    if kind == "array":
        return fill("[…]", maybe(several(literal(schema.get("items"), rules), code(", "), MOST_ITEMS)))
    if kind == "object" and (fields := schema.get("properties")):
        needed = schema.get("required", ())
        pairs = {name: chain(code(f"{spelled(name)}: "), literal(rule, rules)) for name, rule in fields.items()}
        required, optional = ([pairs[n] for n in pairs if (n in needed) is wanted] for wanted in (True, False))
        return fill("{…}", listed(required, optional, rules))
    if kind == "string" and schema.get("format") in _FORMATS:
        return _FORMATS[schema["format"]]
    return _PLAIN.get(kind, "mapping")
