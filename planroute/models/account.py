"""What happened, in words, with no model: for prompts, and for the reply of a run that did not complete."""

from collections.abc import Iterable, Iterator, Sequence

from planroute.state.journal import Journal
from planroute.state.scope import CallRecord, StepRecord
from planroute.state.values import call_text, canonical, excerpt

_LEAST_CHARS = 120
_MOST_LISTED = 30


def history(records: Sequence[StepRecord], budget: int = 24_000) -> list[str]:
    """Ended steps with their calls and results, in about `budget` characters."""
    kept = records[-(budget // _LEAST_CHARS) :]
    room = max(_LEAST_CHARS, budget // max(1, sum(max(1, len(record.calls)) for record in kept)))
    left_out = [f"[{len(records) - len(kept)} earlier steps are left out]"] if len(kept) < len(records) else []
    return [*left_out, *(_step_line(record, room) for record in kept)]


def _step_line(record: StepRecord, room: int) -> str:
    step, name = record.step, record.place["step"]
    error = record.end.get("error", "") if record.end else ""
    match record.status:
        case "done":
            ending = f"succeeded -> {excerpt(record.text, room)}"
        case "failed":
            ending = f"FAILED: {excerpt(error, 600)}"
        case "skipped":
            ending = f"was skipped: {error}"
        case _:
            ending = "has not ended"
    if step.tool and not step.for_each:
        call = record.calls[-1].call if record.calls else None
        made = call_text(call["tool"], call["args"]) if call else call_text(step.tool, step.args)
        instead = f" (in place of {step.tool}, which failed)" if call and call["tool"] != step.tool else ""
        reused = " had been made already, and" if record.status == "done" and not call else ""
        return f"{name}: {made}{instead}{reused} {ending}"
    if step.tool:
        return f"{name}: {call_text(step.tool, step.args)} for each of {step.for_each} {ending}"
    calls = "".join(f"\n  {call_line(call, room)}" for call in record.calls[-_MOST_LISTED:])
    return f"{name}: {step.goal} {ending}{calls}"


def call_line(record: CallRecord, room: int = 200) -> str:
    result, made = record.result, call_text(record.call["tool"], record.call["args"])
    if result is None or record.unsure:
        return f"{made} may or may not have taken effect"
    if result["outcome"] == "ok":
        return f"{made} -> {excerpt(result.get('shown', result.get('value')), room)}"
    return f"{made} failed: {excerpt(result.get('error', 'it did not finish'), room)}"


def departures(journal: Journal) -> list[str]:
    """Where a run did other than its plan's author expected, so that a reply written ahead may be untrue."""
    notes = [note for record in journal.real_steps for note in _step_notes(record)]
    changes = [record for record in journal.calls.values() if record.changes_world]
    made = {_what(record) for record in changes if record.outcome == "ok"}
    missed = (record for record in changes if record.outcome == "error" and _what(record) not in made)
    fell_back = {
        id(call) for record in journal.real_steps if record.end and "fallback" in record.end for call in record.calls
    }
    notes += [f"{call_line(record)}." for record in missed if id(record) not in fell_back]
    real_plans = {record.place["plan"] for record in journal.real_steps}
    reused = (event for event in journal.events if event["type"] == "reuse" and event["plan"] in real_plans)
    notes += [f"{call_text(e['tool'], e['args'])} had been made already, and was not made again." for e in reused]
    dropped = (record for scope in journal.scopes.values() for record in scope.dropped)
    notes += [f"{_title(r)} {'failed' if r.end else 'was dropped from the plan'}." for r in dropped]
    return list(dict.fromkeys(notes))


def _step_notes(record: StepRecord) -> Iterator[str]:
    assert record.end
    if record.status == "skipped":
        yield f"Skipped {_title(record)}: {record.end['error']}."
    elif fallback := record.end.get("fallback"):
        yield f"{_title(record)} failed, and {fallback} was used in its place."
    elif record.end.get("unchanged"):
        yield f"{_title(record)} changed nothing."
    for call in (each.call for each in record.calls if "declared" in each.call):
        yield f"A person changed a call to {call_text(call['tool'], call['args'])}."


def _what(record: CallRecord) -> str:
    return canonical([record.call["tool"], record.call["args"]])


def account(journal: Journal, error: str | None = None) -> str:
    """What was done and what was not."""
    ended, changes = journal.real_steps, journal.changes
    listed = {id(call) for call in changes}
    reads = [
        r
        for r in ended
        if r.status == "done" and (r.calls or r.step.goal) and not any(id(call) in listed for call in r.calls)
    ]
    found = (f"{r.place['step']}: {excerpt(r.text, 300)}" for r in reads)
    main = journal.main
    scopes = [scope for scope in journal.scopes.values() if scope is main or "candidate" not in scope.event]
    undone = [record for scope in scopes for record in (*filter(None, [scope.failure]), *scope.open)]
    return "\n".join(
        [
            *([f"The task was not completed: {error}"] if error else []),
            *_section("Found", found),
            *(_section("Changed", map(call_line, changes)) or ["Nothing was changed."]),
            *_section("Not completed", map(_title, undone)),
            *_shortened([note for note in departures(journal) if not error or " failed: " not in note]),
        ]
    )


def _title(record: StepRecord) -> str:
    return f"{record.place['step']} ({record.step.tool or excerpt(record.step.goal, 100)})"


def _section(title: str, lines: Iterable[str]) -> list[str]:
    listed = _shortened([f"- {line}" for line in lines])
    return [f"{title}:", *listed] if listed else []


def _shortened(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LISTED
    return [*lines[:_MOST_LISTED], f"… and {more} more, in the ledger."] if more > 0 else lines
