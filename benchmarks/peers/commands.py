"""The command line: how soon it starts, and the audit."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peers import app
from benchmarks.peers.figures import Figure, Goal
from planroute.audit import audit as audited
from planroute.audit import read_traces, summarize
from tests.openai_server import OpenAIServer

_REPEATS = 9
_BARE_REQUEST = """
import gc, sys
gc.disable()
import langgraph.graph
from langchain_openai import ChatOpenAI
ChatOpenAI(model="scripted", base_url=sys.argv[1]).invoke("Hello.")
"""


def _python(*args: object, check: bool = True) -> None:
    # An installed package has its bytecode, and this one gets it at its first run.
    env = {**os.environ, "OPENAI_API_KEY": "unused", "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run(
        [sys.executable, *map(str, args)], check=check, capture_output=True, env=env, stdin=subprocess.DEVNULL
    )


def command_seconds(*args: object, succeeds: bool = True) -> float:
    """The CPU seconds of one command, from its start to its exit."""
    before = os.times()
    _python("-m", "planroute", *args, check=succeeds)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def audit() -> Iterator[Figure]:
    """The audit of planroute's own runs, from the file to the summary. For other traces, see audit.py."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "runs.jsonl")
        for runs, length in ((1, 4), (1, 1000), (1000, 10)):
            ledger = app.plain.invoke({"messages": app.task(length)})["ledger"]
            file.write_text(f"{json.dumps({'ledger': ledger})}\n" * runs)
            started = time.process_time()
            summarize(map(audited, read_traces(file)))
            seconds = {
                "Python": time.process_time() - started,
                "command line": command_seconds("audit", file),
                "command line, with --html": command_seconds("audit", file, "--html", file.with_suffix(".html")),
            }
            yield Figure(f"The audit of {runs:,} x {length:,} calls: CPU", seconds, "s")


def start() -> Iterator[Figure]:
    """`planroute --help`, and `planroute run` up to its first request."""
    walls, cpus = [], []
    for _ in range(_REPEATS):
        started = time.perf_counter()
        cpus.append(command_seconds("--help"))
        walls.append(time.perf_counter() - started)
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    yield Figure("planroute --help", {"CPU": cpu}, "s", Goal("wall time", wall, 0.3))

    with OpenAIServer() as server, tempfile.TemporaryDirectory() as folder:
        run = ["run", "Hello.", "--model", "openai:scripted", "--base-url", server.url, "--db", f"{folder}/runs.db"]
        scripts = {"planroute run": ["-m", "planroute", *run], "only its libraries": ["-c", _BARE_REQUEST, server.url]}
        rounds = [{name: _until_asked(server, *args) for name, args in scripts.items()} for _ in range(_REPEATS)]
        server.shutdown()
    waits = {name: statistics.median(each[name] for each in rounds) for name in scripts}
    yield Figure("The time to the first request", waits, "s", Goal("planroute's", waits["planroute run"], 1))


def _until_asked(server: OpenAIServer, *args: object) -> float:
    asked, started = [], time.perf_counter()

    def reply(request: object) -> str:
        asked.append(time.perf_counter())
        return "Hello."

    server.replies = reply
    _python(*args)
    return asked[0] - started
