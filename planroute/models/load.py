"""From a string to a chat model."""

import os
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable

from planroute.runtime.secrets import redacted
from planroute.state.errors import SetupError


def load_model(name: str = "local", **settings: Any) -> BaseChatModel:
    """Build a chat model. Nothing is picked because of what the environment holds.

    Args:
        name: `"local"`, `"local:HUB_NAME_OR_FOLDER"`, `"openai:NAME"`, or any other `"provider:NAME"` that
            LangChain's `init_chat_model` knows.
        settings: For the model's class, such as `base_url`, `api_key` or `temperature`.
    """
    provider, _, model = name.partition(":")
    if provider == "local":
        from planroute.models.local import DEFAULT_MODEL, LocalModel

        return LocalModel(model=model or DEFAULT_MODEL, **settings)
    if not model:
        raise SetupError(
            f'{name!r} names no model. Use "local", "local:HUB_NAME_OR_FOLDER" or "provider:NAME", '
            'such as "openai:gpt-5-mini".'
        )
    if provider == "openai":
        return _openai(model, settings)
    from langchain.chat_models import init_chat_model

    try:
        loaded: BaseChatModel = init_chat_model(model, model_provider=provider, **settings)
    except (ImportError, ValueError) as error:
        raise SetupError(redacted(f"Cannot load {name!r}: {error}")) from error
    return loaded


def chat_model(model: str | BaseChatModel) -> BaseChatModel:
    """The model that an agent was given, ready for use."""
    if not isinstance(model, str | Runnable):
        raise SetupError(f'A model is a LangChain chat model or a string such as "local", not {model!r}.')
    loaded: Any = load_model(model) if isinstance(model, str) else model
    # By name, since importing the OpenAI client takes a second.
    if type(loaded).__module__ == "langchain_openai.chat_models.base" and type(loaded).__name__ == "ChatOpenAI":
        from planroute.models.openai import ReasoningChatOpenAI

        loaded = ReasoningChatOpenAI.of(loaded)
    return cast(BaseChatModel, loaded)


def _openai(model: str, settings: dict[str, Any]) -> BaseChatModel:
    from langchain_openai import ChatOpenAI

    # The client has no timeout of its own, and reports no tokens in a stream unless asked.
    defaults: dict[str, Any] = {"timeout": 180, "max_retries": 4, "stream_usage": True}
    if not (settings.get("api_key") or os.environ.get("OPENAI_API_KEY")):
        if not (settings.get("base_url") or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")):
            raise SetupError("Set OPENAI_API_KEY, or give the base URL of a compatible server.")
        # The client insists on a key, which servers such as Ollama and vLLM do not need.
        settings = {**settings, "api_key": "none"}
    return ChatOpenAI(model=model, **{**defaults, **settings})
