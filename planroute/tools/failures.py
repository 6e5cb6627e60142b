"""Many tools return a failure where they could raise it."""

import re
from collections.abc import Callable
from typing import Any

from planroute.state.values import Schema, decoded
from planroute.tools.schemas import branches

FailureRule = Callable[[Any], bool]

_ERROR_TEXT = re.compile(r"\s*(?:\[error\]|(?:[a-z]*error|failed|failure|exception)(?: \d{3})? ?[:!])", re.IGNORECASE)


def reports_failure(value: Any, declared: Schema) -> bool:
    """A field that the declared type lists is data, such as the `error` of a job's record."""
    value = decoded(value)
    if isinstance(value, str):
        return bool(_ERROR_TEXT.match(value)) and not any(value in each.get("enum", ()) for each in branches(declared))
    if not isinstance(value, dict):
        return False
    fields = value.keys() - {name for branch in branches(declared) for name in branch.get("properties", ())}
    return ("error" in fields and bool(value["error"])) or any(value[f] is False for f in fields & {"ok", "success"})
