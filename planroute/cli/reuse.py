"""`planroute show --plan`. It loads the run's tools for their signatures, and calls none."""

from typing import Any

from planroute.cli.exits import Exit
from planroute.cli.store import opened_store
from planroute.cli.terminal import Terminal
from planroute.plans.reuse import plan_from_run
from planroute.state.errors import Faults
from planroute.state.values import parsed

_ADVICE = (
    "To make a value an input, add --input NAME=VALUE. If it is the same in every run, or you will put a "
    "reference there yourself, add --keep VALUE."
)


def show_plan(terminal: Terminal, db: str | None, thread: str, inputs: dict[str, Any], keep: list[str]) -> Exit:
    with opened_store(db) as store:
        result, recipe = store.result(thread), store.needed_recipe(thread)
    try:
        with recipe.opened_tools() as (tools, environment):
            plan = plan_from_run(result, tools, environment=environment, inputs=inputs, keep=[*map(parsed, keep)])
    except Faults as error:
        terminal.tell("\n  ".join([f"Run {thread} cannot be reused as it is:", *error.faults]), "red")
        if result["status"] == "completed":
            terminal.tell(_ADVICE)
        return Exit.NOT_COMPLETED
    terminal.emit(plan, readable=True)
    return Exit.OK
