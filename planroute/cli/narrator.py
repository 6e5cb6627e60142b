"""Ledger events as lines for a person, the same live and afterwards."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from planroute.audit.formats.notes import is_failed_assert
from planroute.cli.listing import numbered_source
from planroute.state import events as ev
from planroute.state import keys
from planroute.state.journal import step_key
from planroute.state.values import call_text, excerpt

Row = tuple[str, str, str]
"""A label, a text and the label's style."""

HEAD, GOOD, WARN, BAD, QUIET = "bold cyan", "green", "yellow", "red", "dim"

_CHOSEN_BY = {
    "model": "declared by the model",
    "caller": "from your input",
    "default": "by default",
    "router": "chosen by the router",
    "switch": "next in the ranking",
}
_SOURCES = {
    "model": "",
    "caller": "supplied",
    "person": "edited",
    "candidate": "the winner's, now for real",
    "proposal": "agreed to",
}
_STOPS = {
    "reply": "at step {}, with a reply",
    "ask": "at step {}, with a question or a proposal",
    "fail": "at step {}, which says that the task cannot be done",
    "error": "at step {}, on an error",
    "check": "before step {}, until the model has read what the changes answered",
    "end": "at the program's end",
}
_STEP_HEAD = ("id", "tool", "args", "goal")


class Narrator:
    def __init__(self, earlier: Iterable[ev.Event] = ()) -> None:
        self._steps: dict[str, dict[str, Any]] = {}
        """The steps of all plans, by key."""
        self._plans: dict[str, ev.PlanEvent] = {}
        self._calls: dict[str, ev.CallEvent] = {}
        self._results: dict[str, ev.ResultEvent] = {}
        self._last_shown: ev.Event | None = None
        for event in earlier:
            self._remember(event)

    def rows(self, event: ev.Event) -> list[Row]:
        self._remember(event)
        rows = [*_planning(event), *self._running(event), *_departing(event), *_shortening(event), *_searching(event)]
        if rows:
            self._last_shown = event
        return rows

    def _remember(self, event: ev.Event) -> None:
        match event["type"]:
            case "plan":
                self._plans[event["id"]] = event
                self._steps.update((keys.of_step(event["id"], step["id"]), step) for step in event["plan"]["steps"])
            case "call":
                self._calls[event["key"]] = event
            case "result":
                self._results[event["key"]] = event

    def _running(self, event: ev.Event) -> Iterator[Row]:
        match event["type"]:
            case "goal":
                yield "goal", f"{_where(event)}{excerpt(event['goal'], 400)}", ""
            case "call":
                label = "read" if event["effect"] == "read" else "write"
                fork = " (on a copy)" if event.get("fork") else ""
                yield label, f"{_where(event)}{call_text(event['tool'], event['args'])}{fork}", ""
            case "result":
                yield from self._result(event)
            case "step" if event["status"] != "failed" and "code" in self._steps[step_key(event)]:
                # A statement has no result of its own. Its calls and the program's stop say all.
                pass
            case "step" if event["status"] == "done":
                source = self._results.get(event.get("call", ""), event)
                by = f"by {event['fallback']}: " if "fallback" in event else ""
                yield "done", f"{_where(event)}{by}{excerpt(source.get('shown', source.get('value')))}", GOOD
            case "step":
                style = BAD if event["status"] == "failed" else WARN
                yield event["status"], f"{_where(event)}{excerpt(event.get('error', ''), 400)}", style
            case "stop":
                yield from self._stop(event)
            case "decision":
                yield "answered", excerpt(event["answer"]), HEAD

    def _result(self, event: ev.ResultEvent) -> Iterator[Row]:
        call = self._calls[event["key"]]
        # A call step of a plan file is shown with its result when it ends.
        is_call_step = "tool" in self._steps.get(step_key(call), {})
        # Reads side by side end in any order.
        which = "" if is_call_step or self._last_shown is call else f"{call_text(call['tool'], call['args'], 40)} -> "
        if "error" in event:
            label = "in doubt" if event["outcome"] == "unknown" else "error"
            yield label, f"{_where(call)}{which}{excerpt(event['error'], 400)}", WARN
        elif event["outcome"] == "ok" and not is_call_step:
            yield "result", f"{_where(call)}{which}{excerpt(event.get('shown', event.get('value')))}", GOOD

    def _stop(self, event: ev.StopEvent) -> Iterator[Row]:
        whose = f"[{event['candidate']}] " if "candidate" in event else ""
        yield from (("printed", whose + excerpt(text, 400), "") for text in event["printed"])
        steps = self._plans[event["plan"]]["plan"]["steps"]
        step = steps[event["at_step"]]["id"] if steps else None
        yield "stopped", whose + _STOPS[event["how"]].format(step), WARN if event["how"] in ("error", "fail") else HEAD


