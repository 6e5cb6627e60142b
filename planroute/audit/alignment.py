"""The dynamic programme: give steps one action each, in order, leaving as few steps as possible without."""

from bisect import bisect_left
from collections.abc import Container, Mapping, Sequence
from math import inf
from operator import itemgetter
from typing import Any

from planroute.audit.trace import TraceStep

Alignment = dict[TraceStep, int | None]
Options = Mapping[TraceStep, Sequence[int]]

# The first action that is still free, the cost so far, and the choices made as a linked list.
_State = tuple[float, int, Any]

_HEAVY = 1 << 20


def align(plan: TraceStep, options: Options, shared: Container[TraceStep] = ()) -> Alignment:
    """The steps on the best path through the plan, each with its action or None.

    `options` has, for each step that counts, the actions that could carry it out, in rising order. Of rival
    paths the best is one that matches whole, or else the one that matches most steps. A step in `shared`
    leaves its action free for the next.
    """
    floors = _floors(plan, options)
    whole = _search(plan, options, shared, floors, miss=_HEAVY, hit=-1)
    if None not in whole.values() or len(whole) == len(options):
        return whole
    return _search(plan, options, shared, floors, miss=1, hit=-_HEAVY)


def _floors(plan: TraceStep, options: Options) -> dict[TraceStep, float]:
    """The first action that any later step could use. States before it differ only in cost."""
    floors, floor = {}, inf
    for step in reversed([*plan.leaves()]):
        floors[step] = floor
        floor = min([floor, *options.get(step, ())[:1]])
    return floors


def _search(
    plan: TraceStep,
    options: Options,
    shared: Container[TraceStep],
    floors: dict[TraceStep, float],
    miss: int,
    hit: int,
) -> Alignment:
    def advance(step: TraceStep, states: list[_State]) -> list[_State]:
        if step.rivals:
            # A rival that names no action would always match whole.
            rivals = [part for part in step.parts if any(leaf in options for leaf in (part, *part.leaves()))]
            return _unbeaten([state for part in rivals for state in advance(part, states)]) or states
        for part in step.parts:
            states = advance(part, states)
        if (actions := options.get(step)) is None:
            return states
        # Misses come first, so that in a tie the action goes to the earlier of two steps.
        floor = floors[step]
        after: list[_State] = [(max(free, floor), cost + miss, (step, None, trail)) for free, cost, trail in states]
        for free, cost, trail in states:
            # The earliest action leaves the most room, so no other needs trying.
            if (at := bisect_left(actions, free)) < len(actions):
                after.append((max(actions[at] + (step not in shared), floor), cost + hit, (step, actions[at], trail)))
        return _unbeaten(after)

    trail, chosen = advance(plan, [(0, 0, None)])[-1][2], []
    while trail:
        chosen.append(trail[:2])
        trail = trail[2]
    return dict(reversed(chosen))


def _unbeaten(states: list[_State]) -> list[_State]:
    """Only the states that cost less than all with as much room. A run in order keeps just one."""
    kept: list[_State] = []
    for state in sorted(states, key=itemgetter(0, 1)):
        if not kept or state[1] < kept[-1][1]:
            kept.append(state)
    return kept
