"""The embedded model: a LangChain chat model that needs no key and no server."""

import hashlib
import json
import threading
from pathlib import Path
from typing import Any, ClassVar

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import ModelProfile
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field

from planroute.models.engine import Completion, Engine, engine
from planroute.models.json_calls import call_schema, plain_chat, with_call
from planroute.models.typed import TypedChatModel
from planroute.runtime.files import write_whole
from planroute.state.values import Schema

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
# The default model takes more, but a CPU reads only some fifty tokens a second.
_PROMPT_TOKENS = 16_384
_ROLES = {"system": "system", "human": "user", "ai": "assistant"}
# Rivals send equal requests at once, and the engine takes one at a time anyway.
_remembering = threading.Lock()


class LocalModel(TypedChatModel):
    """Runs a safetensors model on this machine. It loads on first use.

    Schemas and tool calls are enforced while decoding, so they work with any chat template.
    """

    takes_grammar: ClassVar[bool] = True

    profile: ModelProfile | None = Field(
        default_factory=lambda: ModelProfile(max_input_tokens=_PROMPT_TOKENS), exclude=True
    )
    model: str = DEFAULT_MODEL
    """A name on the Hugging Face hub, or a folder."""
    quantization: str | None = "Q8_0"
    temperature: float = 0.0
    max_tokens: int = 1024
    replies: Path | None = None
    """A folder in which replies at temperature 0 are kept, so that an equal request is not worked out again."""

    @property
    def _llm_type(self) -> str:
        return "planroute-local"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return self.model_dump(include={"model", "quantization", "temperature", "max_tokens"})

    def load(self) -> Engine:
        return engine(self.model, self.quantization)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        choice = kwargs.get("tool_choice")
        tools = [] if choice == "none" else kwargs.get("tools") or []
        may_reply, schema = choice in (None, "auto"), kwargs.get("lark") or kwargs.get("schema")
        if tools:
            allowed = [tool for tool in tools if tool["name"] == choice] or kwargs.get("callable", tools)
            schema = call_schema(allowed, may_reply=may_reply)
        chat = plain_chat(messages, tools, may_reply=may_reply)
        said = self._complete([{"role": _ROLES[each.type], "content": str(each.text)} for each in chat], schema, stop)
        message = AIMessage(
            said.text.strip(),
            response_metadata={"model_name": self.model, "finish_reason": said.finish_reason},
            usage_metadata={
                "input_tokens": said.input_tokens,
                "output_tokens": said.output_tokens,
                "total_tokens": said.input_tokens + said.output_tokens,
            },
        )
        if tools and said.finish_reason != "length":
            message = with_call(message, json.loads(message.text))
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _complete(self, chat: list[dict[str, str]], schema: Schema | str | None, stop: list[str] | None) -> Completion:
        def generate() -> Completion:
            sampling = {"temperature": self.temperature, "max_tokens": self.max_tokens, "stop_seqs": stop}
            return self.load().complete(chat, schema, **sampling)

        if self.replies is None or self.temperature:
            return generate()
        request = json.dumps([self._identifying_params, chat, schema, stop])
        path = self.replies / f"{hashlib.sha256(request.encode()).hexdigest()}.json"
        with _remembering:
            if not path.exists():
                write_whole(path, json.dumps(generate()))
        return Completion(*json.loads(path.read_bytes()))