def _planning(event: ev.Event) -> Iterator[Row]:
    match event["type"]:
        case "dispatch":
            reason = "" if event["chosen_by"] == "caller" or not event["reason"] else f": {event['reason']}"
            yield "mode", f"{event['mode']}, {_CHOSEN_BY[event['chosen_by']]}{reason}", HEAD
        case "plan":
            plan, scope = event["plan"], event["scope"]
            tree = bool(scope) and "candidate" not in event
            about = (
                f"of {scope}" if tree else scope.replace("-", " "),
                f"revision {event['revision']}" if event["revision"] else "",
                _SOURCES[event["source"]],
                counted(len(plan["steps"]), "step"),
            )
            note = f": {plan['note']}" if plan.get("note") else ""
            yield "subgoals" if tree else "plan", ", ".join(filter(None, about)) + note, HEAD
            if "program" in plan:
                yield from (("", excerpt(line, 400), "") for line in numbered_source(plan))
            else:
                yield from (("", _step_line(step), "") for step in plan["steps"])
        case "may_change" if event["tools"]:
            yield "allowed", f"changes with {', '.join(event['tools'])}", HEAD
        case "faults":
            label = "invalid" if event["role"] == "caller" else "repair"
            whose = "" if event["role"] == "caller" else f"{event['role']}: "
            yield from ((label, whose + excerpt(fault, 400), WARN) for fault in event["faults"])
        case "review":
            yield "review", ": ".join(filter(None, (event["decision"], event["note"]))), HEAD
        case "model" if "error" in event:
            yield "error", f"{event['role']}: {event['error']}", WARN


def _departing(event: ev.Event) -> Iterator[Row]:
    match event["type"]:
        case "mismatch" if not is_failed_assert(event):
            what = " ".join(filter(None, (event["of"], event["field"])))
            yield "mismatch", f"{_where(event)}{what}: expected {event['expected']}, got {event['actual']}", WARN
        case "default":
            stand_in = f"{event['field']} was {event['actual']}, so it is {excerpt(event['value'])}"
            yield "default", f"{_where(event)}{stand_in}", WARN
        case "fallback":
            suspended = " is suspended" if event["suspended"] else ""
            yield "fallback", f"{_where(event)}{event['tool']}{suspended}, after {excerpt(event['cause'])}", WARN
        case "alert":
            yield "alert", f"{_where(event)}{event['message']}", BAD
        case "refused":
            yield "refused", f"{_where(event)}{event['reason']}", WARN
        case "reuse":
            yield "reused", f"{_where(event)}{call_text(event['tool'], event['args'])} was made before", WARN
        case "unfinished":
            yield "earlier", "the turn before this one did not end", WARN


def _shortening(event: ev.Event) -> Iterator[Row]:
    match event["type"]:
        case "cut":
            holder = f"; the variable {event['variable']} holds all of it" if "variable" in event else ""
            yield (
                "cut",
                f"the model saw {event['shown']:,} of a value's {event['characters']:,} characters{holder}",
                WARN,
            )
        case "summary":
            yield "summary", f"the model sees this in place of the earlier turns: {excerpt(event['text'], 400)}", WARN


def _searching(event: ev.Event) -> Iterator[Row]:
    match event["type"]:
        case "approaches":
            yield from (("approach", f"{n}: {text}", HEAD) for n, text in enumerate(event["approaches"], 1))
        case "rubric":
            for criterion in event["criteria"]:
                yield "rubric", criterion["question"] + (" (critical)" if criterion["critical"] else ""), HEAD
        case "candidate":
            ending = f"stopped before {event['held']}" if event["held"] else event["status"]
            yield "candidate", ": ".join(filter(None, (str(event["candidate"]), ending, event["error"]))), HEAD
        case "score":
            met = f"{sum(event['met'])} of {len(event['met'])}"
            yield "score", ": ".join(filter(None, (f"candidate {event['candidate']}", met, event["reason"]))), HEAD
        case "winner":
            yield "winner", f"candidate {event['candidate']}", HEAD


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _step_line(step: dict[str, Any]) -> str:
    what = call_text(step["tool"], step.get("args", {})) if "tool" in step else excerpt(step["goal"], 400)
    rest = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in step.items() if key not in _STEP_HEAD)
    return "  ".join([f"{step['id']}: {what}", *map(excerpt, rest)])


def _where(event: Any) -> str:
    return f"[{event['candidate']}] {event['step']}: " if "candidate" in event else f"{event['step']}: "
