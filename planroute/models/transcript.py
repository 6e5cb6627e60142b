"""This turn's part of the transcript, folded from its ledger. It only ever grows at its end."""

from collections import defaultdict
from collections.abc import Iterator

from planroute.models.history import step_line
from planroute.models.masking import Masks, masks_of
from planroute.models.results import PREVIEW_CHARS, Line, as_data, block, call_line, share_of, shown_call
from planroute.models.thread import Entry
from planroute.runtime.turn import Turn
from planroute.state import events as ev
from planroute.state.journal import Journal
from planroute.state.plan import Statement
from planroute.state.proposals import read_digest
from planroute.state.scope import CallRecord
from planroute.state.values import excerpt

_SOURCES = {"caller": "the caller's plan", "person": "the plan as a person edited it", "model": "the chosen plan"}


def entries(turn: Turn, room: int, instruction: str = "") -> list[Entry]:
    """The messages so far, in about `room` characters. The last has the new results, and the instruction."""
    masks = masks_of(turn)
    said, unseen = _folded(turn.journal, masks)
    _cut(turn, unseen, max(room - sum(len(text) for _, text in said), 0) // 2)
    last = masks.for_prompt(_report(turn.journal, unseen, instruction))
    return [*said, ("user", last)] if last else said


def _folded(journal: Journal, masks: Masks) -> tuple[list[Entry], list[Line]]:
    said: list[Entry] = []
    unseen: list[Line] = []
    rivals: dict[int, list[Line]] = defaultdict(list)
    winner = None
    for index, event in enumerate(journal.events):
        if event["type"] == "message" and event["kind"] == "planner":
            said.append(("planner", event["text"]))
        elif event["type"] == "message" and event["kind"] == "instruction":
            said.append(("user", masks.for_prompt(_report(journal, unseen, event["text"]), index)))
            unseen = []
        elif event["type"] == "winner":
            unseen += rivals[winner := event["candidate"]]
        elif event["type"] == "dispatch":
            rivals, winner = defaultdict(list), None
        else:
            rival = event.get("candidate")
            (rivals[rival] if isinstance(rival, int) and rival != winner else unseen).extend(_lines(journal, event))
    return said, unseen


def _lines(journal: Journal, event: ev.Event) -> Iterator[Line]:
    match event["type"]:
        case "plan" if event["source"] in ("caller", "person") or "candidate" in event:
            plan = event["plan"]
            shown = plan["program"] if "program" in plan else plan["steps"]
            yield Line(f"{_SOURCES[event['source']]}: ", as_data(shown), event["id"])
        case "call" if not event.get("fork") or event["effect"] == "read":
            record, owner = journal.calls[event["key"]], journal.owner_of(event)
            if record.outcome not in ("asked", "retry") and not _was_seen(journal, record):
                is_named = owner and not isinstance(owner[1].step, Statement)
                yield call_line(record, f"{event['step']}: " if is_named else "")
        case "reuse":
            head = f"{shown_call(event)} had been made already, and was not made again -> "
            yield Line(head, as_data(event.get("shown", event["value"])), event["key"])
        case "step":
            ended = journal.step(event["key"])[1]
            if not isinstance(ended.step, Statement):
                if ended.step.goal or ended.status != "done":
                    yield step_line(ended, f"{event['step']}: {ended.step.text}")
            elif ended.status == "failed":
                yield Line(f"the plan stopped at `{excerpt(ended.step.code.partition(chr(10))[0])}`: {event['error']}")
        case "stop":
            for number, text in enumerate(event["printed"]):
                yield Line("printed ", as_data(text), f"{event['plan']}:printed{number}")


def _was_seen(journal: Journal, record: CallRecord) -> bool:
    """A read that an agreed plan has made again, with the same result."""
    call, proposal = record.call, journal.waiting_plan(record.call["plan"])
    if not proposal or record.outcome != "ok" or not record.result or record.changes_world:
        return False
    return read_digest(call["tool"], call["args"], record.result.get("value")) in proposal["seen"]


def _report(journal: Journal, lines: list[Line], instruction: str) -> str:
    results = block(line.text(journal.find("cut", line.key)) for line in lines)
    return "\n".join(filter(None, (results, instruction)))


def _cut(turn: Turn, lines: list[Line], room: int) -> None:
    """Decide once how much of each value is shown. The ledger holds the decision, so the text stays the same."""
    journal, share = turn.journal, share_of(lines, room)
    long = [line for line in lines if len(line.value) > share]
    stops = [event for event in journal.events if event["type"] == "stop"] if long else []
    holders = {each["call"]: name for stop in stops for name, each in stop["variables"].items() if "call" in each}
    for line in long:
        event = ev.CutEvent(type="cut", key=line.key, shown=min(share, PREVIEW_CHARS), characters=len(line.value))
        if line.key in journal.calls:
            event["variable"] = holders.get(line.key, f"result_{journal.turn['id'][:4]}_{len(journal.events)}")
        turn.record_once(event)


def shown_of_cut_values(journal: Journal) -> list[str]:
    """The starts of the results that a planner has seen only the start of."""
    cuts = (event for event in journal.events if event["type"] == "cut" and event["key"] in journal.calls)
    return [call_line(journal.calls[cut["key"]]).value[: cut["shown"]] for cut in cuts]
