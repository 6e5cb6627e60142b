"""The plan format as a JSON Schema, for editors and for programs that write plans."""

from pydantic.json_schema import GenerateJsonSchema

from planroute.state.plan import Plan
from planroute.state.values import Schema


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def plan_schema() -> Schema:
    """The shape of a plan. Whether it fits some tools is for `checked_plan` to say."""
    schema = Plan.model_json_schema(schema_generator=_Untitled)
    text, none = {"type": "string"}, {"type": "null"}
    schema["$defs"]["Step"]["oneOf"] = [
        {"title": "Call", "required": ["tool"], "properties": {"tool": text, "goal": none, "tools": {"maxItems": 0}}},
        {
            "title": "Goal",
            "required": ["goal"],
            "properties": {"goal": text, "tool": none, "args": {"maxProperties": 0}},
        },
    ]
    return {"$schema": _Untitled.schema_dialect, **schema}
