"""The inputs of a reused plan: the run's own, those that a person names, and what tools got from the task."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from planroute.plans.reuse.literals import is_choice
from planroute.plans.reuse.origins import is_number, is_slight, key_of, parts, spans
from planroute.plans.reuse.route import Route
from planroute.state.events import TurnEvent
from planroute.state.values import is_index
from planroute.tools.schemas import schema_at
from planroute.tools.tool import Toolbox


def inputs_of(
    turn: TurnEvent, route: Route, tools: Toolbox, named: Mapping[str, Any], keep: Collection[Any]
) -> dict[str, Any]:
    """Each input's value in the old run."""
    inputs = {**turn["inputs"], **named}
    taken = {*map(key_of, keep), *(key_of(part) for _, part, _ in parts(inputs))}
    if turn["supplied"] is not None:
        return inputs
    for parameter, value in dict.fromkeys(_arguments(route, tools)):
        mentions = len(spans(value, turn["task"]))
        twins = sum(key_of(other) == key_of(value) for other in inputs.values())
        # "20 mugs for customer 20" holds two values, and a name that comes twice is one. Two 1s are never one.
        is_new = is_slight(value) or twins < (mentions if is_number(value) else 1)
        if mentions and is_new and key_of(value) not in taken:
            name = re.sub(r"[^\w-]", "_", parameter)
            names = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
            inputs[next(each for each in names if each not in inputs)] = value
    return inputs


def _arguments(route: Route, tools: Toolbox) -> Iterator[tuple[str, Any]]:
    """What planners and workers wrote as arguments, by parameter."""
    for record in (stop.record for stop in route.stops):
        step = record.step
        calls = [(each.tool, each.args) for each in (step, step.fallback) if each]
        calls += [(each.call["tool"], each.call["args"]) for each in record.calls if step.goal and each.outcome == "ok"]
        for tool, args in calls:
            for path, value, _ in parts(args):
                schema = schema_at(tools[tool].parameters, path) if tool in tools else None
                if not isinstance(value, dict | list) and not is_choice(value, schema):
                    yield next((name for name in reversed(path) if not is_index(name)), "value"), value
