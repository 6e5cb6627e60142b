"""The servers of an `mcpServers` config, as tools."""

import asyncio
import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

from langchain_core._api import suppress_langchain_beta_warning
from langchain_core.tools import BaseTool
from pydantic import ValidationError

from planroute.runtime.loops import run_blocking
from planroute.runtime.secrets import error_text
from planroute.runtime.threads import in_thread
from planroute.state.errors import SetupError, require

_START_TIMEOUT_S = 120
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class MCPTools:
    """Opens each server once, gives the tools of all, and closes them on leaving. Use `with` or `async with`.

    Args:
        config: What an `mcpServers` file holds, such as `{"mcpServers": {"shop": {"command": "shop-mcp"}}}`.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._servers = _servers(config)
        self._sessions = AsyncExitStack()

    # A session works on one loop only. On the background loop it serves `invoke` and `ainvoke` alike.
    def __enter__(self) -> list[BaseTool]:
        return run_blocking(self._open(), on="runs")

    def __exit__(self, *error: object) -> None:
        run_blocking(self._sessions.aclose(), on="runs")

    async def __aenter__(self) -> list[BaseTool]:
        return await in_thread(self.__enter__)

    async def __aexit__(self, *error: object) -> None:
        await in_thread(self.__exit__)

    async def _open(self) -> list[BaseTool]:
        found = []
        async with AsyncExitStack() as sessions:
            for name, server in self._servers.items():
                try:
                    found += [(name, tool) for tool in await _tools_of(server, sessions)]
                except Exception as error:
                    raise SetupError(f"Cannot open the MCP server {name!r}: {error_text(error)}") from error
            self._sessions = sessions.pop_all()
        names = Counter(tool.name for _, tool in found)
        for server, tool in found:
            if names[tool.name] > 1:
                tool.name = re.sub(r"[^\w-]", "_", f"{server}_{tool.name}", flags=re.ASCII)
        return [tool for _, tool in found]


def _servers(config: Mapping[str, Any]) -> dict[str, Any]:
    # VS Code calls the same table "servers".
    entries = config.get("mcpServers", config.get("servers")) if isinstance(config, Mapping) else None
    if not isinstance(entries, Mapping):
        raise SetupError('An MCP config looks like {"mcpServers": {"NAME": {"command": "…", "args": […]}}}.')
    servers = {}
    for name, entry in entries.items():
        if not isinstance(entry, Mapping) or not entry.keys() & {"command", "url"}:
            raise SetupError(f'The MCP server {name!r} needs a "command" or a "url".')
        if not entry.get("disabled"):
            servers[name] = _server(name, entry)
    return servers


def _server(name: str, entry: Mapping[str, Any]) -> Any:
    config = require("fastmcp.mcp_config", "mcp").MCPConfig
    try:
        # FastMCP would otherwise leave the server's process running for a later client.
        return config(mcpServers={name: {**_expanded(entry), "keep_alive": False}}).mcpServers[name]
    except KeyError as error:
        raise SetupError(f"The MCP server {name!r} needs the environment variable {error.args[0]}.") from None
    except ValidationError as error:
        # Pydantic's own message quotes the entry, keys and all, once for each kind of server.
        kind = "StdioMCPServer" if "command" in entry else "RemoteMCPServer"
        faults = (f"{'.'.join(map(str, e['loc'][3:]))}: {e['msg']}" for e in error.errors() if kind in e["loc"])
        raise SetupError(f"The MCP server {name!r} is not set up right: {'; '.join(faults)}.") from None


def _expanded(value: Any) -> Any:
    """Fill in `${NAME}` and `${NAME:-default}` from the environment, so that the file need hold no key."""
    if isinstance(value, Mapping):
        return {key: _expanded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_expanded, value))
    if isinstance(value, str):
        return _VARIABLE.sub(lambda m: os.environ[m[1]] if m[2] is None else os.environ.get(m[1]) or m[2], value)
    return value


async def _tools_of(server: Any, sessions: AsyncExitStack) -> list[BaseTool]:
    with suppress_langchain_beta_warning():
        mcp = require("langchain.mcp", "mcp")
    plain = require("fastmcp", "mcp").Client(
        server.to_transport(), timeout=server.timeout and server.timeout / 1000, init_timeout=_START_TIMEOUT_S
    )
    # The adapter's client turns a server's questions into interrupts.
    client = await sessions.enter_async_context(mcp.MCPAdapter(plain).client)
    return [
        _adapted(await mcp.as_langchain_tool(listed, client), listed.output_schema or {})
        for listed in await client.list_tools()
    ]


def _refuse_constant(name: str) -> None:
    """The client would send null in its place."""
    raise ValueError(f"an MCP call cannot carry {name}")


def _adapted(tool: Any, schema: dict[str, Any]) -> BaseTool:
    """The tool with its output schema, callable from any loop."""
    call, home = tool.coroutine, asyncio.get_running_loop()
    # FastMCP sends a result that is no object as {"result": …}. A plan should see what the function returned.
    if wrapped := schema.get("x-fastmcp-wrap-result"):
        schema = {"$defs": schema.get("$defs", {}), **schema["properties"]["result"]}

    async def call_at_home(**arguments: Any) -> tuple[Any, Any]:
        json.loads(json.dumps(arguments, default=str), parse_constant=_refuse_constant)
        content, artifact = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call(**arguments), home))
        if wrapped and artifact:
            artifact = {"structured_content": artifact["structured_content"]["result"]}
        return content, artifact

    vars(call_at_home)["suits_any_loop"] = True
    metadata = {**(tool.metadata or {}), "outputSchema": schema}
    adapted: BaseTool = tool.model_copy(update={"coroutine": call_at_home, "metadata": metadata})
    return adapted
