"""The embedded model: a LangChain chat model that needs no key and no server."""

import json
import uuid
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from planroute.models.engine import Engine, engine
from planroute.models.typed import TypedChatModel
from planroute.state.values import Schema, object_schema

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"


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
        response = self.load().complete(
            _chat(messages, tools, may_reply=choice in (None, "auto")),
            _call_schema(kwargs.get("callable", tools), choice) if tools else kwargs.get("schema"),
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
            said = json.loads(message.text)
            message.content = said.get("reply", "")
            if "name" in said:
                call_id = f"call_{uuid.uuid4().hex[:12]}"
                message.tool_calls = [
                    {"name": said["name"], "args": said["arguments"], "id": call_id, "type": "tool_call"}
                ]
        return ChatResult(generations=[ChatGeneration(message=message)])


def _call_schema(tools: list[Schema], choice: Any) -> Schema:
    named = [tool for tool in tools if tool["name"] == choice]
    options = [
        object_schema(name={"const": tool["name"]}, arguments={"additionalProperties": False, **tool["parameters"]})
        for tool in named or tools
    ]
    return {"anyOf": [*options, object_schema(reply={"type": "string"})] if choice in (None, "auto") else options}


def _chat(messages: list[BaseMessage], tools: list[Schema], *, may_reply: bool) -> list[dict[str, str]]:
    """The messages in the three roles that every chat template knows."""
    system: list[str] = [message.text for message in messages if isinstance(message, SystemMessage)]
    if tools:
        system.append("You have these tools:\n" + "\n".join(map(json.dumps, tools)))
        system.append('To call one, write {"name": …, "arguments": {…}}. You then get its result.')
        if may_reply:
            system.append('When you have done all that was asked, write {"reply": …}.')
    chat = [{"role": "system", "content": "\n\n".join(system) or "You are a helpful assistant."}]
    for message in messages:
        if isinstance(message, AIMessage):
            calls = [json.dumps({"name": call["name"], "arguments": call["args"]}) for call in message.tool_calls]
            chat.append({"role": "assistant", "content": "\n".join(calls) or message.text})
        elif isinstance(message, ToolMessage):
            chat.append({"role": "user", "content": f"<tool_response>\n{message.text}\n</tool_response>"})
        elif not isinstance(message, SystemMessage):
            chat.append({"role": "user", "content": message.text})
    return chat
