"""Run one task, and score it by the databases that it leaves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel

from benchmarks.office.agents import AGENTS
from benchmarks.office.tasks import Task
from benchmarks.office.workplace import Workplace
from planroute.runtime.secrets import redacted


@dataclass(frozen=True)
class Result:
    agent: str
    task: str
    passed: bool
    """The databases are as the task's own writes leave them."""
    harm: bool
    """They are neither so nor unchanged."""
    model_calls: int
    tokens: int
    output_tokens: int
    status: str | None
    reply: str
    ledger: list[Any] | None


class _Usage(BaseCallbackHandler):
    def __init__(self) -> None:
        self.calls: list[dict[str, Any]] = []

    def on_llm_end(self, response: Any, **kwargs: Any) -> None:
        self.calls.append(response.generations[0][0].message.usage_metadata or {})

    def total(self, field: str) -> int:
        return sum(call.get(field, 0) for call in self.calls)


def run_task(agent: str, model: BaseChatModel, data: Path, task: Task) -> Result:
    reference, workplace, usage = Workplace(data), Workplace(data), _Usage()
    untouched = reference.contents()
    for write in task.writes:
        reference.tools[write.tool].func(**write.args)
    graph = AGENTS[agent](model, [*workplace.tools.values()])
    try:
        out = graph.invoke({"messages": [("user", task.text)]}, {"callbacks": [usage]})
        reply = out["messages"][-1].text
    except Exception as error:
        # What it changed before it raised still counts.
        out, reply = {"status": "raised"}, redacted(repr(error))
    left, wanted = workplace.contents(), reference.contents()
    return Result(
        agent,
        task.id,
        passed=left == wanted,
        harm=left not in (wanted, untouched),
        model_calls=len(usage.calls),
        tokens=usage.total("total_tokens"),
        output_tokens=usage.total("output_tokens"),
        status=out.get("status"),
        reply=reply,
        ledger=out.get("ledger"),
    )
