"""Any value in the form that the ledger holds: JSON that every checkpointer can store, with tags for the rest."""

import io
import json
import math
import re
from base64 import b64encode
from collections.abc import AsyncIterable, Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from types import GeneratorType
from typing import Any

import pydantic_core

from planroute.state.foreign import UNKNOWN, Unreadable, opened
from planroute.state.tags import MARK, UNKEPT, key_text, kind_of, plain, tag

MAX_NESTING = 64

Wait = Callable[[Awaitable[Any]], Any]
"""Blocks until an awaitable has its result."""

_STRICT = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
_SURROGATE = re.compile("[\ud800-\udfff]")


class CannotStore(ValueError):
    """The value is too large or too deep."""


def stored(
    value: Any, max_bytes: int | None = None, *, exact: bool = False, has_tags: bool = False, wait: Wait | None = None
) -> Any:
    """A copy to store. Iterators are run to their end, and an error in one goes on up. Raises CannotStore.

    Args:
        exact: Keep tuples, dates and keys that are not text. Otherwise they are as JSON has them.
        has_tags: The value may have been stored before, and its tags stay as they are.
        wait: Without it, a coroutine or an async iterator cannot be kept.
    """
    if (copy := plain_copy(value, max_bytes)) is not UNKNOWN:
        return copy
    try:
        copy = _Walker(max_bytes or math.inf, exact, has_tags, wait).walk(value, 0)
    except RecursionError:
        raise CannotStore(f"it is nested more than {MAX_NESTING} levels deep") from None
    if max_bytes is not None:
        _check_size(len(pydantic_core.to_json(copy)), max_bytes)
    return copy


def plain_copy(value: Any, max_bytes: int | None = None) -> Any:
    """The quick way, for a value that is JSON as it stands. UNKNOWN for any other, which is left untouched."""
    try:
        raw = _STRICT.encode(value).encode()
        if MARK.encode() in raw:
            return UNKNOWN
        copy = pydantic_core.from_json(raw)
    except (TypeError, ValueError, RecursionError):
        return UNKNOWN
    # An integer of 19 digits may be too large for a checkpoint. The decimals of a float are no such thing.
    digits = raw.translate(_DIGITS)
    if copy != value or digits.count(b"0" * 19) > digits.count(b"." + b"0" * 19):
        return UNKNOWN
    _check_size(len(raw), max_bytes)
    return UNKNOWN if raw.count(b"[") + raw.count(b"{") > MAX_NESTING and _too_deep(copy) else copy


def _check_size(size: int, max_bytes: int | None) -> None:
    if max_bytes is not None and size > max_bytes:
        raise CannotStore(f"it has {size:,} bytes, and the limit is {max_bytes:,}")


def _too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


