"""The values of NAME=VALUE options."""

import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from planroute.state.errors import SetupError
from planroute.state.limits import Limits
from planroute.state.values import parsed


def pairs(option: str, given: Sequence[str] | None) -> dict[str, Any]:
    """A value is JSON if it spells JSON, and otherwise text."""
    values = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise SetupError(f"{option} takes NAME=VALUE, not {pair!r}.")
        if name in values:
            raise SetupError(f"{option} {name} is given twice.")
        values[name] = parsed(value)
    return values


def limits_of(values: dict[str, Any]) -> Limits:
    names = [field.name for field in fields(Limits)]
    if unknown := values.keys() - names:
        raise SetupError(f"There is no limit {unknown.pop()!r}. The limits are: {', '.join(names)}.")
    return Limits(**values)


def text_or_file(given: str | None) -> str | None:
    if not given or not os.path.isfile(given):  # noqa: PTH113 - Path.is_file raises on a long text
        return given
    try:
        return Path(given).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"Cannot read {given}: it is not UTF-8.") from None
