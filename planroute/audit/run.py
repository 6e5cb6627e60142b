"""The audit of one run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from planroute.audit import metrics
from planroute.audit.formats import as_trace
from planroute.audit.metrics import Ratio, Structure
from planroute.audit.rules import Rules, rules_named
from planroute.audit.structure import Finding, findings_of
from planroute.audit.trace import Trace


@dataclass(frozen=True)
class Judgement:
    """A model's score from 0 to 3. It is None if there was no plan, or the model gave none."""

    score: int | None
    reason: str


@dataclass(frozen=True, repr=False)
class Audit:
    trace: Trace
    steps: list[Finding]
    """What became of each step; of each leaf, for a tree."""
    judged: dict[str, Judgement] | None = None

    @property
    def structure(self) -> Structure:
        return metrics.structure(self.steps)

    @property
    def order(self) -> bool | None:
        searched = self.trace.mode == "search" or self.trace.plan.rivals
        return None if searched else metrics.order(self.steps)

    @property
    def adherence(self) -> float | None:
        return metrics.adherence(self.steps).value

    @property
    def plan_length(self) -> int:
        """The number of steps that the verdict is about."""
        return len(metrics.scored(self.steps))

    @cached_property
    def contract(self) -> dict[str, Ratio]:
        return {name: metric(self.steps) for name, metric in metrics.CONTRACT.items()}

    @property
    def metrics(self) -> dict[str, Any]:
        """The figures, as plain JSON."""
        adherence = self.adherence
        return {
            "structure": self.structure,
            "order": self.order,
            "adherence": adherence,
            "all_finished": None if adherence is None else adherence == 1,
            "plan_length": self.plan_length,
            "dropped_steps": sum(found.fate == "dropped" and not found.step.calls_nothing for found in self.steps),
            **{name: ratio.value for name, ratio in self.contract.items()},
            "by_tool": metrics.by_tool(self.steps),
            **{name: judgement.score for name, judgement in (self.judged or {}).items()},
        }

    def to_json(self) -> dict[str, Any]:
        """The figures, and the steps and actions behind them."""
        trace = self.trace
        steps = [
            {
                "id": found.step.id or str(number),
                "text": found.step.text,
                "fate": found.fate,
                "action": found.action,
                "actions": found.actions,
                "finished": found.finished,
                "notes": found.step.notes,
            }
            for number, found in enumerate(self.steps, 1)
        ]
        reasons = {name: judgement.reason for name, judgement in (self.judged or {}).items()}
        return {
            "name": trace.name,
            "mode": trace.mode,
            "status": trace.status,
            **self.metrics,
            **({"judges_reasons": reasons} if reasons else {}),
            "steps": steps,
            "actions": [action.text for action in trace.actions],
        }

    def html(self, *, whole_page: bool = True) -> str:
        from planroute.audit.page import run_page

        return run_page(self, whole_page)

    def _repr_html_(self) -> str:
        return self.html(whole_page=False)

    def __repr__(self) -> str:
        return f"Audit(structure={self.structure!r}, order={self.order}, adherence={self.adherence})"


def audit(run: Any, rules: str | Rules = "generic") -> Audit:
    """Hold what an agent did against what it declared.

    Args:
        run: What a planroute agent returned, or its ledger; another agent's messages, or its state with
            `messages`; `{"plan": [...], "actions": [...]}`; or a `Trace`.
        rules: How steps in words are matched to actions: `generic`, `alfworld`, `web`, `swe`, or your own.
    """
    trace = as_trace(run)
    return Audit(trace, findings_of(trace, rules_named(rules) if isinstance(rules, str) else rules))
