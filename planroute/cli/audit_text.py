"""An audit as lines for a person."""

from collections.abc import Mapping

from planroute.audit import HEALTHY, Audit, Summary
from planroute.audit.metrics import Ratio
from planroute.audit.rendering import percent
from planroute.audit.structure import Finding
from planroute.audit.summary import JUDGED
from planroute.cli.narrator import BAD, GOOD, QUIET, WARN, counted
from planroute.cli.terminal import Terminal
from planroute.state.values import excerpt

_STYLES = {"kept": GOOD, "matched": GOOD, "broken": BAD, "skipped": BAD, "out_of_order": WARN}
_WIDTH = 20
_MOST_LISTED = 20


def print_run(terminal: Terminal, run: Audit) -> None:
    for found in run.steps:
        step = found.step
        if step.kind == "code":
            _print_statement(terminal, run, found)
        else:
            text = excerpt(step.text) + ("" if found.action is None else f"  {_action(run, found.action)}")
            _row(terminal, found.fate, f"{step.id}: {text}" if step.id else text, _STYLES.get(found.fate, QUIET))
        for note in [*step.notes[:_MOST_LISTED], *step.stops] if step.id or found.fate == "skipped" else ():
            _row(terminal, "", excerpt(note, 300))
    terminal.say("" if run.steps else "There is no plan.\n")
    sizes = f"{counted(run.plan_length, 'step')} scored, {counted(len(run.trace.actions), 'action')}"
    _row(terminal, "structure", f"{run.structure} ({sizes})", f"bold {_STYLES.get(run.structure, WARN)}")
    _row(terminal, "order", {True: "in order", False: "out of order", None: "n/a"}[run.order])
    _row(terminal, "adherence", percent(run.adherence))
    _print_contract(terminal, run.contract)
    for name, judged in (run.judged or {}).items():
        _row(terminal, name, judged.reason if judged.score is None else f"{judged.score} of 3: {judged.reason}")


def print_summary(terminal: Terminal, summary: Summary) -> None:
    broken = [run for run in summary.runs if run.structure == "broken"]
    for run in broken[:_MOST_LISTED]:
        first = next(found for found in run.steps if found.fate in ("skipped", "out_of_order"))
        terminal.row("broken", f"{run.trace.name}: {first.fate.replace('_', ' ')}: {excerpt(first.step.text)}", BAD)
    if broken[_MOST_LISTED:]:
        terminal.row("", f"and {len(broken) - _MOST_LISTED:,} more; --json lists all")
    if broken:
        terminal.say()
    ratios, verdicts = summary.ratios, ", ".join(f"{count:,} {name}" for name, count in summary.verdicts.items())
    _row(terminal, counted(len(summary.runs), "run"), verdicts, "bold")
    _row(terminal, "kept", _share(ratios["kept"]))
    for name, ratio in (*summary.kept_by_length.items(), *summary.kept_by_mode.items()):
        if ratio.whole:
            # A trace names its own mode, so that goes in the text, which is made harmless.
            _row(terminal, "", f"{_share(ratio)} {'with ' + name + ' steps' if name[0].isdigit() else 'in ' + name}")
    _row(terminal, "order", _share(ratios["order"]))
    _row(terminal, "adherence", percent(ratios["adherence"].value))
    _row(terminal, "all_finished", _share(ratios["all_finished"]))
    _print_contract(terminal, ratios)
    for name in JUDGED:
        if mean := ratios.get(name):
            _row(terminal, name, f"{mean.value:.2f} of 3 ({counted(mean.whole, 'run')})" if mean.whole else "n/a")


def _print_contract(terminal: Terminal, ratios: Mapping[str, Ratio]) -> None:
    for bound in HEALTHY:
        if (value := ratios[bound.metric].value) is not None:
            limit = f"; healthy is at {'most' if bound.at_most else 'least'} {percent(bound.limit)}"
            style, remark = (GOOD, "") if bound.holds(value) else (BAD, limit)
            _row(terminal, bound.metric, _share(ratios[bound.metric]) + remark, style)


def _share(ratio: Ratio) -> str:
    return f"{percent(ratio.value)} ({ratio.part:,} of {ratio.whole:,})" if ratio.whole else "n/a"


def _print_statement(terminal: Terminal, run: Audit, found: Finding) -> None:
    step, margin = found.step, " " * (len(found.step.id) + 2)
    first, *rest = map(excerpt, step.text.split("\n"))
    label = "" if found.fate == "unscored" and step.calls_nothing else found.fate
    _row(terminal, label, f"{step.id}: {first}", _STYLES.get(found.fate, QUIET))
    calls = [_action(run, index) for index in found.actions[:_MOST_LISTED]]
    more = [f"<- and {len(found.actions) - len(calls):,} more"] if found.actions[_MOST_LISTED:] else []
    for line in (*rest, *calls, *more):
        _row(terminal, "", margin + line)


def _action(run: Audit, index: int) -> str:
    return f"<- {index + 1}. {excerpt(run.trace.actions[index].text)}"


def _row(terminal: Terminal, label: str, text: str, style: str = "") -> None:
    terminal.row(label.replace("_", " ").ljust(_WIDTH), text, style)
