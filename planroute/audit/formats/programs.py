"""What a ledger shows of the calls that a program made: a statement's own, or those of a worker's program.

The audit runs no code, so the declared arguments are the ones that the program passed to the gate.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from planroute.audit.formats.arguments import count_arguments
from planroute.audit.trace import Evidence, TraceStep
from planroute.state.journal import Journal, step_key

# What a key has after a worker's round, if that round ran a program.
_WORKERS_PROGRAM = re.compile(r":\d+@")
# What follows the key of a call's place: a mismatch, a default, or the call's next part after a question.
_SUFFIX = re.compile(r"[!=~].*", re.DOTALL)


@dataclass
class ProgramCalls:
    journal: Journal
    step: TraceStep
    evidence: Evidence
    events: list[Any]
    index: dict[int, int]
    """Numbers the calls that count as actions."""

    def collect(self) -> None:
        goals = {_place(event): event["goal"] for event in self.events if event["type"] == "goal"}
        of_workers: dict[str, list[Any]] = defaultdict(list)
        own: list[Any] = []
        for event in self.events:
            place = _place(event)
            goal = next((place[: at.start()] for at in re.finditer("/", place) if place[: at.start()] in goals), None)
            if goal is not None and id(event) in self.index:
                of_workers[goal].append(event)
            if _WORKERS_PROGRAM.search(place) or (self.step.kind == "code" and goal is None):
                own.append(event)
        made = [event for event in own if id(event) in self.index]
        self._count_arguments(own, made)
        self._count_results(own, made)
        if self.step.kind == "code":
            self._note_caught(made)
            self.step.needs = [self._goal(text, of_workers[place]) for place, text in goals.items()]

    def _count_arguments(self, events: list[Any], made: list[Any]) -> None:
        for call in made:
            planned = dict.fromkeys(call.get("declared", call["args"]), True)
            self.evidence.as_planned &= call["tool"] in self.step.tools
            count_arguments(self.journal, self.step, self.evidence, call, call["tool"], planned)
        # No argument of a call that the gate stopped has reached the tool.
        for refused in (event for event in events if event["type"] == "refused"):
            self.evidence.arguments += [(refused["tool"], name, False) for name in refused["args"]]

    def _count_results(self, events: list[Any], made: list[Any]) -> None:
        misfits = {_place(event) for event in events if event["type"] == "default" or event.get("of") == "result"}
        for call in made:
            result = self.journal.calls[call["key"]].result if call["type"] == "call" else None
            if not result or result["outcome"] != "ok" or "by" in result:
                continue
            fits = _place(call) not in misfits and "error" not in result
            if not fits or call.get("typed"):
                self.evidence.results.append((call["tool"], fits))

    def _note_caught(self, made: list[Any]) -> None:
        last_tries = {call["id"]: call for call in made if call["type"] == "call"}
        failed = [call for call in last_tries.values() if self.journal.calls[call["key"]].outcome == "error"]
        if self.evidence.done and not self.evidence.fallback:
            tools = dict.fromkeys(call["tool"] for call in failed)
            self.step.notes += [f"the program caught an error of {tool}" for tool in tools]

    def _goal(self, text: str, calls: list[Any]) -> TraceStep:
        changed = any(call.get("effect") != "read" for call in calls)
        actions = sorted(self.index[id(call)] for call in calls)
        evidence = Evidence(self.evidence.done, actions, idle=self.evidence.idle and not changed)
        # The statement's tools may be another goal's, so a goal that only thinks is not held to them.
        tools = self.step.tools if calls or evidence.idle else ()
        return TraceStep(text, kind="goal", tools=tools, evidence=evidence)


def _place(event: Any) -> str:
    """Where in its step something happened."""
    return _SUFFIX.sub("", event["key"].removeprefix(step_key(event)))
