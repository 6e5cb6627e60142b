"""`planroute demo`: one task on a shop that lives in memory."""

from contextlib import closing
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver

from planroute.cli.exits import Exit
from planroute.cli.model import chosen_model, warm_up
from planroute.cli.narrator import HEAD
from planroute.cli.result import exit_status, print_ending
from planroute.cli.session import Session
from planroute.cli.terminal import Terminal
from planroute.graphs.create import create_plan_agent
from planroute.state.inputs import checked_input
from planroute.state.values import as_text
from planroute.study.environments.shop import Shop


def demo(terminal: Terminal, task: str, model_name: str, base_url: str | None, mode: str | None) -> Exit:
    given = checked_input({"messages": task, "mode": mode})
    model = chosen_model(model_name, base_url)
    terminal.row("task", task, HEAD)
    warm_up(model, given)
    with closing(Shop()) as shop:
        before = _rows(shop)
        # The checkpointer lets the run pause to ask about a change.
        session = Session(terminal, create_plan_agent(model, environment=shop, checkpointer=InMemorySaver()), "demo")
        result = {**session.ask_all(session.advance(given)), "thread": None}
        after = _rows(shop)
    changes: list[dict[str, Any]] = [
        {"table": key[0], "before": before.get(key), "after": after.get(key)}
        for key in before | after
        if before.get(key) != after.get(key)
    ]
    print_ending(terminal, result)
    for line in [_change_line(**change) for change in changes] or ["nothing changed"]:
        terminal.row("database", line, HEAD)
    if result["question"]:
        terminal.tell("The demo stores nothing, so it cannot be resumed. Run it again at a terminal to answer.")
    terminal.emit({**result, "changes": changes, "changing_calls": result["changes"]})
    return exit_status(result)


def _rows(shop: Shop) -> dict[tuple[str, int], dict[str, Any]]:
    tables = [row["name"] for row in shop.query("SELECT name FROM sqlite_master WHERE type = 'table'")]
    return {(table, row.pop("n")): row for table in tables for row in shop.query(f"SELECT rowid AS n, * FROM {table}")}


def _change_line(table: str, before: dict[str, Any] | None, after: dict[str, Any] | None) -> str:
    if before is None or after is None:
        return f"{table}: {'added' if after else 'removed'} {as_text(before or after)}"
    changed = (f"{name} {old} -> {after[name]}" for name, old in before.items() if old != after[name])
    return f"{table} {next(iter(before.values()))}: {', '.join(changed)}"
