"""Model servers as they are. What to send to each, and how to read what comes back."""

import json
import re
from collections.abc import Sequence
from typing import Any

from langchain_core.exceptions import (
    ContextOverflowError,
    ModelAuthenticationError,
    ModelInvalidRequestError,
    ModelNotFoundError,
    ModelPermissionDeniedError,
)
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.tool import invalid_tool_call
from langchain_core.runnables import Runnable, RunnableSequence
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import SecretStr

from planroute.models.endings import fault_of
from planroute.models.json_calls import plain_chat, with_call
from planroute.runtime.secrets import error_text
from planroute.state.errors import SetupError
from planroute.state.values import Schema, object_schema, to_json

# Ways to get JSON, best first. A request never has both tools and a response schema: some servers would
# drop the tool calls.
SCHEMA_METHODS = ("structured_output", "forced_tool", "prompt")
TOOL_METHODS = ("forced_choice", "free_choice", "json_calls")

_THINKING = re.compile(r"\A\s*(?:<think(?:ing)?>)?.*?</think(?:ing)?>", re.DOTALL)
_MOST_JSON_STARTS = 20


def prepared(
    model: Any, method: str, messages: list[BaseMessage], schema: Schema | None, tools: Sequence[Any]
) -> tuple[Runnable[Any, Any], list[BaseMessage]]:
    """What to invoke, and with which messages. Raises NotImplementedError if the model lacks the method."""
    if method == "json_calls":
        functions = [convert_to_openai_tool(tool)["function"] for tool in tools]
        # Servers take no union at the root.
        calls = object_schema(
            "call",
            name={"type": "string", "enum": [each["name"] for each in functions]},
            arguments={"anyOf": [each["parameters"] for each in functions]},
        )
        return prepared(model, "structured_output", plain_chat(messages, functions, may_reply=False), calls, ())
    if schema is None:
        forced = {"tool_choice": "any"} if method == "forced_choice" else {}
        return model.bind_tools(tools, **forced) if tools else model, messages
    if method == "structured_output":
        chain = model.with_structured_output(schema)
        if not isinstance(chain, RunnableSequence):
            raise NotImplementedError
        # The model without its parser, which would complete cut-off JSON and hide the token counts.
        return chain.first, messages
    if method == "forced_tool":
        return model.bind_tools([schema], tool_choice=schema["title"]), messages
    ask = f"\n\nReply with one JSON object that fits this schema, and nothing else:\n{json.dumps(schema)}"
    last = messages[-1].content
    content = last + ask if isinstance(last, str) else [*last, {"type": "text", "text": ask}]
    return model, [*messages[:-1], HumanMessage(content)]


def with_cache_marks(model: Any, messages: list[BaseMessage], settings: dict[str, Any]) -> list[BaseMessage]:
    """Anthropic caches a prefix only up to a mark. One follows the tools, and one ends the request."""
    if "anthropic" not in getattr(model, "_llm_type", ""):
        return messages
    # Marks must not differ in their lifetime, so that of caching middleware wins.
    own = (block.get("cache_control") for block in messages[0].content if isinstance(block, dict))
    mark = settings.get("cache_control") or next(filter(None, own), {"type": "ephemeral"})

    def marked(message: BaseMessage) -> BaseMessage:
        blocks = [message.content] if isinstance(message.content, str) else message.content
        *others, last = ({"type": "text", "text": block} if isinstance(block, str) else block for block in blocks)
        return message.model_copy(update={"content": [*others, {**last, "cache_control": mark}]})

    return [marked(messages[0]), *messages[1:-1], messages[-1] if "cache_control" in settings else marked(messages[-1])]


def methods_for(schema: Schema | None, tools: Sequence[Any]) -> Sequence[str]:
    return SCHEMA_METHODS if schema else TOOL_METHODS if tools else ["text"]


def received(method: str, reply: AIMessage) -> AIMessage:
    if method != "json_calls" or fault_of(reply):
        return reply
    try:
        return with_call(reply, json_of(reply))
    except ValueError:
        # As plain text, a broken call would pass for the step's result.
        return reply.model_copy(update={"invalid_tool_calls": [invalid_tool_call(args=reply.text, id="call")]})


def refuses_method(error: Exception) -> bool:
    """Whether another way of asking may work."""
    if isinstance(error, ContextOverflowError):
        return False
    refused = isinstance(error, NotImplementedError | ModelInvalidRequestError)
    return refused or getattr(error, "status_code", None) in (400, 422, 501)


def error_line(error: Exception, model: Any) -> str:
    """Servers quote the key that they were sent."""
    fields = vars(getattr(model, "bound", model)).values()
    return error_text(error, [field.get_secret_value() for field in fields if isinstance(field, SecretStr)])


def failure(error: Exception, model: Any) -> str:
    """A failed call as one line without the key. Raises SetupError if no later call can do better."""
    if isinstance(error, SetupError):
        raise error
    text, status = error_line(error, model), getattr(error, "status_code", None)
    if isinstance(error, ModelAuthenticationError | ModelPermissionDeniedError) or status in (401, 403):
        raise SetupError(f"The model server refused the API key. Check the key and the base URL. ({text})") from None
    if isinstance(error, ModelNotFoundError) or status == 404:
        raise SetupError(f"The model server has no such model. Check its name and the base URL. ({text})") from None
    return text


def text_of(reply: AIMessage) -> str:
    """What the model said after its thinking."""
    text = reply.text.encode(errors="replace").decode().strip()
    if not text.startswith("{"):
        text = _THINKING.sub("", text).strip()
    return "" if text.startswith("<think") else text


def json_of(reply: AIMessage) -> dict[str, Any]:
    """The JSON object in a reply, wherever the server put it. Raises ValueError."""
    if reply.tool_calls:
        return dict(to_json(reply.tool_calls[0]["args"]))
    text = text_of(reply) or "".join(call["args"] or "" for call in reply.invalid_tool_calls)
    if not text:
        raise ValueError("the reply was empty: its content was null, or held only reasoning")
    start = text.find("{")
    for _ in range(_MOST_JSON_STARTS):
        if start < 0:
            break
        try:
            return dict(to_json(json.JSONDecoder().raw_decode(text, start)[0]))
        except RecursionError:
            raise ValueError("the reply is nested too deeply") from None
        except json.JSONDecodeError as error:
            # Braces in prose are passed over. A broken object is not: a part of it might parse.
            if text[start + 1 :].lstrip().startswith('"'):
                raise ValueError(f"the reply is not valid JSON: {error}") from None
            start = text.find("{", start + 1)
    raise ValueError("the reply holds no JSON object")
