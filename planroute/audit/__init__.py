"""Whether an agent did what it declared: verdicts, metrics and reports, from a ledger or another agent's trace."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from planroute.audit.formats.files import read_traces
from planroute.audit.metrics import HEALTHY, Bound
from planroute.audit.rules import Fit, Rules, make_rules
from planroute.audit.run import Audit, audit
from planroute.audit.summary import Summary, summarize
from planroute.audit.trace import Action, Trace, TraceError, TraceStep

if TYPE_CHECKING:
    from planroute.audit.judges import ajudge, judge
    from planroute.audit.prometheus import PrometheusMetrics

__all__ = [
    "HEALTHY",
    "Action",
    "Audit",
    "Bound",
    "Fit",
    "PrometheusMetrics",
    "Rules",
    "Summary",
    "Trace",
    "TraceError",
    "TraceStep",
    "ajudge",
    "audit",
    "judge",
    "make_rules",
    "read_traces",
    "summarize",
]

# Imported on first use, as they load LangChain.
_HOMES = {"judge": "judges", "ajudge": "judges", "PrometheusMetrics": "prometheus"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
