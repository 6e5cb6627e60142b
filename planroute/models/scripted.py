"""A model that says what it is told to, for testing control flow. Nothing ever falls back to it."""

import threading
import uuid
from collections import Counter
from dataclasses import dataclass
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field, PrivateAttr

from planroute.models.typed import TypedChatModel
from planroute.state.errors import SetupError
from planroute.state.values import Schema, as_text


@dataclass(frozen=True)
class ScriptedRequest:
    """One call to the scripted model."""

    role: str | None
    step: str | None
    candidate: int | None
    messages: list[BaseMessage]
    tools: list[str]
    schema: Schema | None

    @property
    def text(self) -> str:
        return "\n".join(message.text for message in self.messages)


def tool_call(name: str, /, **args: Any) -> AIMessage:
    """A scripted worker's call of one tool."""
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call_{uuid.uuid4().hex[:12]}"}])


class ScriptedModel(TypedChatModel):
    """Replies from a script: a list, a function of the request, or a dict from role to either.

    A reply is a text, a JSON value, an `AIMessage`, an exception to raise, or a function that returns one.
    A list is used up in order; any other value answers every time. Token counts are estimates.
    """

    script: Any
    requests: list[ScriptedRequest] = Field(default_factory=list, repr=False)
    """Every call so far."""
    _used: Counter[str | None] = PrivateAttr(default_factory=Counter)
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)

    def __init__(self, script: Any = None, /, **by_role: Any) -> None:
        super().__init__(script=by_role if script is None else script)  # type: ignore[call-arg]

    @property
    def _llm_type(self) -> str:
        return "planroute-scripted"

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        labels = run_manager.metadata if run_manager else {}
        role, step, candidate = (labels.get(f"planroute_{key}") for key in ("role", "step", "candidate"))
        tools = [tool["name"] for tool in kwargs.get("tools", ())]
        request = ScriptedRequest(role, step, candidate, messages, tools, kwargs.get("schema"))
        reply = self._next(request)
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, BaseException):
            raise reply
        message = reply.model_copy() if isinstance(reply, AIMessage) else AIMessage(as_text(reply))
        read, written = count_tokens_approximately(messages), count_tokens_approximately([message])
        message.usage_metadata = {
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
        }
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _next(self, request: ScriptedRequest) -> Any:
        by_role = isinstance(self.script, dict)
        script, role = (self.script.get(request.role, []), request.role) if by_role else (self.script, None)
        with self._lock:
            self.requests.append(request)
            if not isinstance(script, list):
                return script
            self._used[role] += 1
            if self._used[role] > len(script):
                raise SetupError(f"The script has no reply left for the role {request.role!r}.")
            return script[self._used[role] - 1]
