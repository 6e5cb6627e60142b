"""planroute alone: each feature through Python, a server and the command line, on a small job and a large one."""

import json
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from benchmarks.peers import app
from benchmarks.peers.commands import command_seconds
from benchmarks.peers.contenders import LIMITS
from benchmarks.peers.figures import Figure, cpu_of
from planroute import MCPTools
from planroute.state.modes import MODES
from planroute.tools.tool import RUN_PLAN
from tests.dev_server import langgraph_dev
from tests.openai_server import OpenAIServer, all_roles, calls, tagged
from tests.world import step

_LENGTHS = (4, 200)

Send = Callable[..., dict[str, Any]]
"""Makes one run on a thread, from an `input` or a `resume`, and gives the state."""


@dataclass(frozen=True)
class Feature:
    name: str
    commands: list[list[str]]
    """What follows `planroute`, up to the options that all have. None are listed if it has no such feature."""
    graph: str = "plain"
    given: dict[str, Any] = field(default_factory=dict)
    stream: tuple[str, ...] = ("values",)

    @property
    def mode(self) -> str:
        return self.given.get("mode", "predefined")

    def run(self, send: Send, length: int) -> None:
        out = send(input={"messages": app.task(length), **self.given})
        if out["proposed"]:
            out = send(input={"confirm": True})
        elif out["status"] == "running":
            out = send(resume={"decisions": [{"type": "approve"}] * (length // 2)})
        assert (out["status"], len(out["changes"])) == ("completed", length // 2), out["error"]


_FEATURES = (
    *(Feature(mode, [["run", "--yes", "--mode", mode]], given={"mode": mode}) for mode in MODES),
    Feature("a proposal and its yes", [["run", "--dry-run"], ["apply"]], given={"dry_run": True}),
    Feature("a batch of approvals", [["run"], ["resume", "--decision", "approve", "--all"]], "approving"),
    Feature("middleware", [], "with_middleware"),
    Feature("a chat UI's stream", [], stream=("values", "messages")),
    Feature("tools over MCP", [["run", "--yes"]], "over_mcp"),
)


def features() -> Iterator[Figure]:
    """Each mode, proposals, approvals, middleware, a chat UI's stream and MCP, on 4 calls and on 200."""
    with tempfile.TemporaryDirectory() as folder:
        for name, interface in (("Python", _python), ("langgraph dev", _server), ("the command line", _command_line)):
            with ExitStack() as stack:
                seconds_of = interface(stack, Path(folder))
                for length in (2, *_LENGTHS):
                    costs = {each.name: 1000 * took for each in _FEATURES if (took := seconds_of(each, length))}
                    if length in _LENGTHS:
                        yield Figure(f"{length} calls through {name}: CPU", costs, "ms")


def _python(stack: ExitStack, folder: Path) -> Callable[[Feature, int], float | None]:
    saver = stack.enter_context(SqliteSaver.from_conn_string(str(folder / "python.db")))
    graphs = vars(app) | {"over_mcp": app.agent(stack.enter_context(MCPTools(app.MCP_CONFIG)))}

    def send(feature: Feature, thread: str, input: Any = None, resume: Any = None) -> Any:
        graph = graphs[feature.graph].copy({"checkpointer": saver})
        given, config = input or Command(resume=resume), {"configurable": {"thread_id": thread}}
        if len(feature.stream) == 1:
            return graph.invoke(given, config)
        return dict(graph.stream(given, config, stream_mode=[*feature.stream]))["values"]

    return lambda feature, length: cpu_of(partial(feature.run, partial(send, feature, uuid.uuid4().hex), length))


def _server(stack: ExitStack, folder: Path) -> Callable[[Feature, int], float | None]:
    graphs = {name: f"{app.__name__}:{name}" for name in ("plain", "approving", "with_middleware")}
    graphs["over_mcp"] = "benchmarks.peers.served_mcp:over_mcp"
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
    client = stack.enter_context(langgraph_dev(folder, PYTHONPATH=app.ROOT))

    def send(feature: Feature, thread: str, input: Any = None, resume: Any = None) -> Any:
        given = {"input": input} if input else {"command": {"resume": resume}}
        parts = client.runs.stream(thread, feature.graph, stream_mode=[*feature.stream], **given)
        return [part.data for part in parts if part.event == "values" and "status" in part.data][-1]

    def seconds(feature: Feature, length: int) -> float | None:
        run = partial(feature.run, partial(send, feature, client.threads.create()["thread_id"]), length)
        return cpu_of(run)

    return seconds


def _command_line(stack: ExitStack, folder: Path) -> Callable[[Feature, int], float | None]:
    model = stack.enter_context(OpenAIServer())
    stack.callback(model.shutdown)
    (folder / "mcp.json").write_text(json.dumps(app.MCP_CONFIG))

    def seconds(feature: Feature, length: int) -> float | None:
        program, thread = app.program(app.task(length)), uuid.uuid4().hex
        own = {"plan": tagged(program), "split": app.SPLIT, "tools": calls(RUN_PLAN, program=program)}
        model.replies = all_roles(feature.mode, step("unused", "read_record")) | own
        first = [app.task(length), "--thread", thread, "--model", "openai:scripted", "--base-url", model.url]
        first += ["--mcp", str(folder / "mcp.json")] if feature.graph == "over_mcp" else ["--tools", app.__name__]
        first += ["--limit", f"max_model_calls={LIMITS.max_model_calls}"]
        return sum(
            command_seconds(
                *words,
                *([thread] if number else first),
                *("--db", folder / "runs.db"),
                succeeds=number == len(feature.commands) - 1,
            )
            for number, words in enumerate(feature.commands if length in _LENGTHS else ())
        )

    return seconds
