"""WorkBench's tools as their authors wrote them, on databases that no other run shares."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas
from langchain_core.tools import BaseTool

_TABLES = ("CALENDAR_EVENTS", "CRM_DATA", "EMAILS", "PLOTS_DATA", "PROJECT_TASKS")
_CHANGING_VERBS = {"add", "create", "delete", "forward", "reply", "send", "update"}
_CASE_SENSITIVE = {"board", "list_name", "status"}

Contents = list[Counter[frozenset[tuple[str, str]]]]


def tool_files(data: Path) -> list[Path]:
    files = [*data.glob("src/tools/*.py")] or [*data.glob("tools/*.py")]
    # toolkits.py only lists the tools of the others.
    return sorted(path for path in files if path.stem != "toolkits")


class Workplace:
    def __init__(self, data: Path) -> None:
        self._modules = [_loaded(path, data) for path in tool_files(data)]
        self.tools: dict[str, Any] = {}
        for module in self._modules:
            for tool in [value for value in module.values() if isinstance(value, BaseTool)]:
                domain, action = tool.name.split(".")
                # OpenAI takes no dot in a tool's name.
                tool.name = f"{domain}_{action}"
                tool.metadata = {"readOnlyHint": action.split("_")[0] not in _CHANGING_VERBS}
                self.tools[tool.name] = tool

    def contents(self) -> Contents:
        tables = (module[name] for module in self._modules for name in _TABLES if name in module)
        return [Counter(map(_comparable, table.to_dict("records"))) for table in tables]


def _loaded(path: Path, data: Path) -> dict[str, Any]:
    """A new copy of a module, since its tables are globals. Its paths are meant from the clone's root."""
    source = path.read_text(encoding="utf-8").replace('"data/', f'"{data.resolve().as_posix()}/data/')
    # That import gives only the date, and needs packages that the tools do not.
    source = re.sub(r"^from src\.\S+ import HARDCODED_CURRENT_TIME$", "", source, flags=re.MULTILINE)
    module = {"__name__": path.stem, "HARDCODED_CURRENT_TIME": pandas.Timestamp("2023-11-30")}
    exec(compile(source, path, "exec"), module)
    return module


def _comparable(row: dict[str, Any]) -> frozenset[tuple[str, str]]:
    """Without ids, which depend on the order in which rows were added."""
    texts = ((column, str(value)) for column, value in row.items() if not column.endswith("_id"))
    return frozenset((column, text if column in _CASE_SENSITIVE else text.lower()) for column, text in texts)
