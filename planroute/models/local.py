"""The embedded model: a LangChain chat model that needs no key and no server."""

import json
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from planroute.models.engine import Engine, engine
from planroute.models.json_calls import call_schema, plain_chat, with_call
from planroute.models.typed import TypedChatModel

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
_ROLES = {"system": "system", "human": "user", "ai": "assistant"}


class LocalModel(TypedChatModel):
    """Runs a safetensors model in this process. It loads on first use.

    Schemas and tool calls are enforced while decoding, so they work with any chat template.
    """

    model: str = DEFAULT_MODEL
    """A name on the Hugging Face hub, or a folder."""
    quantization: str = "Q8_0"
    temperature: float = 0.0
    max_tokens: int = 1024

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
        may_reply, schema = choice in (None, "auto"), kwargs.get("schema")
        if tools:
            allowed = [tool for tool in tools if tool["name"] == choice] or kwargs.get("callable", tools)
            schema = call_schema(allowed, may_reply=may_reply)
        chat = plain_chat(messages, tools, may_reply=may_reply)
        response = self.load().complete(
            [{"role": _ROLES[message.type], "content": str(message.text)} for message in chat],
            schema,
            temperature=self.temperature,
            max_tokens=self.max_tokens,
            stop_seqs=stop,
        )
        first, usage = response.choices[0], response.usage
        message = AIMessage(
            (first.message.content or "").strip(),
            response_metadata={"model_name": self.model, "finish_reason": first.finish_reason},
            usage_metadata={
                "input_tokens": usage.prompt_tokens,
                "output_tokens": usage.completion_tokens,
                "total_tokens": usage.total_tokens,
            },
        )
        if tools and first.finish_reason != "length":
            message = with_call(message, json.loads(message.text))
        return ChatResult(generations=[ChatGeneration(message=message)])
