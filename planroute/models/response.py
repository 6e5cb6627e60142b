"""`response_format`: the reply as a typed value."""

from typing import Any

from langchain_core.utils.json_schema import dereference_refs
from pydantic import PydanticUserError, TypeAdapter

from planroute.state.annotations import portable
from planroute.state.errors import SetupError
from planroute.state.values import Schema


class ResponseFormat:
    """From a pydantic model, a dataclass, a TypedDict, a JSON Schema, or a LangChain strategy around one."""

    def __init__(self, source: Any) -> None:
        source = source if isinstance(source, type | dict) else getattr(source, "schema", source)
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(Any if isinstance(source, dict) else portable(source))
            schema = source if isinstance(source, dict) else self._adapter.json_schema()
        except (PydanticUserError, TypeError, NameError) as error:
            raise SetupError(f"response_format must be a type or a JSON Schema, not {source!r}.") from error
        # Servers want an object at the root, which a list or a union is not.
        self.boxed = schema.get("type") != "object"
        inner = {key: rule for key, rule in dereference_refs(schema).items() if key != "$defs"}
        if self.boxed:
            inner = {"type": "object", "properties": {"value": inner}, "required": ["value"]}
        self.schema: Schema = {"description": "The outcome.", **inner, "title": "response"}

    def typed(self, value: Any) -> Any:
        """Raises ValueError."""
        return self._adapter.validate_python(value)
