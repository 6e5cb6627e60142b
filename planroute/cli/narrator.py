"""Ledger events as lines for a person, the same live and afterwards."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from planroute.state import events as ev
from planroute.state.values import call_text, excerpt

Row = tuple[str, str, str]
"""A label, a text and the label's style."""

HEAD, GOOD, WARN, BAD, QUIET = "bold cyan", "green", "yellow", "red", "dim"

_CHOSEN_BY = {
    "model": "declared by the model",
    "caller": "set by you",
    "default": "by default",
    "router": "chosen by the router",
    "switch": "next in the ranking",
}
_SOURCES = {"model": "", "caller": "supplied", "person": "edited", "candidate": "the winner's, now for real"}
_STEP_HEAD = ("id", "tool", "args", "goal")


class Narrator:
    def __init__(self, earlier: Iterable[ev.Event] = ()) -> None:
        self._results = {event["key"]: event for event in earlier if event["type"] == "result"}
        self._places: dict[str, str] = {}

    def rows(self, event: ev.Event) -> Iterator[Row]:
        if event["type"] == "result":
            self._results[event["key"]] = event
        yield from _planning(event)
        yield from self._running(event)
        yield from _departing(event)
        yield from _searching(event)

    def _running(self, event: ev.Event) -> Iterator[Row]:
        match event["type"]:
            case "goal":
                yield "goal", f"{_where(event)}{excerpt(event['goal'], 400)}", ""
            case "call":
                self._places[event["key"]] = _where(event)
                label = "read" if event["effect"] == "read" else "write"
                fork = " (on a copy)" if event.get("fork") else ""
                yield label, f"{_where(event)}{call_text(event['tool'], event['args'])}{fork}", ""
            case "result" if "error" in event:
                label = "in doubt" if event["outcome"] == "unknown" else "error"
                yield label, f"{self._places.get(event['key'], '')}{excerpt(event['error'], 400)}", WARN
            case "step" if event["status"] == "done":
                source = self._results.get(event.get("call", ""), event)
                by = f"by {event['fallback']}: " if "fallback" in event else ""
                yield "done", f"{_where(event)}{by}{excerpt(source.get('shown', source.get('value')))}", GOOD
            case "step":
                style = BAD if event["status"] == "failed" else WARN
                yield event["status"], f"{_where(event)}{excerpt(event.get('error', ''), 400)}", style
            case "decision":
                yield "answered", excerpt(event["answer"]), HEAD


def _planning(event: ev.Event) -> Iterator[Row]:
    match event["type"]:
        case "dispatch":
            reason = "" if event["chosen_by"] == "caller" else f": {event['reason']}"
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
            yield from (("", _step_line(step), "") for step in plan["steps"])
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
        case "mismatch":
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
