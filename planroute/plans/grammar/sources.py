"""Where an argument's value can come from: a field of some tool's result, or the text that the model was shown."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from planroute.plans.grammar.ids import Word, is_id, noun_of, possible_ids
from planroute.state.values import Path, Schema
from planroute.tools.schemas import branches, can_fit, types_of
from planroute.tools.tool import Tool, Toolbox

ITEM = "0"
"""Stands in a path for any item of a list."""

_RETURNS = re.compile(r"\b(?:returns?|gives?|fields|keys)\b(.*)", re.IGNORECASE | re.DOTALL)
_JSON = re.compile(r"\bJSON\b( list| array)?")
_BRACED = re.compile(r"\{(.+?)\}", re.DOTALL)
_NO_FIELDS = {"a", "an", "and", "as", "dict", "each", "its", "list", "of", "or", "s", "the", "their", "with"}
_DEEPEST_PATH = 3
_MOST_IDS = 2000
# A reference cannot spell these in a field's name.
_NO_PATH = re.compile(r"[.{}]|^\s|\s$|^$")
_LOOKS_AROUND = re.compile(r"\(\?<?[=!]|\\[bB1-9]")


@dataclass(frozen=True, eq=False)
class Field:
    """A part of a tool's result."""

    tool: Tool
    path: Path
    schema: Schema

    @property
    def name(self) -> str:
        return next((part for part in reversed(self.path) if part != ITEM), "")

    @property
    def is_value(self) -> bool:
        return not (types_of(self.schema) or set()) & {"object", "array"}


class Sources:
    def __init__(self, tools: Toolbox, shown: str = "") -> None:
        """`shown` is the task and the results so far."""
        self.tools, self.shown = tools, shown
        # A grammar asks the same at each place where a call may stand.
        self.named, self.states = cache(self._named), cache(self._states)
        self._ids, self._fits = cache(self._shown_ids), cache(self._fitting)

    @cached_property
    def fields(self) -> list[Field]:
        return [field for tool in self.tools.values() for field in _fields(tool, (), _result(tool))]

    @cached_property
    def values(self) -> list[Field]:
        return [field for field in self.fields if field.is_value]

    @cached_property
    def opaque(self) -> list[Field]:
        """The results of reads that do not say which fields they have."""
        known = {field.tool for field in self.fields if field.name}
        whole = (field for field in self.fields if not field.path and field.tool not in known)
        return [field for field in whole if field.tool.effect == "read" and not _is_number(field.schema)]

    @cached_property
    def _other_ids(self) -> list[Field]:
        """Ids that no parameter is named after. An `owner_id` may be any tool's `user_id`, if an owner is spoken of."""
        taken = {name for tool in self.tools.values() for name in tool.parameters["properties"]}
        reads = (field for field in self.fields if field.tool.effect == "read" and field.is_value)
        others = (field for field in reads if is_id(field.name) and field.name not in {"id", *taken})
        spoken = self.shown.lower()
        return [field for field in others if any(word[:5] in spoken for word in noun_of(field.name).split("_"))]

    def _named(self, name: str) -> list[Field]:
        """The fields that hold what a parameter of this name takes."""
        noun = noun_of(name) if is_id(name) else ""
        given = (tool.parameters["properties"].get(name) for tool in self.tools.values())
        rules = [rule for rule in given if rule and isinstance(rule, dict)]

        def holds_it(field: Field) -> bool:
            if not field.path and rules and not any(_same_kind(field.schema, rule) for rule in rules):
                return False
            about = f"{field.tool.name} {' '.join(field.path)} {'' if field.path else field.tool.base.description}"
            return field.name == name or (bool(noun) and field.name in ("id", "") and noun in about.lower())

        return [field for field in self.values if holds_it(field)]

    def lookups(self, name: str) -> list[Field]:
        """Those of them that a read gives without taking the same."""
        reads = (field for field in self.named(name) if field.tool.effect == "read")
        return [field for field in reads if name not in field.tool.parameters.get("required", ())]

    def fitting(self, name: str, rule: Schema) -> list[Field]:
        """The fields that may be passed to a parameter."""
        return self._fits(name, json.dumps(rule))

    def _fitting(self, name: str, written: str) -> list[Field]:
        rule = json.loads(written)
        if is_id(name) and self.lookups(name):
            made = (field for field in self.named(name) if field.tool.effect != "read")
            return [*self.lookups(name), *made, *(field for field in self._other_ids if _same_kind(field.schema, rule))]
        found = self.values if _takes_text(rule) else self.fields
        return [field for field in found if _same_kind(field.schema, rule) and (is_id(name) or not is_id(field.name))]

    def keys(self, tool: Tool) -> list[Field]:
        """The ids that a look-up "by name or id" takes, though its parameter is not named so."""
        takes_one = tool.effect == "read" and re.search(r"\bid\b", _RETURNS.sub("", tool.base.description), re.I)
        ids = (field for field in self.values if is_id(field.name) and field.tool is not tool) if takes_one else ()
        return [field for field in ids if noun_of(field.name) and noun_of(field.name) in tool.name.lower()]

    def literal(self, name: str, rule: Schema) -> Schema | None:
        """What may be written out for a parameter. An id must have been shown, and not as that of something else."""
        usable: Schema = _decodable(rule)
        kinds = (types_of(rule) or set()) - {"null"}
        if not (is_id(name) and kinds) or "enum" in rule or len(self._ids(name)) > _MOST_IDS:
            return usable
        if kinds == {"integer"}:
            ids: list[Any] = sorted({int(word) for word in self._ids(name) if word.isdecimal() and len(word) < 16})
        elif kinds == {"string"} and self.lookups(name):
            ids = sorted(self._ids(name))
        else:
            return usable
        return {"type": kinds.pop(), "enum": ids} if ids else None

    def _states(self, name: str) -> bool:
        """Whether an id was shown as one of this kind, as in "ticket 2051"."""
        noun = noun_of(name)
        return is_id(name) and any(word.is_id_of(noun) for word in self._words)

    def _shown_ids(self, name: str) -> set[str]:
        noun, findable, ids = noun_of(name), bool(self.lookups(name)), set()
        for word in self._words:
            labelled = (word.keyed and word.label) or word.label in self._nouns
            elsewhere = labelled or word.counts or word.is_date or any(map(word.abbreviates, self._nouns))
            if word.is_id_of(noun) or word.abbreviates(noun) or not (findable and elsewhere):
                ids.add(word.text)
        return ids

    @cached_property
    def _nouns(self) -> set[str]:
        names = (name for tool in self.tools.values() for name in tool.parameters["properties"] if is_id(name))
        return set(map(noun_of, names)) - {""}

    @cached_property
    def _words(self) -> list[Word]:
        return possible_ids(self.shown)


