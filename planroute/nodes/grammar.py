"""Schemas in which an unknown tool or argument cannot be written, for a model that decodes under one."""

from planroute.state.values import Schema, object_schema
from planroute.tools.schemas import types_of
from planroute.tools.tool import Tool, Toolbox

ID: Schema = {"type": "string", "pattern": "^[a-z][a-z0-9_]{0,30}$"}
SENTENCE: Schema = {"type": "string", "maxLength": 400}
_REFERENCE: Schema = {"type": "string", "pattern": r"^\$\{[a-z][a-z0-9_]*(\.[A-Za-z0-9_-]+)*\}$"}


def exact_steps(tools: Toolbox) -> Schema:
    goal = object_schema(id=ID, goal=SENTENCE, tools=tool_names(tools))
    return {"type": "array", "items": {"anyOf": [*map(_call_step, tools.values()), goal]}}


def tool_names(tools: Toolbox) -> Schema:
    return {"type": "array", "items": {"enum": [*tools]} if tools else False, "maxItems": len(tools)}


def _call_step(tool: Tool) -> Schema:
    arguments = {
        name: schema if types_of(schema) == {"string"} and "enum" not in schema else {"anyOf": [schema, _REFERENCE]}
        for name, schema in tool.parameters["properties"].items()
    }
    args = {**tool.parameters, "properties": arguments}
    parts = {"id": ID, "tool": {"const": tool.name}, "args": args, "for_each": _REFERENCE, "when": _REFERENCE}
    return object_schema(optional=("for_each", "when"), **parts)
