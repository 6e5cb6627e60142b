"""ChatOpenAI for compatible servers. It drops a reply's reasoning, which some need back in a tool loop."""

from typing import Any

from langchain_core.messages import BaseMessage
from langchain_openai import ChatOpenAI

from planroute.models.endings import STREAMED_ARGUMENTS

_REASONING = ("reasoning_content", "reasoning", "reasoning_details")
_KEPT = "server_reasoning"


class ReasoningChatOpenAI(ChatOpenAI):
    @classmethod
    def of(cls, model: ChatOpenAI) -> "ReasoningChatOpenAI":
        """A copy with the same settings and clients."""
        copy = model.model_copy()
        object.__setattr__(copy, "__class__", cls)
        assert isinstance(copy, cls)
        return copy

    def _create_chat_result(self, response: Any, *args: Any, **options: Any) -> Any:
        result = super()._create_chat_result(response, *args, **options)
        choices = response["choices"] if isinstance(response, dict) else response.choices
        for generation, choice in zip(result.generations, choices, strict=True):
            _keep(generation.message, dict(dict(choice)["message"]))
        return result

    def _convert_chunk_to_generation_chunk(self, chunk: Any, *args: Any, **options: Any) -> Any:
        generation = super()._convert_chunk_to_generation_chunk(chunk, *args, **options)
        if generation and (choices := chunk.get("choices")):
            _keep(generation.message, choices[0].get("delta") or {})
            # LangChain completes arguments that are cut short, and keeps no trace of what came.
            for call in getattr(generation.message, "tool_call_chunks", ()):
                texts = generation.message.additional_kwargs.setdefault(STREAMED_ARGUMENTS, {})
                texts[str(call["index"])] = texts.get(str(call["index"]), "") + (call["args"] or "")
        return generation

    def _get_request_payload(self, input_: Any, **options: Any) -> Any:
        payload = super()._get_request_payload(input_, **options)
        for message, sent in zip(self._convert_input(input_).to_messages(), payload.get("messages", ()), strict=False):
            sent.update(message.additional_kwargs.get(_KEPT, {}))
        return payload


def _keep(message: BaseMessage, received: dict[str, Any]) -> None:
    if reasoning := {field: received[field] for field in _REASONING if received.get(field) is not None}:
        message.additional_kwargs[_KEPT] = reasoning
