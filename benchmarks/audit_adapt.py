"""Write ADaPT's recorded ALFWorld episodes that have a plan in the plain form, as JSON Lines.

python benchmarks/audit_adapt.py ADAPT_RESULTS.json | planroute audit - --rules alfworld
"""

import ast
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SPLIT = re.compile(r"(\[.*\]) at depth (\d+) and logic (AND|OR)")
TRIED = re.compile(r"(.*) at depth (\d+), success: \w+")
COMMAND = re.compile(r"^>? (?!think)([a-z].*)", re.MULTILINE)


def plan_of(log: list[str]) -> Any:
    """The log names each goal as it is tried, and then its parts if it had to be split."""
    waiting: dict[int, list[dict[str, Any]]] = {1: [root := {}]}
    tried = root
    for line in log:
        if split := SPLIT.fullmatch(line):
            parts = waiting[int(split[2])] = [{"goal": goal} for goal in ast.literal_eval(split[1])]
            tried["steps" if split[3] == "AND" else "any"] = [*parts]
        elif found := TRIED.fullmatch(line):
            tried = waiting[int(found[2])].pop(0)
    return plain(root)


def plain(node: dict[str, Any]) -> Any:
    parts = {key: [*map(plain, node[key])] for key in ("steps", "any") if key in node}
    return {**node, **parts} if parts else node.get("goal")


def episodes(path: Path) -> Iterator[dict[str, Any]]:
    groups = (group for group in json.loads(path.read_bytes()).values() if isinstance(group, dict))
    for episode in (each for group in groups for each in group.values() if isinstance(each, dict)):
        if plan := plan_of(episode["plans"]):
            task = episode["problem"].rpartition("Your task is to: ")[2]
            yield {"task": task, "plan": plan, "actions": COMMAND.findall(episode["trace"]), "won": episode["reward"]}


if __name__ == "__main__":
    for episode in episodes(Path(sys.argv[1])):
        print(json.dumps(episode))
