"""tau-bench's retail tasks, policy and tools as their authors wrote them, read from a clone."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.tools import StructuredTool

RETAIL = "tau_bench/envs/retail"
_READING_VERBS = {"calculate", "find", "get", "list", "think"}


@dataclass(frozen=True)
class Task:
    id: str
    situation: str
    calls: list[dict[str, Any]]
    """Each has `name` and `kwargs`. They leave the database as it should end."""
    facts: list[str]
    """What the replies must hold."""


def load_tasks(clone: Path) -> list[Task]:
    """The development tasks, and then the training ones. The test tasks are left alone."""
    return [
        Task(f"{split}-{number}", task["instruction"], task["actions"], task["outputs"])
        for split in ("dev", "train")
        for number, task in enumerate(_run(clone / RETAIL / f"tasks_{split}.py")[f"TASKS_{split.upper()}"])
    ]


def policy(clone: Path) -> str:
    """Without its rule of one tool call at a time, which would hold back both agents."""
    lines = (clone / RETAIL / "wiki.md").read_text(encoding="utf-8").splitlines(keepends=True)
    return "".join(line for line in lines if "at most make one tool call" not in line)


class Shop:
    """A database that no other run shares, and the tools on it."""

    def __init__(self, clone: Path) -> None:
        self.tables = {path.stem: json.loads(path.read_bytes()) for path in (clone / RETAIL / "data").glob("*.json")}
        self.tools: dict[str, Any] = {}
        for path in sorted((clone / RETAIL / "tools").glob("[a-z]*.py")):
            (kind,) = (value for value in _run(path).values() if hasattr(value, "get_info"))
            about = kind.get_info()["function"]
            self.tools[about["name"]] = StructuredTool(
                name=about["name"],
                description=about["description"],
                args_schema=about["parameters"],
                func=self._bound(kind),
                metadata={"readOnlyHint": about["name"].split("_")[0] in _READING_VERBS},
            )

    def _bound(self, kind: Any) -> Any:
        return lambda **args: kind.invoke(self.tables, **args)


def _run(path: Path) -> dict[str, Any]:
    """A module's names. Its imports from tau-bench would need that package's model clients."""
    source = re.sub(r"(?m)^from tau_bench\..*$", "", path.read_text(encoding="utf-8"))
    names: dict[str, Any] = {"Tool": object, "Task": dict, "Action": dict}
    exec(compile(source, path, "exec"), names)
    return names
