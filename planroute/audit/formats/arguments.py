"""Whether the arguments that a plan declared reached the tool."""

from typing import Any

from planroute.audit.trace import Evidence, TraceStep
from planroute.state.journal import Journal
from planroute.state.values import excerpt

_ABSENT = object()


def count_arguments(
    journal: Journal, step: TraceStep, evidence: Evidence, call: Any, tool: str, planned: dict[str, bool]
) -> None:
    """Count those of a call or a reuse. `planned` says for each whether the gate was given the plan's value."""
    result = journal.calls[call["key"]].result if call["type"] == "call" else None
    before_edit = call.get("declared", call["args"])
    sent = result.get("sent", call["args"]) if result else call["args"]
    if sent is None:
        step.notes.append(f"{call['tool']} was not reached: middleware answered in its place")
        evidence.as_planned = False
    for name, is_planned in planned.items():
        arrived = _agree(call["args"], sent, name)
        unchanged = is_planned and _agree(before_edit, sent, name)
        # A person's edit amends the plan. Nothing else does.
        evidence.as_planned &= is_planned and arrived
        evidence.clean &= unchanged
        if call["type"] == "call":
            evidence.arguments.append((tool, name, unchanged))
        if not unchanged and sent is not None:
            cause = f"changed by {'a person' if arrived else 'middleware'}" if is_planned else "not as planned"
            step.notes.append(f"{name} was {cause}: {excerpt(sent.get(name), 80)}")


def _agree(one: dict[str, Any], other: dict[str, Any] | None, name: str) -> bool:
    return other is not None and bool(one.get(name, _ABSENT) == other.get(name, _ABSENT))
