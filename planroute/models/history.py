"""The steps that have ended, for a model that does not share the planner's transcript, such as a worker."""

from collections.abc import Iterable, Iterator

from planroute.models.results import Line, as_data, call_line, shown_call
from planroute.state.plan import Statement
from planroute.state.scope import StepRecord
from planroute.state.values import call_text, excerpt


def history(records: Iterable[StepRecord]) -> list[Line]:
    return [line for record in records for line in _lines(record)]


def _lines(record: StepRecord) -> Iterator[Line]:
    step, name = record.step, record.place["step"]
    if isinstance(step, Statement):
        yield from (call_line(call, f"{name}: ") for call in record.calls)
        if record.status == "failed":
            yield step_line(record, f"{name}: {excerpt(step.code)}")
    elif step.tool and not step.for_each:
        call = record.calls[-1].call if record.calls else None
        made = shown_call(call) if call else call_text(step.tool, step.args)
        instead = f" (in place of {step.tool}, which failed)" if call and call["tool"] != step.tool else ""
        reused = " had been made already, and" if record.status == "done" and not call else ""
        yield step_line(record, f"{name}: {made}{instead}{reused}")
    elif step.tool:
        yield step_line(record, f"{name}: {call_text(step.tool, step.args)} for each of {step.for_each}")
    else:
        yield step_line(record, f"{name}: {step.goal}")
        yield from (call_line(call, f"{name} called ") for call in record.calls)


def step_line(record: StepRecord, head: str) -> Line:
    error = record.end.get("error", "") if record.end else ""
    match record.status:
        case "done":
            shown = as_data(record.value if record.shown is None else record.shown)
            return Line(f"{head} succeeded -> ", shown, record.place["key"])
        case "failed":
            return Line(f"{head} FAILED: {error}")
        case "skipped":
            return Line(f"{head} was skipped: {error}")
    return Line(f"{head} has not ended")
