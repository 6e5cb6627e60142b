"""`planroute check`: every fault of a plan, with nothing run."""

from functools import partial
from pathlib import Path
from typing import Any

from planroute.cli.documents import read_plan
from planroute.cli.exits import Exit
from planroute.cli.narrator import counted
from planroute.cli.options import limits_of
from planroute.cli.sources import opened_tools
from planroute.cli.terminal import Terminal
from planroute.plans.check import checked_plan
from planroute.plans.program.compiler import compile_program
from planroute.plans.program.documents import checked_program, is_program
from planroute.state.errors import Faults
from planroute.state.inputs import checked_input
from planroute.state.plan import Plan
from planroute.tools.builtin import with_builtin


def check(
    terminal: Terminal, path: Path, specs: list[str], mcp: str | None, inputs: dict[str, Any], limits: dict[str, Any]
) -> Exit:
    raw, max_steps = checked_input({"plan": read_plan(path)})["plan"], limits_of(limits).max_steps
    with opened_tools(specs, mcp) as (tools, environment):
        toolbox = with_builtin([*tools, *(environment.tools() if environment else ())])
    try:
        plan: Plan = (
            checked_program(
                raw,
                partial(compile_program, tools=toolbox, inputs=inputs or None),
                max_steps,
                tools=toolbox,
                inputs=inputs or None,
            )
            if is_program(raw)
            else checked_plan(raw, toolbox, max_steps=max_steps, inputs=inputs or None)
        )
    except Faults as error:
        for fault in error.faults:
            terminal.say(f"{path}: {fault}")
        terminal.say(counted(len(error.faults), "fault"), "bold red")
        return Exit.NOT_COMPLETED
    terminal.say(f"{path}: {counted(len(plan.steps), 'step')}, no faults", "green")
    return Exit.OK
