"""The same two tools, as an MCP server."""

from fastmcp import FastMCP

from benchmarks.peers.job import record

server = FastMCP()
server.tool(record, name="read_record", annotations={"readOnlyHint": True})
server.tool(record, name="close_record")
server.run(show_banner=False)
