"""The tools that a user's module offers, and what to say when it cannot be run."""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_core.tools import BaseTool

from planroute.runtime.secrets import error_text
from planroute.state.errors import SetupError
from planroute.tools.environment import Environment
from planroute.tools.parameters import function_of


@contextmanager
def importing(source: str, folder: Path) -> Iterator[None]:
    """An error inside becomes a SetupError with its last line in `folder`, where the user's own code is."""
    try:
        yield
    except (Exception, SystemExit) as error:
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent == folder]
        where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        raise SetupError(f"Cannot import {source}: {error_text(error)}{where}") from None


def offered_by(module: ModuleType) -> list[Any]:
    """Its list `tools`, or else the public functions that it defines; and its `environment`."""
    names = vars(module)
    environment = [names["environment"]] if isinstance(names.get("environment"), Environment) else []
    for name in ("tools", "TOOLS"):
        if isinstance(names.get(name), list | tuple):
            return [*names[name], *environment]
    public = [value for name, value in names.items() if not name.startswith("_")]
    tools = [value for value in public if isinstance(value, BaseTool) and not _is_imported(value, module)]
    wrapped = list(map(function_of, tools))
    functions = [value for value in public if inspect.isfunction(value) and value.__module__ == module.__name__]
    return [*tools, *(function for function in functions if function not in wrapped), *environment]


def _is_imported(tool: BaseTool, module: ModuleType) -> bool:
    """A tool that a file imports for its own use is not thereby offered to a model."""
    home = inspect.getmodule(function_of(tool) or module)
    return home is not None and home is not module and any(value is tool for value in vars(home).values())
