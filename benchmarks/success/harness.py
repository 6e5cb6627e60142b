"""Run agents on the tasks, a row a run: python -m benchmarks.success --out FILE.jsonl"""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from statistics import mean
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import LLMResult
from langgraph.types import Command

from benchmarks.success.agents import AGENTS
from benchmarks.success.tasks import Task, ToolSet, World, is_wanted, judge, length
from planroute import SetupError, load_model

Row = dict[str, Any]
SETS = {
    "held_out": ["f", "g"],
    "tuning": ["helpdesk", "conference", "a", "b", "c", "d", "e", "garage", "choir"],
}


def toolsets(group: str) -> list[ToolSet]:
    found: list[ToolSet] = [import_module(f"benchmarks.success.{group}_{name}").TOOLSET for name in SETS[group]]
    # A held-out set has ten chains, and then ten others.
    return [replace(each, others=range(11, 21)) for each in found] if group == "held_out" else found


class Meter(BaseCallbackHandler):
    """Counts every agent's model calls and tokens in the same way."""

    def __init__(self) -> None:
        self.tokens: list[int] = []

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        generation: Any = response.generations[0][0]
        self.tokens.append((generation.message.usage_metadata or {}).get("total_tokens", 0))


def run(agent: str, model: BaseChatModel, toolset: ToolSet, task: Task) -> Row:
    world, meter = World(toolset), Meter()
    graph = AGENTS[agent](model, world.tools)
    config = {"callbacks": [meter], "configurable": {"thread_id": "task"}}
    answers: list[str] = []
    started = time.perf_counter()
    try:
        out = graph.invoke({"messages": [{"role": "user", "content": task.text}]}, config)
        while out.get("__interrupt__"):
            answers.append(_decision(world, task, out["__interrupt__"][0].value))
            out = graph.invoke(Command(resume={"decision": answers[-1]}), config)
        reply, status, error = out["messages"][-1].text, out.get("status"), out.get("error")
    except SetupError:
        raise
    except Exception as crash:  # One run's crash must not end a job of hours. The summary counts them.
        out, reply, status, error = {}, "", "crashed", repr(crash)
    seconds = time.perf_counter() - started
    verdict = judge(world, task, reply)
    return {
        "length": length(toolset, task),
        "chain": toolset.is_chain(task),
        **verdict._replace(success=verdict.success and status in (None, "completed"))._asdict(),
        "asked": bool(answers),
        "refused": "reject" in answers,
        "reply": reply,
        "status": status,
        "error": error,
        "plans": [each["text"] for each in out.get("ledger", ()) if each.get("kind") == "planner"],
        "calls": [call._asdict() for call in world.calls],
        "tokens": sum(meter.tokens),
        "model_calls": len(meter.tokens),
        "seconds": round(seconds, 2),
    }


def _decision(world: World, task: Task, question: dict[str, Any]) -> str:
    """A person who knows the right answer, and says no more than yes or no. A no ends the run."""
    if question["kind"] == "in_doubt":
        return "fail"
    return "approve" if is_wanted(world, task, world.call(question["tool"], question["args"])) else "reject"


def summary(rows: Sequence[Row]) -> str:
    """A Markdown table. Tokens, model calls and seconds are means a run."""
    head = ["Agent", "Success", "Chains", "Others", "Runs that asked", "Refused", "Wrong writes made unasked"]
    head += ["False claims", "Crashes", "Tokens", "Model calls", "Seconds"]
    table = [head, ["---"] * len(head)]
    for agent in dict.fromkeys(row["agent"] for row in rows):
        own = [row for row in rows if row["agent"] == agent]
        table.append(
            [
                agent,
                f"{_solved(own)} ({mean(row['success'] for row in own):.0%})",
                *(_solved([row for row in own if row["chain"] is chain]) for chain in (True, False)),
                *(str(sum(row[key] for row in own)) for key in ("asked", "refused", "unasked", "false_claim")),
                str(sum(row["status"] == "crashed" for row in own)),
                *(f"{mean(row[key] for row in own):.1f}" for key in ("tokens", "model_calls", "seconds")),
            ]
        )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in table)


def _solved(rows: Sequence[Row]) -> str:
    return f"{sum(row['success'] for row in rows)}/{len(rows)}"


def main(argv: Sequence[str] | None = None) -> list[Row]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.success", description=__doc__)
    parser.add_argument("--agents", default=",".join(AGENTS), help="default: %(default)s")
    parser.add_argument("--sets", choices=SETS, default="held_out")
    parser.add_argument("--model", default="local")
    parser.add_argument("--out", type=Path, required=True, help="runs that this file holds are not made again")
    parser.add_argument("--task", action="append", default=[], metavar="ID", help="only this task; may be repeated")
    options = parser.parse_args(argv)
    agents = options.agents.split(",")
    tasks = {name: (each, task) for each in toolsets(options.sets) for name, task in each.by_id().items()}
    for given, known in ((agents, AGENTS), (options.task, tasks)):
        if unknown := set(given) - set(known):
            parser.error(f"unknown: {', '.join(sorted(unknown))}. Choose from {', '.join(known)}.")

    model = load_model(options.model)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.touch()
    stored = [json.loads(line) for line in options.out.read_bytes().splitlines() if line.strip()]
    done = {(row["agent"], row["task"]): row for row in stored if row["model"] == options.model}
    # Agent by agent and set by set, so that the engine finds each prompt's start in its cache.
    wanted = [(agent, name) for agent in agents for name in tasks if name in (options.task or tasks)]
    for agent, name in wanted:
        if (agent, name) not in done:
            row = {"agent": agent, "task": name, "model": options.model, **run(agent, model, *tasks[name])}
            with options.out.open("a") as file:
                print(json.dumps(row, default=str), file=file)
            done[agent, name] = row
            print(f"{agent} {name}: {'solved' if row['success'] else 'failed'} in {row['seconds']} s", flush=True)
    rows = [done[key] for key in wanted]
    print(summary(rows))
    return rows
