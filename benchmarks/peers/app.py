"""The agents and tools that the row `features` times. A task is the number of calls to make, half of them writes."""

import re
import sys
from pathlib import Path
from typing import Any

from langchain.agents.middleware import PIIMiddleware, ToolRetryMiddleware

from benchmarks.peers.contenders import LIMITS
from benchmarks.peers.job import reader, writer
from planroute import create_plan_agent
from tests.world import script

tools = [reader(), writer()]

ROOT = str(Path(__file__).parents[2])
MCP_CONFIG = {
    "mcpServers": {"own": {"command": sys.executable, "args": ["-m", "benchmarks.peers.mcp_server"], "cwd": ROOT}}
}
SPLIT = {"subgoals": [{"id": "all", "goal": "Close them", "tools": [each.name for each in tools], "needs": []}]}


def task(calls: int) -> str:
    return f"Make {calls} calls."


def program(prompt: str) -> str:
    count = int(re.findall(r"Make (\d+) calls", prompt)[-1]) // 2
    reads = f"""keys = [read_record(f"k0-{{number}}")["next"] for number in range({count})]"""
    return f"{reads}\nfor key in keys:\n    close_record(key)\nreply('Done.')"


def agent(toolbox: Any = tools, **options: Any) -> Any:
    def write(request: Any) -> str:
        return program(request.text)

    return create_plan_agent(script(plan=write, work=write, orchestrate=SPLIT), toolbox, limits=LIMITS, **options)


plain = agent()
approving = agent(approve="writes")
with_middleware = agent(middleware=[PIIMiddleware("email", apply_to_tool_results=True), ToolRetryMiddleware()])
