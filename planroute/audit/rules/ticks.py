"""When the agent itself says that it worked on each step of its to-do list."""

from collections.abc import Sequence

from planroute.audit.trace import TraceStep


def spans_of(steps: Sequence[TraceStep], total: int) -> dict[TraceStep, range]:
    """The actions between the start of each step and its tick. A step with neither has no span.

    A step that was ticked with no start is taken to have begun at the tick before. Steps that are ticked together
    thus share a span.
    """
    ticks = {step.ticked_at for step in steps if step.ticked_at is not None}
    spans = {}
    for step in steps:
        started = step.started_at
        if (end := step.ticked_at) is not None:
            previous = max((tick for tick in ticks if step.since <= tick < end), default=step.since)
            spans[step] = range(previous if started is None else started, end)
        elif started is not None:
            spans[step] = range(started, total)
    return spans
