"""References such as `${order.items.0.sku}`. They are looked up once, and nothing is evaluated."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from planroute.state.storing import stored
from planroute.state.tags import UNKEPT, kind_of, plain, restored, unkept_in, unkept_text
from planroute.state.values import Path, as_text, container, decoded, excerpt, is_index

# How to write a literal `${`. The usual `$${` would swallow a price: "$${order.total}".
ESCAPE = "${$}{"
# It stands for no text, and so breaks up what would be taken for a mistyped reference.
NOTHING = "${}"
_QUOTED = r"""\["(?:[^"\\]|\\.)*+"\]|\['[^']*+'\]"""
TOKEN = re.compile(re.escape(ESCAPE) + rf"|\$\{{((?:{_QUOTED}|[^{{}}])*+)\}}")
_PART = re.compile(rf"({_QUOTED})|(?:^|\.)((?:(?!{_QUOTED})[^.])*)")
_MISTYPED = re.compile(
    r"(?P<mark>\$?\{\{|\$ ?\{|\{\$?|\$\(?)(?:(?<=\{)\s*)?(?P<root>[A-Za-z_][\w-]*+)"
    r"(?P<path>(?:\.[\w-]+|\[[^\]\n]{0,99}\])*+)(?: *\}\}?|\))?"
)

Lookup = Callable[[str], Any]


@dataclass(frozen=True)
class Reference:
    root: str
    path: Path

    @staticmethod
    @lru_cache(maxsize=4096)
    def parse(text: str) -> "Reference":
        root, *path = (_unquoted(quoted[1:-1]) if quoted else bare for quoted, bare in _PART.findall(text.strip()))
        return Reference(root, tuple(path))

    def __str__(self) -> str:
        return "${" + self.root + "".join(map(_spelt, self.path)) + "}"


def _unquoted(key: str) -> str:
    with suppress(ValueError):
        return str(json.loads(key))
    return key[1:-1]


def _spelt(key: str) -> str:
    needs_quotes = re.search(r"""[.{}]|\[["']|\s$""", key)
    return f"[{json.dumps(key, ensure_ascii=False)}]" if needs_quotes else f".{key}"


def field_path(field: str) -> Path:
    """The path that a key of `defaults` spells."""
    return Reference.parse(f"_{'' if field.startswith('[') else '.'}{field}").path if field else ()


class Unresolved(LookupError):
    """A reference finds nothing that it can use."""

    def __init__(self, field: str, actual: Any, expected: str = "a value") -> None:
        super().__init__(f"{field}: expected {expected}, found {excerpt(actual)}")
        self.field, self.actual, self.expected = field, actual, expected


def whole(value: Any) -> Reference | None:
    """The reference that a value consists of, if it is nothing else. Such a one keeps its JSON type."""
    match = TOKEN.fullmatch(value) if isinstance(value, str) else None
    return Reference.parse(match[1]) if match and match[1] else None


def references(value: Any, at: Path = ()) -> Iterator[tuple[Reference, Path, bool]]:
    """Each reference in a value, where it stands, and whether it stands alone."""
    if isinstance(value, str):
        for match in TOKEN.finditer(value):
            if match[1]:
                yield Reference.parse(match[1]), at, match[0] == value
    elif isinstance(value, (dict, list)):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            if child and (not isinstance(child, str) or "${" in child):
                yield from references(child, (*at, str(key)))


def renamed(value: Any, old: str, new: str) -> Any:
    """A value whose references to one step point to another."""
    if isinstance(value, dict):
        return {key: renamed(child, old, new) for key, child in value.items()}
    if isinstance(value, list):
        return [renamed(child, old, new) for child in value]
    return (
        re.sub(rf"\$\{{{re.escape(old)}(?=[.\[}}])", lambda _: "${" + new, value) if isinstance(value, str) else value
    )


def dig(value: Any, path: Path, name: str = "") -> Any:
    for depth, part in enumerate(path, 1):
        # A path does not lead into a tag.
        tagged = kind_of(decoded(value)) not in (None, "dict")
        value = container(value)
        if isinstance(value, dict) and part in value and not tagged:
            value = value[part]
        elif isinstance(value, list) and is_index(part) and -len(value) <= int(part) < len(value):
            value = value[int(part)]
        else:
            raise Unresolved(".".join(filter(None, (name, *path[:depth]))), value)
    return value


def resolve(value: Any, lookup: Lookup) -> Any:
    """A value with its references replaced. Raises Unresolved."""
    if isinstance(value, dict):
        return {key: resolve(child, lookup) for key, child in value.items()}
    if isinstance(value, list):
        return [resolve(child, lookup) for child in value]
    if reference := whole(value):
        found = dig(lookup(reference.root), reference.path, reference.root)
        if kind_of(found) == UNKEPT:
            raise Unresolved(str(reference)[2:-1], unkept_text(found["of"]), "data")
        return found
    return stored(formatted(value, lookup, _exact_text)) if isinstance(value, str) and "${" in value else value


def formatted(text: str, lookup: Lookup, show: Callable[[Any], str] = as_text) -> str:
    def replace(match: re.Match[str]) -> str:
        if not match[1]:
            return "${" if match[1] is None else ""
        reference = Reference.parse(match[1])
        found = dig(lookup(reference.root), reference.path, reference.root)
        if found is None:
            # "Dear null" is never what a plan meant.
            raise Unresolved(match[1], None)
        for _, what in unkept_in(found):
            raise Unresolved(match[1], unkept_text(what), "data")
        if kind_of(found) == "bytes" and kind_of(plain(found)):
            raise Unresolved(match[1], "bytes that are not UTF-8", "text")
        return show(found)

    return TOKEN.sub(replace, text)


def _exact_text(value: Any) -> str:
    return str(restored(value)) if kind_of(value) == "str" else as_text(value)


def mistyped(value: Any, roots: Collection[str]) -> Iterator[str]:
    """The parts of a value's texts that are no reference, but look as if they were meant for one to these roots."""
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from mistyped(child, roots)
    elif isinstance(value, str) and ("{" in value or "$" in value):
        for match in _MISTYPED.finditer(text := TOKEN.sub("\0", value)):
            is_plain = match["mark"] in ("{", "$", "$(") and not match["path"] and match[0] != text
            if match["mark"] == "${" or (match["root"] in roots and not is_plain):
                yield match[0]