def _result(tool: Tool) -> Schema:
    """A reference reaches into text that holds JSON, so such a result counts as an untyped list or record."""
    if types_of(tool.result) == {"string"} and (found := _JSON.search(tool.base.description)):
        return {"type": "array" if found[1] else "object"}
    return tool.result


def _fields(tool: Tool, path: Path, schema: Schema) -> Iterator[Field]:
    for branch in branches(schema):
        kinds = types_of(branch) or {"object"}
        if kinds != {"null"}:
            yield Field(tool, path, branch or ({} if path and path[-1] != ITEM else {"type": "object"}))
        if len(path) < _DEEPEST_PATH:
            if "array" in kinds:
                yield from _fields(tool, (*path, ITEM), branch.get("items", {}))
            for name, child in branch.get("properties", {}).items():
                if not _NO_PATH.search(name):
                    yield from _fields(tool, (*path, name), child)
            if "object" in kinds and not branch.get("properties") and path in ((), (ITEM,)):
                yield from (Field(tool, (*path, name), {}) for name in _documented(tool))


def _documented(tool: Tool) -> list[str]:
    """The fields that an untyped tool's description may name."""
    about = _JSON.sub("", tool.base.description)
    found = _RETURNS.search(about)
    listed = re.findall(r"[A-Za-z]\w*", (_BRACED.search(found[1]) or found)[1]) if found else []
    return [word for word in dict.fromkeys(listed or re.findall(r"\w+_\w+", about)) if word not in _NO_FIELDS]


def _decodable(rule: Any) -> Any:
    """Without the constraints for which the decoder refuses a whole grammar. The gate still holds a value to them."""

    def refused(key: str, value: Any) -> bool:
        if key == "pattern" and isinstance(value, str):
            return bool(_LOOKS_AROUND.search(value))
        return key.lower().endswith(("minimum", "maximum")) and isinstance(value, int | float) and abs(value) > 2**53

    if isinstance(rule, dict):
        return {key: _decodable(value) for key, value in rule.items() if not refused(key, value)}
    return list(map(_decodable, rule)) if isinstance(rule, list) else rule


def _is_number(schema: Schema) -> bool:
    return bool((types_of(schema) or set()) & {"integer", "number", "boolean"})


def _takes_text(rule: Schema) -> bool:
    return (types_of(rule) or set()) - {"null"} == {"string"}


def _same_kind(gives: Schema, takes: Schema) -> bool:
    """The check lets a string stand for a list, as it may hold JSON. That is no reason to offer it."""
    return can_fit(gives, takes) and (types_of(gives) != {"string"} or "string" in (types_of(takes) or {"string"}))
