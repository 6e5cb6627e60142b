"""An MCP server whose results are several content blocks."""

from fastmcp import FastMCP
from mcp.types import ImageContent, ResourceLink, TextContent

server = FastMCP("blocks")


@server.tool(annotations={"readOnlyHint": True})
def texts(parts: list[str]):
    return [TextContent(type="text", text=part) for part in parts]


@server.tool(annotations={"readOnlyHint": True})
def chart():
    return [
        TextContent(type="text", text="Sales"),
        ImageContent(type="image", data="Q0hBUlQ=", mime_type="image/png"),
        ResourceLink(type="resource_link", uri="file:///sales.csv", name="sales"),
    ]


@server.tool
def rate(value: float | None) -> str:
    return repr(value)


if __name__ == "__main__":
    server.run(show_banner=False, log_level="ERROR")
