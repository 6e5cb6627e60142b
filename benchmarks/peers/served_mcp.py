"""The agent over MCP, for a server to load. Its connection lasts as long as the process."""

from benchmarks.peers import app
from planroute import MCPTools

over_mcp = app.agent(MCPTools(app.MCP_CONFIG).__enter__())
