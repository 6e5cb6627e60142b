"""What the HTML report shows. How it looks is in the templates."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from planroute.audit.filters import FILTERS, Audited, worst_first
from planroute.audit.formats.ledger import action_of, step_of
from planroute.audit.formats.notes import stop_in_words
from planroute.audit.metrics import HEALTHY
from planroute.audit.rendering import render
from planroute.audit.structure import Finding
from planroute.audit.timeline import Bar, Timeline, claimed_bar, timeline_of
from planroute.audit.trace import Action, TraceStep
from planroute.state import events as ev
from planroute.state.journal import Journal, candidate_scope
from planroute.state.plan import Statement
from planroute.state.scope import StepRecord

MAX_RUNS_IN_FULL = 100
"""The others show their finding alone, which keeps the page small enough for a browser."""


@dataclass
class ActionView:
    action: Action
    bar: Bar | None
    number: int | None = None


@dataclass
class StepRow:
    step: TraceStep
    depth: int = 0
    fate: str | None = None
    """None for a group."""
    done: list[ActionView] = field(default_factory=list)
    opens_revision: bool = False
    finding: Finding | None = None
    number: int | None = None
    claimed: Bar | None = None
    """When the agent said that it was working on the step."""


@dataclass
class CandidateView:
    end: ev.CandidateEvent
    approach: str
    score: ev.ScoreEvent | None
    rows: list[StepRow]


@dataclass
class RunView:
    audit: Audited
    timeline: Timeline
    rows: list[StepRow]
    unplanned: list[ActionView]
    candidates: list[CandidateView]
    remarks: list[str]


@dataclass
class ListedRun:
    audit: Audited
    tags: list[str]
    """The filters that show it."""
    view: RunView | None


def run_page(run: Audited, whole_page: bool) -> str:
    return render("run.html", view=_view(run), healthy=HEALTHY, whole_page=whole_page)


def summary_page(summary: object, runs: Sequence[Audited], whole_page: bool) -> str:
    """The figures of a `Summary`, and a list of all its runs."""
    listed = [
        ListedRun(run, _tags(run), _view(run) if place < MAX_RUNS_IN_FULL else None)
        for place, run in enumerate(worst_first(runs))
    ]
    counts = Counter(tag for each in listed for tag in each.tags)
    filters = {name: counts[name] for name in FILTERS}
    return render("runs.html", summary=summary, listed=listed, filters=filters, healthy=HEALTHY, whole_page=whole_page)


def _tags(run: Audited) -> list[str]:
    return [name for name, fits in FILTERS.items() if fits(run)]


def _view(run: Audited) -> RunView:
    trace, timeline = run.trace, timeline_of(run.trace)
    done = [ActionView(each, timeline.calls.get(each.key or str(i)), i + 1) for i, each in enumerate(trace.actions)]
    rows = [*_rows(trace.plan, {found.step: found for found in run.steps}, done, 0)]
    for number, row in enumerate((row for row in rows if row.finding), 1):
        row.number = number
    shown = {each.number for row in rows for each in row.done}
    unplanned, journal = [each for each in done if each.number not in shown], trace.journal
    candidates, remarks = (_candidates(journal, timeline), [*_remarks(journal)]) if journal else ([], [])
    return RunView(run, timeline, rows, unplanned, candidates, remarks)


def _rows(
    group: TraceStep, findings: dict[TraceStep, Finding], done: list[ActionView], depth: int
) -> Iterator[StepRow]:
    revision = 0
    for step in group.parts:
        row = StepRow(step, depth, opens_revision=step.revision > revision)
        revision = max(revision, step.revision)
        if found := findings.get(step):
            row.fate, row.done = found.fate, [done[index] for index in found.actions]
            row.finding, row.claimed = found, claimed_bar(step, len(done))
        yield row
        yield from _rows(step, findings, done, depth + 1)


def _candidates(journal: Journal, timeline: Timeline) -> list[CandidateView]:
    scores = {event["candidate"]: event for event in journal.events if event["type"] == "score"}
    approaches, found = dict(enumerate(journal.approaches, 1)), []
    for number, end in sorted(journal.candidates.items()):
        scope, rows = journal.scopes.get(candidate_scope(number)), []
        for record in scope.steps if scope else ():
            calls = [ActionView(action_of(c.call, journal), timeline.calls.get(c.call["key"])) for c in record.calls]
            rows.append(StepRow(step_of(record), 1, _trial_fate(record), calls))
        if scope and scope.stop and rows and (words := stop_in_words(scope.stop)):
            rows[scope.stop["at_step"]].step.stops.append(words)
        found.append(CandidateView(end, approaches.get(number, ""), scores.get(number), rows))
    return found


def _trial_fate(record: StepRecord) -> str:
    if record.status == "open":
        return "not_run"
    if isinstance(record.step, Statement) and record.status != "failed" and not record.calls:
        return "not_due" if record.step.tools else "unscored"
    return record.status


def _remarks(journal: Journal) -> Iterator[str]:
    """What happened to the turn as a whole."""
    for event in journal.events:
        match event["type"]:
            case "unfinished":
                yield "An earlier turn on this thread never ended. Its steps are not counted here."
            case "dispatch" if event["chosen_by"] != "caller":
                yield ": ".join(filter(None, (f"Dispatched to {event['mode']}", event["reason"])))
            case "faults":
                yield f"A reply of the role {event['role']} did not pass its check: {'; '.join(event['faults'])}"
            case "cut":
                yield f"A model saw only {event['shown']:,} of a value's {event['characters']:,} characters."
            case "summary":
                yield f"Models saw a summary in place of the earlier turns: {event['text']}"
            case "question" if event["about"] != "tool" and isinstance(event["ask"], dict) and "reason" in event["ask"]:
                yield f"A person was asked, because {event['ask']['reason']}."
            case "review" if event["decision"] != "continue" and event["note"]:
                yield f"The replanner decided to {event['decision'].replace('_', ' ')}: {event['note']}"
            case "decision" if isinstance(event["answer"], dict) and "decision" in event["answer"]:
                yield f"A person decided: {event['answer']['decision']}"
