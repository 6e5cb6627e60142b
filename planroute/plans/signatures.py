"""What a plan relies on in a tool, in a form that a person can review and a check can compare."""

import json
from collections.abc import Iterator, Mapping

from planroute.state.values import Schema
from planroute.tools.schemas import branches, type_text
from planroute.tools.tool import Tool


def signature(tool: Tool) -> dict[str, str]:
    """The effect, and the type of each parameter and each field of the result. Descriptions are no part of it."""
    parameters = _fields("args", tool.parameters)
    return {"effect": tool.effect, **dict(parameters), **dict(_types("result", tool.result))}


def changes(then: Mapping[str, str], tool: Tool) -> Iterator[str]:
    now = signature(tool)
    for part in dict.fromkeys([*then, *now]):
        if part not in now:
            yield f"{part} is gone"
        elif part not in then:
            yield f"{part} is new ({now[part]})"
        elif then[part] != now[part]:
            yield f"{part} was {then[part]}, and is now {now[part]}"


def _types(path: str, schema: Schema, remark: str = "") -> Iterator[tuple[str, str]]:
    kinds = []
    for branch in branches(schema):
        if branch.get("properties"):
            kinds.append("object")
            yield from _fields(path, branch)
        elif any(item.get("properties") for item in branches(branch.get("items"))):
            kinds.append("list")
            yield from _types(f"{path}[]", branch["items"])
        else:
            kinds.append(type_text(branch))
    # A plain object is described by its fields.
    if kinds != ["object"] or remark:
        yield path, " | ".join(kinds) + remark


def _fields(path: str, schema: Schema) -> Iterator[tuple[str, str]]:
    for name, child in schema.get("properties", {}).items():
        remark = "" if name in schema.get("required", ()) else " (optional)"
        if isinstance(child, dict) and "default" in child:
            remark = f" = {json.dumps(child['default'], ensure_ascii=False)}"
        yield from _types(f"{path}.{name}", child, remark)
