"""Ledger events as the notes that a report puts beside a step."""

from planroute.state import events as ev

_STOPS = {
    "reply": "replied: {}",
    "ask": "asked: {}",
    "fail": "gave up: {}",
    "check": "waited here for a model to read what the changes answered",
}


def note_on(event: ev.Event) -> str | None:
    match event["type"]:
        case "mismatch" if not is_failed_assert(event):
            where = ".".join(filter(None, (event["of"], event["field"])))
            return f"mismatch in {where}: expected {event['expected']}, found {event['actual']}"
        case "refused":
            return f"the gate refused {event['tool']}"
        case "default":
            return f"a default stood in for {event['field'] or 'the result'}, which was {event['actual']}"
        case "fallback":
            return f"{'suspended fallback' if event['suspended'] else 'fell back to'} {event['tool']}: {event['cause']}"
        case "alert":
            return event["message"]
        case "reuse":
            return f"{event['tool']} had been done already, and its result was used again"
        case "step" if "error" in event:
            return f"{event['status']}: {event['error']}"
    return None


def stop_in_words(stop: ev.StopEvent) -> str | None:
    """None for an error, which its step tells of, and for a plain end."""
    return _STOPS[stop["how"]].format(stop["text"]) if stop["how"] in _STOPS else None


def is_failed_assert(mismatch: ev.MismatchEvent) -> bool:
    """Its step's error says the same in better words."""
    return mismatch["tool"] is None and mismatch["field"] == "assert"
