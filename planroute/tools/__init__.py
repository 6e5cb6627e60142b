"""Wrapping a tool: its schemas, its values and its effects; MCP."""
