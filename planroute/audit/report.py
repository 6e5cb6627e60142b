"""A turn's metrics, derived from its ledger alone."""

from typing import Any

from planroute.state.journal import Journal


def turn_report(journal: Journal) -> dict[str, Any]:
    spent = journal.spent
    return {
        "mode": journal.dispatch["mode"] if journal.dispatch else None,
        "status": journal.end["status"] if journal.end else "running",
        "model_calls": spent.model_calls,
        "tool_calls": spent.tool_calls,
        "input_tokens": spent.input_tokens,
        "output_tokens": spent.output_tokens,
        "replans": spent.replans,
        "seconds": round(spent.seconds, 3),
    }
