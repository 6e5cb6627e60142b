"""An episode of a user's task, and the two ways in which it can fork."""

import copy
from contextlib import ExitStack, nullcontext, suppress
from typing import Any, Self
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool

from planroute.runtime.loops import run_blocking
from planroute.state.errors import SetupError
from planroute.study.benchmark import Task, Verdict, World
from planroute.study.environments.own.definition import Definition
from planroute.study.environments.own.scripts import Script
from planroute.tools.effects import as_tool


class OwnWorld(World):
    def __init__(self, script: Script, task: Task) -> None:
        with ExitStack() as cleanup:
            self._own, self._task = Definition(script, cleanup), task
            if task.data >= len(self._own.entries) or self._own.task(task.data) != task:
                raise SetupError(f"{script.name} gives other tasks each time it runs. Seed what is random in them.")
            self._entry = self._own.entries[task.data]
            self._own.set_up(self._entry)
            self._environment = self._own.environment
            self._cleanup = cleanup.pop_all()

    def tools(self) -> list[BaseTool]:
        more = () if self._environment is None else self._environment.tools()
        return list(map(as_tool, [*self._own.tools, *more]))

    def verdict(self, answer: str) -> Verdict:
        said = self._own.check(self._entry, answer)
        if isinstance(said, Verdict):
            return said
        if said not in (True, False):
            raise SetupError(f"{self._own.script.name}: `check` must return True, False or a Verdict, not {said!r}.")
        return Verdict(bool(said))

    def reference(self) -> dict[str, Any]:
        plan: dict[str, Any] = self._own.reference(self._entry)
        return plan

    def close(self) -> None:
        self._cleanup.close()


class UnforkedWorld(OwnWorld):
    """Its tools may act on anything, so search must not try their writes."""

    fork = None  # type: ignore[assignment]


class EnvironmentWorld(OwnWorld):
    """All its tools come from an `Environment`, which knows how to fork."""

    def fork(self) -> Self:
        assert self._environment is not None
        fork = copy.copy(self)
        fork._environment, fork._cleanup = self._environment.fork(), ExitStack()
        fork._cleanup.callback(fork._environment.close)
        return fork


class ReplayedWorld(OwnWorld):
    """It forks by running the code anew and repeating the calls so far, as much state cannot be copied."""

    def __init__(self, script: Script, task: Task) -> None:
        super().__init__(script, task)
        self._log = _Log()

    def tools(self) -> list[BaseTool]:
        return [tool.model_copy(update={"callbacks": [self._log]}) for tool in super().tools()]

    def fork(self) -> Self:
        fork = type(self)(self._own.script, self._task)
        with ExitStack() as on_error:
            on_error.callback(fork.close)
            tools = {tool.name: tool for tool in fork.tools()}
            for run, call in list(self._log.calls.items()):
                # A call that hangs would hang here too, where nothing times it.
                if run not in self._log.ended:
                    continue
                # A call that failed may have changed something first.
                with suppress(Exception) if run in self._log.failed else nullcontext():
                    run_blocking(tools[call["name"]].ainvoke(copy.deepcopy(call)))
            on_error.pop_all()
        return fork


class _Log(BaseCallbackHandler):
    run_inline = True

    def __init__(self) -> None:
        self.calls: dict[UUID, ToolCall] = {}
        self.ended: set[UUID] = set()
        self.failed: set[UUID] = set()

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **more: Any) -> None:
        args = copy.deepcopy(more["inputs"])
        self.calls[run_id] = ToolCall(name=serialized["name"], args=args, id=more["tool_call_id"], type="tool_call")

    def on_tool_end(self, output: Any, *, run_id: UUID, **more: Any) -> None:
        self.ended.add(run_id)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        # Any other kind is a cancellation.
        if isinstance(error, Exception):
            self.failed.add(run_id)
            self.ended.add(run_id)