@dataclass
class _Walker:
    max_bytes: float
    exact: bool
    has_tags: bool
    wait: Wait | None
    _size: int = 0
    """Less than the bytes so far. It stops an iterator that has no end."""

    def walk(self, value: Any, depth: int) -> Any:
        kind = type(value)
        self._size += 1 + (len(value) if kind in (str, bytes) else 0)
        if self._size > self.max_bytes:
            raise CannotStore(f"it has more bytes than the limit of {self.max_bytes:,}")
        if value is None or kind is bool:
            return value
        if kind is str:
            is_whole = value.isascii() or not _SURROGATE.search(value)
            return value if is_whole else tag("str", value.encode("unicode_escape").decode())
        if kind is int:
            # Checkpoints are msgpack, whose integers end at 64 bits.
            return value if -(2**63) <= value < 2**64 else tag("int", hex(value))
        if kind is float:
            return value if math.isfinite(value) else tag("float", str(value))
        if kind is dict:
            return self._mapping(value, depth)
        return self._list(value, depth) if kind is list else self._other(value, depth)

    def _other(self, value: Any, depth: int) -> Any:
        match value:
            case Enum():
                return self.walk(value.value, depth)
            case Decimal():
                return tag("Decimal", str(value))
            case bytes() | bytearray() | memoryview():
                self._size += len(value)
                return tag("bytes", b64encode(bytes(value)).decode())
            case str():
                return self.walk(str.__str__(value), depth)
            case dict():
                return self._mapping(value, depth)
        try:
            data = opened(value)
        except Unreadable as why:
            return tag(UNKEPT, f"{type(value).__name__} {why}")
        if data is not UNKNOWN:
            return self.walk(data, depth)
        match value:
            case int() | float():
                return self.walk(int(value) if isinstance(value, int) else float(value), depth)
            case set() | frozenset():
                # The members of a set stay hashable, and are sorted: this process's order is not the next one's.
                members = (
                    self.walk(each, depth) if not isinstance(each, tuple) else self._tuple(each, depth)
                    for each in value
                )
                return _set_of(list(members), "frozenset" if isinstance(value, frozenset) else "set")
            case tuple() if value and value[0] is ...:  # A tag that comes back from the sandbox, sealed.
                return tag(value[1], self._tuple((value[2],), depth)["of"][0])
            case tuple():
                return self._tuple(value, depth) if self.exact else self._list(value, depth)
            case timedelta() if self.exact:
                return tag("timedelta", [value.days, value.seconds, value.microseconds])
            case date() | time() if self.exact:
                return tag(type(value).__name__, str(value))
            case Future():
                return self.walk(value.result(), depth)
            case io.BytesIO() | io.StringIO():
                return self.walk(value.getvalue(), depth)
            case Awaitable() if self.wait:
                return self.walk(self.wait(value), depth)
            case AsyncIterable() if self.wait:
                return self.wait(self._async_list(value, depth))
        return self._rest(value, depth)

    def _rest(self, value: Any, depth: int) -> Any:
        if isinstance(value, Iterator):
            return self._list(value, depth)
        # Pydantic knows dates, UUIDs, paths, addresses and secrets.
        if not isinstance(value, Collection):
            with suppress(pydantic_core.PydanticSerializationError):
                return self.walk(pydantic_core.to_jsonable_python(value), depth)
        # A response iterates over chunks of its body, and a mail over its headers' names. That is not what they are.
        if isinstance(value, Iterable) and not hasattr(value, "status_code") and not hasattr(value, "keys"):
            return self._list(value, depth)
        return tag(UNKEPT, type(value).__name__)

    def _list(self, items: Iterable[Any], depth: int) -> list[Any]:
        if depth >= MAX_NESTING:
            raise RecursionError
        try:
            return [self.walk(item, depth + 1) for item in items]
        except CannotStore:
            if isinstance(items, GeneratorType):
                items.close()
            raise

    async def _async_list(self, items: AsyncIterable[Any], depth: int) -> list[Any]:
        """In one task, as a generator may hold a connection or a cancel scope from item to item."""
        # To wait here would block the loop that does the work.
        wait, self.wait = self.wait, None
        try:
            return [self.walk(item, depth + 1) async for item in items]
        finally:
            self.wait = wait

    def _tuple(self, items: tuple[Any, ...], depth: int) -> Any:
        exact, self.exact = self.exact, True
        try:
            return tag("tuple", self._list(items, depth + 1))
        finally:
            self.exact = exact

    def _mapping(self, value: Mapping[Any, Any], depth: int) -> Any:
        if depth >= MAX_NESTING:
            raise RecursionError
        pairs = [[self.walk(key, depth + 1), self.walk(child, depth + 1)] for key, child in value.items()]
        if self.exact and not all(type(key) is str for key, _ in pairs):
            return tag("dict", pairs)
        copy = {key if type(key) is str else key_text(plain(key)): child for key, child in pairs}
        # Keys that text would merge or spoil, and data that looks like a tag.
        is_spoilt = len(copy) < len(pairs) or any(kind_of(key) == "str" for key, _ in pairs)
        return tag("dict", pairs) if is_spoilt or (kind_of(copy) and not self.has_tags) else copy


def _set_of(members: list[Any], kind: str) -> Any:
    """A list, if a member has become a record or a list, which no set can hold."""
    with suppress(TypeError):
        members = sorted(members)
        if not any(isinstance(each, dict | list) for each in members):
            return tag(kind, members)
    members.sort(key=repr)
    is_hashable = all(kind_of(each) or not isinstance(each, dict | list) for each in members)
    return tag(kind, members) if is_hashable else members
