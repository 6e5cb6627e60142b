"""Stored values on their way into the sandbox.

It can hold neither what could not be kept nor text with a lone surrogate. Such a part goes in sealed: a program
can pass it on, and anything else that it does with it raises. See `Sealed` in the prelude.
"""

from typing import Any

from planroute.state.tags import UNKEPT, read_tag, replace_tags


def for_sandbox(value: Any) -> tuple[Any, bool]:
    """The real value, and whether a part of it is sealed."""
    seals = []

    def read(kind: str, of: Any) -> Any:
        has_sealed_key = kind == "dict" and any(_is_seal(pair[0]) for pair in of if isinstance(pair, list) and pair)
        if kind in (UNKEPT, "str") or has_sealed_key or (kind in ("set", "frozenset") and any(map(_is_seal, of))):
            seals.append(kind)
            return (..., kind, of)
        return read_tag(kind, of)

    return replace_tags(value, read), bool(seals)


def _is_seal(value: Any) -> bool:
    return isinstance(value, tuple) and value[:1] == (...,)
