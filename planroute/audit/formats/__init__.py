"""The formats in which a run may come, and telling them apart."""

from collections.abc import Mapping
from typing import Any

from planroute.audit.formats.ledger import from_ledger
from planroute.audit.formats.messages import from_messages, is_message
from planroute.audit.formats.plain import from_plain
from planroute.audit.masking import masked_trace
from planroute.audit.trace import Trace, TraceError

FORMATS = (
    'The formats that are read: a planroute run (an object with "ledger", as `planroute run --json` prints it); '
    'LangChain or OpenAI messages (a list, or an object with "messages"); and '
    '{"plan": ["step text", ...], "actions": ["action text", ...]}. '
    "A file holds one as JSON, a list of them, or JSON Lines."
)


def as_trace(value: Any) -> Trace:
    if isinstance(value, Trace):
        return value
    if isinstance(value, Mapping):
        if "ledger" in value:
            return from_ledger(value["ledger"])
        if "plan" in value and "actions" in value:
            return masked_trace(from_plain(value))
        if isinstance(value.get("messages"), list):
            return masked_trace(from_messages(value["messages"]))
    elif is_one_trace(value):
        return from_ledger(value) if _opens_ledger(value[0]) else masked_trace(from_messages(value))
    raise TraceError(f"This is no trace in a known format. {FORMATS}")


def is_one_trace(value: Any) -> bool:
    """Whether a list holds the events or the messages of one run, and not several runs."""
    return isinstance(value, list) and bool(value) and (_opens_ledger(value[0]) or is_message(value[0]))


def _opens_ledger(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") == "turn"
