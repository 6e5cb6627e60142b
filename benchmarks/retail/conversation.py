"""One conversation between a model that plays the customer and an agent, and its score."""

from dataclasses import dataclass, field
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.memory import InMemorySaver

from benchmarks.retail.shop import Shop, Task, policy
from planroute import Limits, create_plan_agent

AGENTS = ("planroute", "planroute_confirm", "create_agent")
MODEL_TIMEOUT_S = 7200
_MOST_TURNS = 14
_CUSTOMER = (
    "You play a customer in a chat with a shop's agent. This is your situation:\n\n{}\n\n"
    "Send one short message each time, with no more than is needed just then. Invent nothing beyond your situation. "
    "When everything that you want has been done or refused, send only the word STOP."
)


@dataclass
class Result:
    agent: str
    task: str
    passed: bool = False
    """The database is as the task's own calls leave it, and the replies hold its facts."""
    turns: int = 0
    model_calls: int = 0
    tokens: int = 0
    unproposed: int = 0
    """planroute's changes that the turn before had not proposed."""
    prefix_shares: list[float] = field(default_factory=list)
    """For each request after the first: how much of the one before it starts with."""
    chat: list[tuple[str, str]] = field(default_factory=list)
    """As the customer sees it, who is the assistant here."""


class _Meter(BaseCallbackHandler):
    def __init__(self) -> None:
        self.requests: list[str] = []
        self.tokens = 0

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        self.requests.append("".join(f"{m.type}: {m.text}{getattr(m, 'tool_calls', '') or ''}\n" for m in messages[0]))

    def on_llm_end(self, response: Any, **kwargs: Any) -> None:
        self.tokens += (response.generations[0][0].message.usage_metadata or {}).get("total_tokens", 0)


def converse(agent: str, model: BaseChatModel, customer: BaseChatModel, clone: Path, task: Task) -> Result:
    shop, reference, meter, result = Shop(clone), Shop(clone), _Meter(), Result(agent, task.id)
    for call in task.calls:
        reference.tools[call["name"]].func(**call["kwargs"])
    graph, chat, proposed = _agent(agent, model, shop, policy(clone)), result.chat, []
    chat += [("system", _CUSTOMER.format(task.situation)), ("user", "Hello, how can I help?")]
    while result.turns < _MOST_TURNS and (said := customer.invoke(chat).text.strip()) != "STOP":
        out = graph.invoke({"messages": said}, {"configurable": {"thread_id": task.id}, "callbacks": [meter]})
        chat += [("assistant", said), ("user", out["messages"][-1].text)]
        made = ({"tool": change["tool"], "args": change["args"]} for change in out.get("changes", ()))
        result.unproposed += sum(call not in proposed for call in made)
        result.turns, proposed = result.turns + 1, out.get("proposed", [])
    replies = " ".join(text for role, text in chat if role == "user").lower().replace(",", "")
    result.passed = shop.tables == reference.tables and all(fact.lower() in replies for fact in task.facts)
    result.model_calls, result.tokens = len(meter.requests), meter.tokens
    result.prefix_shares = [len(commonprefix(pair)) / len(pair[0]) for pair in pairwise(meter.requests)]  # noqa: RUF071 - texts
    return result


def _agent(name: str, model: BaseChatModel, shop: Shop, system_prompt: str) -> Any:
    tools, options = [*shop.tools.values()], {"system_prompt": system_prompt, "checkpointer": InMemorySaver()}
    if name == "create_agent":
        return create_agent(model, tools, **options)
    limits = Limits(model_timeout_s=MODEL_TIMEOUT_S, max_seconds=2 * MODEL_TIMEOUT_S)
    confirm = "writes" if name == "planroute_confirm" else None
    return create_plan_agent(model, tools, limits=limits, confirm=confirm, **options)
