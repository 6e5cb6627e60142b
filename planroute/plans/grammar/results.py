"""The fields of a tool's result, from its type or else from its description."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from planroute.state.values import Path, Schema
from planroute.tools.schemas import branches, types_of
from planroute.tools.tool import Tool

ITEM = "\0item"
"""Stands in a path for any item of a list."""
ANY = "\0any"
"""Stands in a path for any key of a record whose fields nothing names."""

RETURNS = re.compile(r"\b(?:returns?|gives?|fields|keys|each (?:\w+ )?(?:has|with))\b(.*)", re.IGNORECASE | re.DOTALL)
_JSON = re.compile(r"\bJSON\b")
_LIST = re.compile(r"^Lists?\b|\b(?:JSON|[Rr]eturns(?: an?)?):? (?:list|array|\[)|\b(?:list|array) of\b")
_REMARK = re.compile(r"(?<=\w) \([^()]*\)")
_PART = re.compile(r"""(?<!["'\w])["']?([A-Za-z]\w*)["']?(?:: *(?![ \[{])[^,{}]*)?|[\[{}]""")
_NO_FIELDS = {
    "a",
    "an",
    "and",
    "as",
    "dict",
    "each",
    "in",
    "is",
    "its",
    "list",
    "of",
    "or",
    "s",
    "the",
    "their",
    "with",
}
# "Returns the guest's phone number" does not say what the key is.
_PROSE = re.compile(r"^\W*(the|an?|its|their)\b(?![^:]*(:|\bwith\b))|'s\b")
_DEEPEST_PATH = 4
# The parser of f-strings need not cope with these.
_UNSPELLABLE = re.compile(r'["\\{}\x00-\x1f\ud800-\udfff]')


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
    def kinds(self) -> set[str]:
        """Empty if the type is not known."""
        return (types_of(self.schema) or set()) - {"null"}

    @property
    def is_value(self) -> bool:
        return not self.kinds & {"object", "array"}

    @property
    def is_list(self) -> bool:
        return "array" in self.kinds


def fields_of(tool: Tool) -> list[Field]:
    found: dict[tuple[Path, bool], Field] = {}
    for field in _fields(tool, (), _result(tool)):
        found.setdefault((field.path, field.is_list), field)
    return [*found.values()]


def _fields(tool: Tool, path: Path, schema: Schema) -> Iterator[Field]:
    for branch in branches(schema):
        kinds = types_of(branch) or set()
        if kinds != {"null"}:
            yield Field(tool, path, branch)
        if len(path) < _DEEPEST_PATH:
            if "array" in kinds:
                yield from _fields(tool, (*path, ITEM), branch.get("items", {}))
            for name, child in branch.get("properties", {}).items():
                if name == ANY or not _UNSPELLABLE.search(name):
                    yield from _fields(tool, (*path, name), child)
            if "object" in kinds and not branch.get("properties"):
                yield Field(tool, (*path, ANY), {})


def _result(tool: Tool) -> Schema:
    """A program gets JSON text already parsed, so text that is described as JSON counts as an untyped result."""
    about, kinds = tool.base.description, (types_of(tool.result) or set()) - {"null"}
    if not kinds or (kinds == {"string"} and _JSON.search(about)):
        record = _described(about)
        rows: Schema = {"type": "array", "items": record}
        if _LIST.search(about.split("{")[0]) and not any("items" in each for each in record["properties"].values()):
            return rows
        return record if record["properties"] or kinds else {"anyOf": [record, rows]}
    return {"anyOf": [_filled(branch, about) for branch in branches(tool.result)]}


def _filled(schema: Schema, about: str) -> Schema:
    if types_of(schema) == {"array"}:
        return {**schema, "items": _filled(schema.get("items") or {"type": "object"}, about)}
    return _described(about) if types_of(schema) == {"object"} and not schema.get("properties") else schema


def _described(about: str) -> Schema:
    """The record that a description names, as in "Returns id and name" or "Returns {id, lines: [{sku, count}]}"."""
    about = _JSON.sub("", about)
    said = found[1] if (found := RETURNS.search(about)) else " ".join(re.findall(r"\w+_\w+", about))
    if "{" in said:
        return _record(_PART.finditer(said, said.index("{") + 1))
    # A remark in brackets explains a field, unless the fields are all in it.
    plain = _REMARK.sub("", said)
    record = _record(re.finditer(r"([A-Za-z]\w*)", plain if re.search(",| and ", plain) else said))
    if _PROSE.search(plain):
        record["properties"][ANY] = {}
    return record


def _record(parts: Iterator[re.Match[str]]) -> Schema:
    fields: dict[str, Schema] = {}
    name = ""
    for part in parts:
        if part[0] == "}":
            break
        if part[0] == "[":
            fields[name] = {"type": "array"}
        elif part[0] == "{":
            inner = _record(parts)
            fields[name] = {"type": "array", "items": inner} if fields.get(name) else inner
        elif part[1] not in _NO_FIELDS:
            name = part[1]
            fields[name] = {"type": "array"} if name.endswith("_ids") else {}
    return {"type": "object", "properties": fields}
