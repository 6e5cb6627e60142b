"""When things happened, as bars from 0 to 100. A ledger has times, and other traces only an order."""

from dataclasses import dataclass, field

from planroute.audit.trace import Trace, TraceStep
from planroute.state.journal import Journal


@dataclass
class Bar:
    left: float
    width: float
    title: str
    kind: str = "call"
    parallel: bool = False


@dataclass
class Timeline:
    end: str
    """What the right edge stands for."""
    calls: dict[str, Bar]
    """By a call's key, or an action's index."""
    models: list[Bar] = field(default_factory=list)


def timeline_of(trace: Trace) -> Timeline:
    if trace.journal:
        return _timed(trace.journal)
    width = 100 / max(1, len(trace.actions))
    bars = {
        str(index): Bar(index * width, width, f"action {index + 1}", "failed" if action.failed else "call")
        for index, action in enumerate(trace.actions)
    }
    return Timeline(f"action {len(bars)}", bars)


def claimed_bar(step: TraceStep, actions: int) -> Bar | None:
    """From when the agent marked a step in progress until it ticked it off, out of so many `actions`."""
    if (end := step.ticked_at) is None or not actions:
        return None
    start = next((mark.at for mark in step.marks if mark.status == "in_progress"), end)
    title = f"ticked off after action {end}" if end else "ticked off before any action"
    return Bar(100 * start / actions, 100 * (end - start) / actions, title, "claimed")


def _timed(whole: Journal) -> Timeline:
    """On the turn's own clock, which stands still while it waits for a person."""
    total = whole.spent.seconds or 1
    timeline, replay = Timeline(_duration(whole.spent.seconds), {}), Journal()

    def bar(seconds: float, title: str, kind: str) -> Bar:
        start = max(0.0, replay.spent.seconds - seconds)
        share = (replay.spent.seconds - start) / total
        return Bar(100 * start / total, 100 * share, f"{title}: {_duration(seconds)}", kind)

    for event in whole.events:
        replay.add(event)
        if event["type"] == "model":
            timeline.models.append(bar(event["seconds"], f"{event['role']} {event['step'] or ''}".strip(), "model"))
        elif event["type"] == "result":
            call = whole.calls[event["key"]].call
            kind = "failed" if event["outcome"] != "ok" else "call" if call["effect"] == "read" else "change"
            timeline.calls.setdefault(event["key"], bar(event["seconds"], call["tool"], kind))
    _mark_overlaps([*timeline.calls.values()], slack=100 * 0.001 / total)
    return timeline


def _mark_overlaps(bars: list[Bar], slack: float) -> None:
    """`slack` allows for the rounding of recorded times."""
    last = None
    for bar in sorted(bars, key=lambda bar: bar.left):
        if last and bar.left + slack < last.left + last.width:
            bar.parallel = last.parallel = True
        if not last or bar.left + bar.width > last.left + last.width:
            last = bar


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
