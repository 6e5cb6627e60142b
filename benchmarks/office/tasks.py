"""One task of each of 45 templates. WorkBench has 69, of ten tasks each: every third is kept back for later checks."""

import ast
import csv
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

TASKS_A_TEMPLATE = 10
_SUFFIX = "_queries_and_answers.csv"


class Write(NamedTuple):
    tool: str
    args: dict[str, Any]


@dataclass(frozen=True)
class Task:
    id: str
    text: str
    writes: list[Write]
    """The calls that do the task."""


def load_tasks(data: Path, offset: int) -> list[Task]:
    """From a clone of WorkBench, or from a `tasks.jsonl` that holds just the chosen templates."""
    listed = data / "tasks.jsonl"
    return _from_list(listed, offset) if listed.exists() else _from_clone(data, offset)


def _from_clone(data: Path, offset: int) -> list[Task]:
    tasks = []
    for path in sorted((data / "data/processed/queries_and_answers").glob(f"*{_SUFFIX}")):
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        domain = path.name.removesuffix(_SUFFIX).replace("customer_relationship_manager", "crm")
        for template, number in enumerate(range(offset, len(rows), TASKS_A_TEMPLATE)):
            if template % 3 != 1:
                writes = [_parsed(call) for call in ast.literal_eval(rows[number]["answer"])]
                tasks.append(Task(f"{domain}-{number}", rows[number]["query"], writes))
    return tasks


def _parsed(text: str) -> Write:
    """From a call such as `email.delete_email.func(email_id="1")`."""
    match ast.parse(text, mode="eval").body:
        case ast.Call(ast.Attribute(ast.Attribute(ast.Name(domain), name), "func"), [], keywords):
            return Write(f"{domain}_{name}", {str(each.arg): ast.literal_eval(each.value) for each in keywords})
    raise ValueError(f"This is no call of a tool: {text}")


def _from_list(path: Path, offset: int) -> list[Task]:
    templates: dict[str, list[Task]] = {}
    for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        task = Task(row["id"], row["task"], [Write(each["tool"], each["args"]) for each in row["writes"]])
        templates.setdefault(row["template"], []).append(task)
    return [tasks[offset] for tasks in templates.values()]
