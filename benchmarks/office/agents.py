"""The three agents. All get the same model, tools and system prompt."""

from collections.abc import Callable
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from planroute import Limits, create_plan_agent

SYSTEM_PROMPT = (
    "Today is Thursday, 2023-11-30, and the time is 00:00:00. "
    "Meetings must not start before 9am or end after 6pm. "
    "Analytics data ends with yesterday. "
    "The user is away, and cannot answer questions."
)
MODEL_TIMEOUT_S = 7200
"""So long that a slow or busy server fails no task."""


def _planroute(model: BaseChatModel, tools: list[BaseTool]) -> Any:
    limits = Limits(model_timeout_s=MODEL_TIMEOUT_S, max_seconds=2 * MODEL_TIMEOUT_S)
    return create_plan_agent(model, tools, system_prompt=SYSTEM_PROMPT, limits=limits)


def _create_agent(model: BaseChatModel, tools: list[BaseTool], *middleware: Any) -> Any:
    # With no retry, this shows the model a tool's exception, which would otherwise end the run.
    errors_as_messages = ToolRetryMiddleware(max_retries=0)
    return create_agent(model, tools, system_prompt=SYSTEM_PROMPT, middleware=[errors_as_messages, *middleware])


def _code_mode(model: BaseChatModel, tools: list[BaseTool]) -> Any:
    """The model has one tool, which runs JavaScript that calls the others."""
    from langchain_quickjs import CodeInterpreterMiddleware

    return _create_agent(model, [], CodeInterpreterMiddleware(ptc=[*tools], timeout=120))


AGENTS: dict[str, Callable[[BaseChatModel, list[BaseTool]], Any]] = {
    "planroute": _planroute,
    "create_agent": _create_agent,
    "code_mode": _code_mode,
}
