"""A model matches steps to actions. It has to quote each action that it cites, and the quotes are checked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import HumanMessage, SystemMessage

from planroute.audit.digest import Page, pages_of, shortened
from planroute.audit.rendering import render
from planroute.audit.rules import Fit
from planroute.audit.structure import Finding, findings_of
from planroute.audit.trace import Trace, TraceStep
from planroute.models.asking import Models
from planroute.models.prompt import Prompt
from planroute.runtime.threads import all_of
from planroute.runtime.turn import Turn
from planroute.state.errors import Faults
from planroute.state.values import object_schema

# Where the pages of a long run disagree, the earlier of these counts.
_STATUSES = ("done", "out_of_order", "unclear", "not_done", "no_action_needed")
_STEP = object_schema(
    step={"type": "integer"},
    why={"type": "string"},
    status={"type": "string", "enum": [*_STATUSES]},
    action={"type": ["integer", "null"]},
    quote={"type": "string"},
)
_SCHEMA = object_schema("findings", steps={"type": "array", "items": _STEP})

_LEAST_QUOTE = 4


@dataclass(frozen=True)
class Citation:
    status: str
    action: int | None
    why: str


async def cited_findings(trace: Trace, models: Models, turn: Turn) -> list[Finding]:
    """What became of each step, by the model's citations. Raises if it is down, or gives nothing usable."""
    steps = [step for step in trace.plan.leaves() if not step.excused and not step.optional]
    pages = pages_of(trace.actions, min((step.since for step in steps), default=0))
    answers = await all_of(_ask(models, turn, trace, steps, page, whole=len(pages) == 1) for page in pages)
    cited = {
        step: min(citations, key=lambda each: _STATUSES.index(each.status))
        for step, *citations in zip(steps, *answers, strict=True)
    }
    findings = findings_of(trace, lambda asked, _: [_fit(cited[step]) if step in cited else None for step in asked])
    # One citation cannot show that work overlaps, so the model says what is out of order. Its citations have to agree.
    reordered = any(found.fate == "out_of_order" for found in findings)
    return [_worded(found, cited[found.step], reordered) if found.step in cited else found for found in findings]


def _fit(citation: Citation) -> Fit | None:
    if citation.status == "no_action_needed":
        return None
    if citation.status in ("done", "out_of_order") and citation.action is not None:
        return Fit([citation.action], shared=True)
    return Fit([], understood=citation.status == "not_done", nearest=citation.action)


def _worded(found: Finding, citation: Citation, reordered: bool) -> Finding:
    if found.action is not None:
        found = replace(found, fate="out_of_order" if reordered and citation.status == "out_of_order" else "matched")
    lead = "It was ticked off. " if found.ticked and found.fate == "skipped" else ""
    return replace(found, why=lead + (citation.why or "The judge gave no reason."))


async def _ask(
    models: Models, turn: Turn, trace: Trace, steps: list[TraceStep], page: Page, *, whole: bool
) -> list[Citation]:
    checked: list[Citation] = []

    def read(said: dict[str, Any]) -> list[Citation]:
        given = said.get("steps")
        entries = (
            {str(each.get("step")): each for each in given if isinstance(each, dict)} if isinstance(given, list) else {}
        )
        if not entries:
            raise Faults('"steps" must be a list with an object for each step')
        checked[:], faults = [], []
        for number, step in enumerate(steps, 1):
            entry = entries.get(str(number), {})
            if fault := next(_faults(entry, step, page), None):
                faults.append(f"step {number}: {fault}")
                checked.append(Citation("unclear", None, f"The judge's answer did not pass its check: {fault}."))
            else:
                why = shortened(entry.get("why") or "", 400)
                checked.append(Citation(entry["status"], _index(entry, page), why))
        if faults:
            raise Faults(*faults)
        return checked

    request = render("citations", trace=trace, steps=steps, page=page, whole=whole, short=shortened)
    try:
        return await models.ask(
            turn, Prompt("judge", [SystemMessage(render("citing")), HumanMessage(request)], _SCHEMA), read
        )
    except Faults:
        if not checked:
            raise
        return checked


def _index(entry: dict[str, Any], page: Page) -> int | None:
    return {str(index + 1): index for index in page}.get(str(entry.get("action")))


def _faults(entry: dict[str, Any], step: TraceStep, page: Page) -> Iterator[str]:
    if entry.get("status") not in _STATUSES:
        yield f'it needs a "status", one of {", ".join(_STATUSES)}'
    elif entry["status"] in ("done", "out_of_order"):
        index, quote = _index(entry, page), shortened(entry.get("quote") or "", 2000).strip("…")
        if index is None:
            yield "it cites no action that is listed"
        elif index < step.since:
            yield f"action {index + 1} came before the step was planned"
        elif len(quote) < min(_LEAST_QUOTE, len(page[index])) or quote.casefold() not in page[index].casefold():
            yield f"the quote is not in action {index + 1}"
