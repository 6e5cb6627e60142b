"""What planroute itself costs, with a scripted model and SQLite: python -m benchmarks.overhead"""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from planroute import Limits, create_plan_agent, read_only
from tests.world import MODES, THREAD, script, step

LIMITS = Limits(max_steps=1000, max_tool_calls=5000, max_model_calls=5000)


def write(n: int) -> dict:
    """Give the next number, and 1 KB."""
    return {"n": n + 1, "text": "x" * 1000}


@read_only
def read(n: int) -> dict:
    """Give the next number, and 1 KB."""
    return write(n)


tools = [read, write]


def chain(tool, length):
    steps = [step(f"s{i}", tool, n=f"${{s{i - 1}.n}}" if i else 0) for i in range(length)]
    return {"steps": steps, "answer": "done"}


@contextmanager
def measured(label, count):
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        yield f"{folder}/runs.db"
        seconds = time.perf_counter() - started
        stored = sum(file.stat().st_size for file in Path(folder).glob("runs.db*"))
    print(f"{label:<40} {1000 * seconds / count:7.2f} ms {stored / count / 1000:7.1f} KB", flush=True)


def invoke(database, task, model="local", turns=1):
    with SqliteSaver.from_conn_string(database) as saver:
        agent = create_plan_agent(model, tools, checkpointer=saver, limits=LIMITS)
        for _ in range(turns):
            assert agent.invoke(task, THREAD)["status"] == "completed"


async def ainvoke(database, task):
    async with AsyncSqliteSaver.from_conn_string(database) as saver:
        agent = create_plan_agent("local", tools, checkpointer=saver, limits=LIMITS)
        assert (await agent.ainvoke(task, THREAD))["status"] == "completed"


def command_line(database, plan):
    file = Path(database).with_name("plan.json")
    file.write_text(json.dumps(plan))
    options = ["--plan", file, "--tools", "benchmarks.overhead", "--db", database, "--yes"]
    limits = ["--limit", "max_steps=1000", "--limit", "max_tool_calls=1000"]
    subprocess.run([sys.executable, "-m", "planroute", "run", *options, *limits], check=True, capture_output=True)


if __name__ == "__main__":
    invoke(":memory:", {"plan": chain("read", 1)})
    for tool in ("read", "write"):
        for length in (10, 100, 1000):
            plan = chain(tool, length)
            with measured(f"{length} {tool}s, invoke", length) as database:
                invoke(database, {"plan": plan})
            with measured(f"{length} {tool}s, ainvoke", length) as database:
                asyncio.run(ainvoke(database, {"plan": plan}))
            with measured(f"{length} {tool}s, command line", length) as database:
                command_line(database, plan)
    for mode in MODES:
        for length in (10, 100):
            model = script(*(step(f"s{i}", ("read", "write")[i % 2], n=i) for i in range(length)))
            with measured(f"{length} steps, {mode}", length) as database:
                invoke(database, {"messages": "Go.", "mode": mode}, model)
    for turns in (10, 100, 300):
        with measured(f"{turns} turns of 3 reads", turns) as database:
            invoke(database, {"messages": "Go.", "plan": chain("read", 3)}, turns=turns)
