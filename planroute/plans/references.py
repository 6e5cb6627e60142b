"""References such as `${order.items.0.sku}`. They are looked up once, and nothing is evaluated."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from planroute.state.values import Path, as_text, decoded, excerpt, is_index

# How to write a literal `${`. The usual `$${` would swallow a price: "$${order.total}".
ESCAPE = "${$}{"
TOKEN = re.compile(re.escape(ESCAPE) + r"|\$\{([^{}]*)\}")

Lookup = Callable[[str], Any]


@dataclass(frozen=True)
class Reference:
    root: str
    path: Path

    @staticmethod
    @lru_cache(maxsize=4096)
    def parse(text: str) -> "Reference":
        root, *path = text.strip().split(".")
        return Reference(root, tuple(path))

    def __str__(self) -> str:
        return "${" + ".".join((self.root, *self.path)) + "}"


class Unresolved(LookupError):
    """A reference finds nothing that it can use."""

    def __init__(self, field: str, actual: Any, expected: str = "a value") -> None:
        super().__init__(f"{field}: expected {expected}, found {excerpt(actual)}")
        self.field, self.actual, self.expected = field, actual, expected


def whole(value: Any) -> Reference | None:
    """The reference that a value consists of, if it is nothing else. Such a one keeps its JSON type."""
    match = TOKEN.fullmatch(value) if isinstance(value, str) else None
    return Reference.parse(match[1]) if match and match[1] is not None else None


def references(value: Any, at: Path = ()) -> Iterator[tuple[Reference, Path, bool]]:
    """Each reference in a value, where it stands, and whether it stands alone."""
    if isinstance(value, str):
        for match in TOKEN.finditer(value):
            if match[1] is not None:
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
    return re.sub(rf"\$\{{{re.escape(old)}(?=[.}}])", lambda _: "${" + new, value) if isinstance(value, str) else value


def dig(value: Any, path: Path, name: str = "") -> Any:
    for depth, part in enumerate(path, 1):
        value = decoded(value)
        if isinstance(value, dict) and part in value:
            value = value[part]
        elif isinstance(value, list) and is_index(part) and -len(value) <= int(part) < len(value):
            value = value[int(part)]
        else:
            raise Unresolved(".".join(filter(None, (name, *path[:depth]))), value)
    return value


def resolve(value: Any, lookup: Lookup, show: Callable[[Any], str] = as_text) -> Any:
    """A value with its references replaced. Raises Unresolved."""
    if isinstance(value, dict):
        return {key: resolve(child, lookup, show) for key, child in value.items()}
    if isinstance(value, list):
        return [resolve(child, lookup, show) for child in value]
    if reference := whole(value):
        return dig(lookup(reference.root), reference.path, reference.root)
    return formatted(value, lookup, show) if isinstance(value, str) else value


def formatted(text: str, lookup: Lookup, show: Callable[[Any], str] = as_text) -> str:
    def replace(match: re.Match[str]) -> str:
        if match[1] is None:
            return "${"
        reference = Reference.parse(match[1])
        found = dig(lookup(reference.root), reference.path, reference.root)
        if found is None:
            # "Dear null" is never what a plan meant.
            raise Unresolved(match[1], None)
        return show(found)

    return TOKEN.sub(replace, text)
