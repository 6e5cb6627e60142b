"""The one executor under all four modes.

It is written as straight-line code, and made durable by replay. Before a write starts, the gate raises
`Pause`, the node ends, and LangGraph stores the intent. The node then runs again: finished steps are
passed over, and the step in hand finds its earlier calls and model replies in the journal by their keys.
"""

from planroute.nodes.executor.goal import View
from planroute.nodes.executor.links import later_uses, lookup_in
from planroute.nodes.executor.schedule import Executor
from planroute.nodes.executor.step import StepRunner

__all__ = ["Executor", "StepRunner", "View", "later_uses", "lookup_in"]
