"""A turn's metrics, derived from its ledger alone."""

from typing import Any

from planroute.audit.formats.ledger import from_journal
from planroute.audit.rules import generic
from planroute.audit.run import audit
from planroute.state.journal import Journal


def turn_report(journal: Journal) -> dict[str, Any]:
    trace, spent = from_journal(journal), journal.spent
    return {
        "mode": trace.mode,
        "status": trace.status,
        "model_calls": spent.model_calls,
        "tool_calls": spent.tool_calls,
        "input_tokens": spent.input_tokens,
        "output_tokens": spent.output_tokens,
        "replans": spent.replans,
        "seconds": round(spent.seconds, 3),
        **audit(trace, generic.rules).metrics,
    }
