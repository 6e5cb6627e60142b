"""The three agents: planroute as it comes, and its peers set up as their docs advise."""

from collections.abc import Callable, Sequence
from typing import Any, get_args

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, ToolErrorMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver

from planroute import create_plan_agent

MAX_MODEL_CALLS = 10
SYSTEM_PROMPT = (
    "Use the tools to do what the user asks. Look up any id or value that you need, and never guess one. "
    "Change only what you were asked to change. When you have finished, reply briefly with the result."
)


def plan_agent(model: BaseChatModel, tools: Sequence[BaseTool]) -> Any:
    """With a checkpointer, so that it can show a write and wait for a yes."""
    return create_plan_agent(model, tools, checkpointer=InMemorySaver())


def tool_loop(model: BaseChatModel, tools: Sequence[BaseTool]) -> Any:
    return create_agent(model, tools, system_prompt=SYSTEM_PROMPT, middleware=_middleware())


def deep_agent(model: BaseChatModel, tools: Sequence[BaseTool]) -> Any:
    """Without its file tools and its subagent, which no task needs and which would fill a small model's prompt."""
    import deepagents

    lean = deepagents.HarnessProfile(
        excluded_tools=frozenset(get_args(deepagents.FsToolName)),
        general_purpose_subagent=deepagents.GeneralPurposeSubagentProfile(enabled=False),
    )
    deepagents.register_harness_profile(model._get_ls_params()["ls_provider"], lean)
    return deepagents.create_deep_agent(model, tools, system_prompt=SYSTEM_PROMPT, middleware=_middleware())


def _middleware() -> list[Any]:
    return [
        ToolErrorMiddleware(lambda error, _: f"Error: {error}"),
        ModelCallLimitMiddleware(run_limit=MAX_MODEL_CALLS),
    ]


AGENTS: dict[str, Callable[[BaseChatModel, Sequence[BaseTool]], Any]] = {
    "planroute": plan_agent,
    "create_agent": tool_loop,
    "deepagents": deep_agent,
}
