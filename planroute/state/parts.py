"""Taking out of a value the parts that are stored elsewhere, and putting them back. A part is known by its digest."""

import hashlib
from collections.abc import Mapping
from typing import Any, TypeVar

import pydantic_core

P = TypeVar("P")

Path = list[str | int]

SMALLEST_PART = 256
"""In bytes of JSON. A reference to a smaller one would save little."""

# Each level digests the value once more. This many reach an item of a list in a variable of a ledger's event.
_DEEPEST = 7


def digest_of(value: Any) -> str | None:
    """None for a value that is small, or not JSON."""
    if not isinstance(value, str | dict | list):
        return None
    try:
        text = pydantic_core.to_json(value)
    except pydantic_core.PydanticSerializationError:
        return None
    return hashlib.sha256(text).hexdigest()[:24] if len(text) >= SMALLEST_PART else None


def take_out(value: Any, places: Mapping[str, P], *, min_depth: int = 0) -> tuple[Any, list[tuple[Path, P]]]:
    """The value with None for each part whose digest has a place, and the path and place of each. It is not changed."""
    taken: list[tuple[Path, P]] = []

    def without(part: Any, path: Path) -> Any:
        if (digest := digest_of(part)) and digest in places and len(path) >= min_depth:
            taken.append((path, places[digest]))
            return None
        if not digest or len(path) == _DEEPEST or isinstance(part, str):
            return part
        if isinstance(part, list):
            return [without(child, [*path, index]) for index, child in enumerate(part)]
        return {key: without(child, [*path, key]) for key, child in part.items()}

    rest = without(value, []) if places else value
    return rest if taken else value, taken


def put_back(value: Any, parts: list[tuple[Path, Any]]) -> Any:
    """The reverse. The value is not changed, as it may be a message's."""
    root, copied = [value], set[int]()
    for path, part in parts:
        parent, key = root, 0
        for step in path:
            if id(parent[key]) not in copied:
                parent[key] = parent[key].copy()
                copied.add(id(parent[key]))
            parent, key = parent[key], step  # type: ignore[assignment]
        parent[key] = part
    return root[0]
