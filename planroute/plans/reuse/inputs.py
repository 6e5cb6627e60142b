"""The inputs of a reused plan: the run's own, those that a person names, and what tools got from the task."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from planroute.plans.reuse.literals import is_choice
from planroute.plans.reuse.origins import is_number, is_slight, key_of, parts, spans
from planroute.plans.reuse.route import Route
from planroute.state.journal import Journal
from planroute.state.values import as_text, is_index
from planroute.tools.schemas import schema_at, type_name
from planroute.tools.tool import Toolbox


def inputs_of(
    journal: Journal, candidates: Iterable[tuple[str, Any]], named: Mapping[str, Any], keep: Collection[Any]
) -> dict[str, Any]:
    """Each input's value in the old run. A candidate, which is a name and a value, counts if the task has it."""
    inputs = {**journal.turn["inputs"], **named}
    taken = {*map(key_of, keep), *(key_of(part) for _, part, _ in parts(inputs))}
    if journal.turn["supplied"] is not None:
        return inputs
    for parameter, value in dict.fromkeys(candidates):
        mentions = len(spans(value, journal.request))
        twins = sum(key_of(other) == key_of(value) for other in inputs.values())
        # "20 mugs for customer 20" holds two values, and a name that comes twice is one. Two 1s are never one.
        is_new = is_slight(value) or twins < (mentions if is_number(value) else 1)
        if mentions and is_new and key_of(value) not in taken:
            name = re.sub(r"[^\w-]", "_", parameter)
            names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
            inputs[next(each for each in names if each not in inputs)] = value
    return inputs


def step_arguments(route: Route, tools: Toolbox) -> Iterator[tuple[str, Any]]:
    """What planners and workers wrote as arguments, by parameter."""
    for record in (stop.record for stop in route.stops):
        step = record.step
        calls = [(each.tool, each.args) for each in (step, step.fallback) if each and each.tool]
        calls += [(each.call["tool"], each.call["args"]) for each in record.calls if step.goal and each.outcome == "ok"]
        yield from arguments_of(calls, tools)


def arguments_of(calls: Iterable[tuple[str, dict[str, Any]]], tools: Toolbox) -> Iterator[tuple[str, Any]]:
    for tool, args in calls:
        for path, value, _ in parts(args):
            schema = schema_at(tools[tool].parameters, path) if tool in tools else None
            if not isinstance(value, dict | list) and not is_choice(value, schema):
                yield next((name for name in reversed(path) if not is_index(name)), "value"), value


def unused(named: Mapping[str, Any], used: Collection[str]) -> list[str]:
    return [f"input {name}: no step holds {as_text(value)!r}" for name, value in named.items() if name not in used]


def schema_of(value: Any) -> dict[str, str]:
    # An amount of 5 may be 5.5 next time. A tool that takes only integers still says so.
    return {} if value is None else {"type": "number" if is_number(value) else type_name(value)}
