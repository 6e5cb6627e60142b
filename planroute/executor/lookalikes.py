"""When two writes may be the same one, said again: with a new time stamp, a fresh reference or other words."""

import re
from typing import Any

from planroute.state.values import canonical

_FRESH_NAME = re.compile(
    r"(?:^|_)(?:ref|reference|nonce|uuid|timestamp|idempotency_key|request_id|(?:created|sent)_at)$"
)
_STAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:(?!00(?![.\d]))\d\d|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
_WORD = re.compile(r"\w+")


def likeness(tool: str, args: dict[str, Any]) -> str:
    """Equal for calls that differ only in parts that a second telling would change."""
    return canonical([tool, {name: value for name, value in args.items() if not _may_vary(name, value)}])


def looks_alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """For calls of equal likeness. Where only texts tell them apart, those must be much the same."""
    if any(not _may_vary(name, value) for name, value in one.items()):
        return True
    words = [{word.lower() for value in args.values() for word in _WORD.findall(str(value))} for args in (one, other)]
    numbers = [{word for word in each if word.isdecimal()} for each in words]
    return numbers[0] == numbers[1] and 4 * len(words[0] & words[1]) >= 3 * len(words[0] | words[1])


def _may_vary(name: str, value: Any) -> bool:
    if _FRESH_NAME.search(name.lower()):
        return True
    is_id = name.lower().endswith("id")
    return isinstance(value, str) and not is_id and (value.count(" ") >= 2 or bool(_STAMP.match(value)))
