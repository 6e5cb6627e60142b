"""Pure tools for plan files, since a reference evaluates nothing. A program has Python for these."""

import operator
from collections.abc import Callable, Iterable
from datetime import datetime, time, timedelta
from decimal import Decimal, localcontext
from functools import reduce
from typing import Annotated, Any, Literal

from langgraph.prebuilt import ToolRuntime
from pydantic import WithJsonSchema
from typing_extensions import TypedDict

from planroute.state.plan import zone
from planroute.tools.effects import ToolLike, read_only
from planroute.tools.tool import Tool, Toolbox, toolbox

_OPERATIONS: dict[str, Callable[[Decimal, Decimal], Decimal]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "min": min,
    "max": max,
}


# An integer must not pass through a float, which would round it.
_Number = Annotated[int | float, WithJsonSchema({"type": "number"})]


class Window(TypedDict):
    start: str
    end: str


@read_only
def calculate(op: Literal["add", "subtract", "multiply", "divide", "min", "max"], values: list[_Number]) -> float:
    """Arithmetic, from left to right."""
    if not values:
        if op == "add":
            return 0
        raise ValueError(f"{op} needs at least one value")
    # In decimals, so that 0.1 + 0.2 is an amount of money.
    with localcontext(prec=200):
        total = reduce(_OPERATIONS[op], (Decimal(str(value)) for value in values))
    return int(total) if total == total.to_integral_value() else float(total)


@read_only
def time_window(
    unit: Literal["day", "week", "month", "year"], runtime: ToolRuntime[Any, Any], offset: int = 0
) -> Window:
    """Start and end time of this (offset 0), the last (-1) or the next (1) day, week, month or year."""
    clock = runtime.state["clock"]
    today = datetime.fromisoformat(clock["now"]).date()

    def start(shift: int) -> str:
        if unit in ("day", "week"):
            day = today + timedelta(days=shift if unit == "day" else 7 * shift - today.weekday())
        else:
            year, month = divmod(today.month - 1 + shift if unit == "month" else 12 * shift, 12)
            day = today.replace(year=today.year + year, month=month + 1, day=1)
        return datetime.combine(day, time(), zone(clock["timezone"])).isoformat()

    return {"start": start(offset), "end": start(offset + 1)}


def is_builtin(tool: Tool) -> bool:
    return tool.base is calculate or tool.base is time_window


def with_builtin(sources: Iterable[ToolLike]) -> Toolbox:
    """The given tools, and the built-in ones whose names they leave free."""
    return toolbox([calculate, time_window]) | toolbox(sources)


def clock(now: str, timezone: str) -> dict[str, str]:
    """What `${clock.…}` refers to."""
    local = datetime.fromisoformat(now).astimezone(zone(timezone))
    return {"now": local.isoformat(), "today": local.date().isoformat(), "timezone": timezone}
