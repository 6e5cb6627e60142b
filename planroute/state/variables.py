"""A program's variables in the ledger, so that a later program gets the same values back."""

from typing import Any

from planroute.state.events import Variable
from planroute.state.storing import CannotStore, stored
from planroute.state.tags import has_tags, plain


def variable_of(value: Any, max_bytes: int) -> Variable:
    """Empty if the value is too large to keep."""
    try:
        return holding(stored(value, max_bytes, exact=True))
    except CannotStore:
        return Variable()


def holding(value: Any) -> Variable:
    """The variable for a value that is in its stored form."""
    return Variable(tagged=value) if has_tags(value) else Variable(value=value)


def stored_in(variable: Variable) -> Any:
    return variable["value"] if "value" in variable else variable["tagged"]


def json_of(variable: Variable) -> Any:
    """The value as callers and models see it: a date is its text, and a set a list."""
    return variable["value"] if "value" in variable else plain(variable["tagged"])
