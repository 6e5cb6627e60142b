"""What a ledger shows of one step. Its arguments are worked out anew from the plan, not taken on trust."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from planroute.audit.formats.arguments import count_arguments
from planroute.audit.formats.notes import note_on, stop_in_words
from planroute.audit.formats.programs import ProgramCalls
from planroute.audit.trace import Evidence, TraceStep
from planroute.plans.references import resolve
from planroute.state import events as ev
from planroute.state.journal import Journal
from planroute.state.scope import Scope, StepRecord
from planroute.state.tags import kind_of
from planroute.state.values import container, parsed
from planroute.tools.forms import in_form

# What follows a call step's key: the item, the fallback, the retry.
_TRY = re.compile(r"(?:\[(?P<item>\d{1,9})\])?(?P<fallback>\|fallback)?(?:\+\d+)?")
_FAILED_CHECKS = {"mismatch", "refused", "default", "fallback"}


@dataclass
class EvidenceBuilder:
    journal: Journal
    plan: ev.PlanEvent
    scope: Scope
    record: StepRecord
    step: TraceStep
    stops: list[ev.StopEvent]
    """Where its plan has stopped, if that is a program."""

    def collect(self, events: list[Any], index: dict[int, int]) -> None:
        """Fill the step in from its events. `index` numbers the calls that count as actions."""
        step, record = self.step, self.record
        if not (step.kind == "code" and self._only_ended(events)):
            step.notes += filter(None, map(note_on, events))
        step.stops += filter(None, (stop_in_words(stop) for stop in self.stops if self._stopped_here(stop)))
        if step.excused:
            return
        only_rehearsed = any(event["type"] == "call" and id(event) not in index for event in events)
        if self.journal.end is None and (record.end is None or only_rehearsed):
            step.excused = "pending"
        elif self._only_ended(events) and step.calls_nothing:
            return
        elif self._only_ended(events) and self._was_not_due():
            step.excused = "not_due"
        elif events:
            made = [event for event in events if id(event) in index]
            evidence = step.evidence = Evidence(
                done=record.status == "done" or self._ran_ahead(),
                actions=sorted(index[id(event)] for event in made),
                idle=bool(record.end and record.end.get("unchanged")),
                clean=not any(event["type"] in _FAILED_CHECKS for event in events),
                fallback=bool(record.end and "fallback" in record.end),
            )
            if step.kind == "call":
                self._check_calls(made, evidence)
                self._count_unmade(events, evidence)
                self._check_results(events, made, evidence)
            else:
                ProgramCalls(self.journal, step, evidence, events, index).collect()

    def _stopped_here(self, stop: ev.StopEvent) -> bool:
        return any(each["id"] == self.record.step.id for each in self.plan["plan"]["steps"][stop["at_step"] :][:1])

    def _only_ended(self, events: list[Any]) -> bool:
        return self.record.status in ("done", "skipped") and all(event["type"] == "step" for event in events)

    def _was_not_due(self) -> bool:
        """The plan itself said so: by a branch, an early end, `when`, or with no item.

        A worker's "not needed" is no such excuse.
        """
        return self.step.kind == "code" or self.record.status == "skipped" or self._items == []

    def _ran_ahead(self) -> bool:
        """Its reads went well, side by side with an earlier statement that failed."""
        record = self.record
        was_left = record.end is None and any(stop["how"] == "error" for stop in self.stops)
        return was_left and all(call.outcome == "ok" for call in record.calls)

    def _check_calls(self, made: list[Any], evidence: Evidence) -> None:
        items = set()
        for call in made:
            attempt = self._attempt(call)
            items.add(attempt["item"])
            tool, declared = self._declared(attempt)
            asked = call.get("declared", call["args"])
            planned = {
                name: call["tool"] == tool and name in asked and _same(self._value(value, attempt), asked[name])
                for name, value in declared.items()
            }
            evidence.as_planned &= call["tool"] == tool
            count_arguments(self.journal, self.step, evidence, call, tool, planned)
        if evidence.done and self._items:
            evidence.as_planned &= len(items) == len(self._items)

    def _count_unmade(self, events: list[Any], evidence: Evidence) -> None:
        """No argument of a call that the gate stopped has reached the tool."""
        stopped = (event for event in events if event["type"] == "refused" or event.get("of") == "args")
        for attempt in {found[0]: found for found in map(self._attempt, stopped)}.values():
            tool, declared = self._declared(attempt)
            evidence.arguments += [(tool, name, False) for name in declared]

    def _check_results(self, events: list[Any], made: list[Any], evidence: Evidence) -> None:
        step = self.record.step
        misfits = {self._attempt(e)[0] for e in events if e["type"] == "default" or e.get("of") == "result"}
        for call in made:
            result = self.journal.calls[call["key"]].result if call["type"] == "call" else None
            if not result or result["outcome"] != "ok" or "by" in result:
                continue
            fits = self._attempt(call)[0] not in misfits and "error" not in result
            if not fits or step.defaults or (call.get("typed") if step.expect is None else step.expect):
                evidence.results.append((call["tool"], fits))

    def _attempt(self, event: Any) -> re.Match[str]:
        found = _TRY.match(event["key"].removeprefix(self.record.place["key"]))
        assert found
        return found

    def _declared(self, attempt: re.Match[str]) -> tuple[str, dict[str, Any]]:
        step = self.record.step
        call = step.fallback if attempt["fallback"] and step.fallback else step
        return str(call.tool), call.args

    @cached_property
    def _items(self) -> list[Any] | None:
        items = container(self._value(self.record.step.for_each, None))
        return items if isinstance(items, list) else None

    def _value(self, declared: Any, attempt: re.Match[str] | None) -> Any:
        def lookup(name: str) -> Any:
            if name == "item" and attempt and attempt["item"]:
                return (self._items or [])[int(attempt["item"])]
            if name in self.scope.results:
                return self.scope.results[name].value
            return self._clock() if name == "clock" else {"inputs": self.journal.turn["inputs"]}[name]

        try:
            return resolve(declared, lookup)
        except LookupError:
            return object()

    def _clock(self) -> dict[str, str]:
        # Imported here, as it loads LangGraph.
        from planroute.tools.builtin import clock

        # The step's own revision: a person's edit may have moved the clock since.
        plan = self.plan["plan"]
        return clock(plan["now"], plan["timezone"])


def _same(declared: Any, actual: Any) -> bool:
    """Equal, but for JSON in a string, which the executor opens where a parameter takes no string."""
    if declared == actual:
        return True
    if kind_of(declared):
        forms = (in_form(declared, [kind], ()) for kind in ("string", "number"))
        return any(form != declared and _same(form, actual) for form in forms)
    if isinstance(declared, dict) and isinstance(actual, dict):
        return declared.keys() == actual.keys() and all(_same(declared[key], actual[key]) for key in actual)
    if isinstance(declared, list) and isinstance(actual, list):
        return len(declared) == len(actual) and all(map(_same, declared, actual))
    return isinstance(declared, str) and not isinstance(opened := parsed(declared), str) and _same(opened, actual)
