"""Running one LangChain tool, and getting back the value that it really returned."""

import copy
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from typing import Any, get_type_hints

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command

from planroute.runtime.internals import injector
from planroute.runtime.loops import apart_from_runs, suits_any_loop
from planroute.runtime.threads import in_thread
from planroute.state.values import as_text, to_json
from planroute.tools.doubt import may_have_run


@dataclass
class Returned:
    """A tool's own return value, on its way through a ToolMessage, which would turn it into text."""

    value: Any
    text: str
    copied: bool = False
    """Whether the value is a copy in JSON already."""


class Invoker:
    def __init__(self, tool: BaseTool) -> None:
        self._inject = injector(tool)
        # LangChain shows a model the fields' names, and then validates by their aliases.
        fields = getattr(tool.args_schema, "model_fields", {}).items()
        self._aliases = {
            name: field.validation_alias for name, field in fields if isinstance(field.validation_alias, str)
        }
        self.is_async = (
            tool.coroutine is not None
            if isinstance(tool, StructuredTool | Tool)
            else type(tool)._arun is not BaseTool._arun
        )
        self.any_loop = suits_any_loop(getattr(tool, "coroutine", None) or tool._arun)
        self._tool = tool.model_copy(update={"response_format": "content_and_artifact"})
        keep = _with_artifact if tool.response_format == "content" else lambda pair: pair

        @wraps(tool._run)
        def run(*args: Any, **kwargs: Any) -> Any:
            with _timeouts_unhandled():
                return keep(tool._run(*args, **kwargs))

        @wraps(tool._arun)
        async def arun(*args: Any, **kwargs: Any) -> Any:
            with _timeouts_unhandled():
                return keep(await tool._arun(*args, **kwargs))

        vars(self._tool).update(_run=_inspected(run), _arun=_inspected(arun))

    async def __call__(self, call: ToolCall, runtime: ToolRuntime[Any, Any]) -> Any:
        # A tool that alters its arguments must not alter the ledger.
        args = {self._aliases.get(name, name): arg for name, arg in copy.deepcopy(call["args"]).items()}
        call = self._inject({**call, "args": args, "type": "tool_call"}, runtime)
        if self.is_async:
            return await apart_from_runs(self._tool.ainvoke(call, runtime.config), any_loop=self.any_loop)
        invoke: Callable[..., Any] = self._tool.invoke
        return await in_thread(invoke, call, runtime.config)


def result_of(message: Any, max_bytes: int) -> tuple[Any, str | None]:
    """The result that a ToolMessage carries, and what models see in its place. Raises ValueError."""
    if not isinstance(message, ToolMessage):
        raise ValueError(f"it is a {type(message).__name__}, and a plan has no state for a tool to update")
    artifact, text = message.artifact, message.text
    if isinstance(artifact, Returned):
        # Middleware that has rewritten the text, to redact it say, has the last word.
        if artifact.text != text:
            return to_json(text, max_bytes), None
        # No character takes more than six bytes in JSON.
        is_ready = artifact.copied and 6 * len(text) + 2 <= max_bytes
        return artifact.value if is_ready else to_json(artifact.value, max_bytes), None
    if isinstance(artifact, dict) and artifact.keys() == {"structured_content"}:
        return to_json(artifact["structured_content"], max_bytes), None
    if artifact is not None:
        return to_json(artifact, max_bytes), to_json(text, max_bytes)
    return to_json(text or message.content, max_bytes), None


def _inspected(function: Any) -> Any:
    """At every call, LangChain works out the signature and all annotations, to find the config's parameter."""
    with suppress(NameError, TypeError):
        hints = get_type_hints(function).items()
        function.__signature__ = signature(function)
        function.__annotations__ = {name: hint for name, hint in hints if hint is RunnableConfig}
    return function


def _with_artifact(value: Any) -> tuple[Any, Any]:
    match value:
        case Command(update={"messages": [ToolMessage() as message], **more}) if not more and not value.goto:
            return message, None
    if isinstance(value, ToolMessage | Command):
        return value, None
    try:
        plain = to_json(value)
    except ValueError:
        # result_of() reports it. Raising here would pass a finished write off as a failed one.
        return json.dumps(type(value).__name__), Returned(value, json.dumps(type(value).__name__))
    text = as_text(plain)
    return text, Returned(plain, text, copied=True)


@contextmanager
def _timeouts_unhandled() -> Iterator[None]:
    """`handle_tool_error` would turn a call in doubt into a plain failure."""
    try:
        yield
    except ToolException as error:
        if may_have_run(error):
            raise TimeoutError(str(error)) from error
        raise
