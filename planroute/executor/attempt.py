"""One try of a call that the gate has let through: middleware, the time limit, and what came of it."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_async_callback_manager_for_config
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolRuntime
from langgraph.prebuilt.tool_node import ToolCallRequest

from planroute.runtime.internals import runtime_of, tool_config
from planroute.runtime.middleware import wrapped
from planroute.runtime.secrets import error_text, redacted
from planroute.runtime.streams import detached
from planroute.runtime.turn import Turn
from planroute.state.events import CallEvent, ResultEvent
from planroute.state.storing import stored
from planroute.state.tags import restored
from planroute.state.values import as_text, to_json
from planroute.tools.invoker import may_have_run
from planroute.tools.results import result_of
from planroute.tools.tool import Tool


@dataclass
class Attempt:
    turn: Turn
    tool: Tool
    call: CallEvent
    clock: dict[str, str]
    answers: Sequence[Any]
    """For the tool's own `interrupt()` calls."""
    _sent: dict[str, Any] | None = None
    _run: asyncio.Task[Any] | None = field(default=None, repr=False)
    _over: bool = False

    async def run(self, middleware: Sequence[Any], timeout_s: float) -> ResultEvent:
        result = ResultEvent(type="result", key=self.call["key"], outcome="error", seconds=0)
        handler = wrapped(middleware, "wrap_tool_call", self._handle, sync=self.turn.invocation.sync)
        async with self.turn.slots:
            started = time.perf_counter()
            try:
                async with asyncio.timeout(timeout_s) as deadline, self._span() as config:
                    self._read(await handler(self._request(config)), result)
            except GraphInterrupt as pause:
                result["outcome"], result["value"] = "asked", to_json(pause.args[0][0].value)
            except (Exception, asyncio.CancelledError) as error:
                # A tool's own CancelledError is a failure like any other. Ours goes on up.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
                result["error"] = f"timed out after {timeout_s:g} s" if deadline.expired() else error_text(error)
            result["seconds"] = round(time.perf_counter() - started, 4)
        self._over = True
        self._correct(result)
        self._check_for_failure(result)
        if self._sent != self.call["args"] and (sent := stored(self._sent)) != self.call["args"]:
            result["sent"] = sent
        return result

    @asynccontextmanager
    async def _span(self) -> AsyncIterator[RunnableConfig]:
        """In a trace the call keeps its tool's name, and stands under its step's."""
        call = self.call
        config = self.turn.child_config(call["tool"], role="tool", step=call["step"], candidate=call.get("candidate"))
        callbacks = config.get("callbacks")
        if not getattr(callbacks, "handlers", callbacks):
            yield config
            return
        manager = get_async_callback_manager_for_config(config)
        span = await manager.on_chain_start(None, detached(call["args"]), name=f"step {call['step']}")
        try:
            yield {**config, "callbacks": span.get_child()}
        except BaseException as error:
            await span.on_chain_error(error)
            raise
        await span.on_chain_end({})

    def _request(self, config: RunnableConfig) -> ToolCallRequest:
        turn, call = self.turn, self.call
        outer, state = runtime_of(config), {"messages": turn.invocation.messages, "clock": self.clock}
        runtime: ToolRuntime[Any, Any] = ToolRuntime(
            state=state,
            context=outer.context,
            config=tool_config(config, call["id"], restored(list(self.answers))),
            stream_writer=turn.invocation.emit or outer.stream_writer,
            tool_call_id=call["id"],
            store=outer.store,
            execution_info=outer.execution_info,
            server_info=outer.server_info,
        )
        tool_call = ToolCall(name=call["tool"], args=dict(restored(call["args"])), id=call["id"], type="tool_call")
        return ToolCallRequest(tool_call, self.tool.base, state, runtime)

    async def _handle(self, request: ToolCallRequest) -> Any:
        if request.tool_call["name"] != self.tool.name or request.tool is not self.tool.base:
            raise ValueError(f"middleware may not put another tool in the place of {self.tool.name}")
        if self._over:
            raise TimeoutError("the call timed out before middleware let it start")
        # Middleware that retries gets a write's first outcome again.
        if self._run is None or self.tool.effect != "write":
            self._sent = request.tool_call["args"]
            max_bytes = self.turn.limits.max_result_bytes
            self._run = asyncio.create_task(self.tool.invoker(request.tool_call, request.runtime, max_bytes))
        return await self._run

    def _read(self, message: Any, result: ResultEvent) -> None:
        if isinstance(message, ToolMessage) and message.status == "error":
            result["error"] = redacted(message.text)
            return
        result["outcome"] = "ok"
        try:
            result["value"], shown = result_of(message, self.turn.limits.max_result_bytes)
        except ValueError as error:
            result["error"] = f"its result cannot be used: {redacted(str(error))}"
        else:
            if shown is not None:
                result["shown"] = shown

    def _correct(self, result: ResultEvent) -> None:
        """Whatever middleware made of a change, the ledger says whether the tool itself went through."""
        run = self._run
        if run is None and self.tool.effect != "read" and result["outcome"] == "ok":
            # Later steps and the reply would take the change for made.
            answered = redacted(as_text(result.pop("value", "")))
            result["outcome"], result["error"] = "error", f"middleware answered in its place: {answered}"
        if run is None or self.tool.effect == "read" or self.call.get("fork") or result["outcome"] == "asked":
            return
        if not run.done() or run.cancelled() or may_have_run(run.exception()):
            run.cancel()
            result.setdefault("error", "it gave no answer")
            if self.tool.effect == "write":
                result["outcome"] = "unknown"
            else:
                result["outcome"], result["unsure"] = "error", True
        elif (error := run.exception()) or getattr(run.result(), "status", None) == "error":
            result["outcome"] = "error"
            result.setdefault("error", error_text(error) if error else redacted(run.result().text))
        else:
            result["outcome"] = "ok"

    def _check_for_failure(self, result: ResultEvent) -> None:
        if result["outcome"] != "ok" or "value" not in result:
            return
        said = result.get("shown", result["value"])
        try:
            if self.tool.reports_failure(said):
                result["outcome"], result["error"] = "error", redacted(as_text(said))
        except Exception as error:
            result["error"] = f"its result cannot be used: the tool's rule for failures raised {error_text(error)}"
