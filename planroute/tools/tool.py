"""A tool as a plan sees it: parameter and result schemas, and an effect."""

import hashlib
import typing
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from docstring_parser import Docstring
from langchain_core.tools import BaseTool
from langchain_core.tools import Tool as SingleInputTool
from langchain_core.utils.json_schema import dereference_refs
from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from planroute.runtime.secrets import error_text
from planroute.state.annotations import portable
from planroute.state.errors import SetupError
from planroute.state.values import Schema, canonical, decoded, object_schema
from planroute.tools.docstrings import read_docstring, scalar_types
from planroute.tools.effects import ToolLike, as_tool, effect_of
from planroute.tools.failures import reports_failure
from planroute.tools.invoker import Invoker
from planroute.tools.schemas import Mismatch, closed, fields_text, mismatch, mismatches, type_text, types_of

# The name under which a worker ends its step.
END_STEP = "end_step"
# And the one under which it runs a program.
RUN_PLAN = "run_plan"


class _ResultSchema(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> Schema:
        # A Decimal's JSON is a string, and the check should let it stand for a number.
        return {**super().decimal_schema(schema), "format": "decimal"}


class Tool:
    def __init__(self, source: ToolLike) -> None:
        self.base = as_tool(source)
        self.name = self.base.name
        self.effect = effect_of(self.base)
        self.repeatable = bool((self.base.metadata or {}).get("repeatableHint"))

    @cached_property
    def invoker(self) -> Invoker:
        return Invoker(self.base)

    @cached_property
    def parameters(self) -> Schema:
        """Without injected arguments, which no model may see or set."""
        if isinstance(self.base, SingleInputTool) and not self.base.args_schema:
            # The name under which LangChain shows such a tool's input to a model.
            return object_schema(__arg1={"type": "string"})
        declared: Any = self.base.tool_call_schema
        if not isinstance(declared, dict):
            declared = declared.model_json_schema() if issubclass(declared, BaseModel) else declared.schema()
        return dict(closed({"type": "object", "properties": {}, "additionalProperties": False, **_inlined(declared)}))

    @cached_property
    def docstring(self) -> Docstring:
        return read_docstring(self.base.description, self.parameters["properties"])

    @cached_property
    def defaults(self) -> dict[str, Any]:
        fields = self.parameters["properties"].items()
        return {name: rule["default"] for name, rule in fields if isinstance(rule, dict) and "default" in rule}

    def fingerprint(self, args: dict[str, Any]) -> str:
        """Equal for calls that do the same, whether or not they spell out defaults."""
        return hashlib.sha256(canonical([self.name, {**self.defaults, **args}]).encode()).hexdigest()[:24]

    @cached_property
    def result(self) -> Schema:
        """Empty if the tool does not say."""
        if declared := (self.base.metadata or {}).get("outputSchema"):
            return _inlined(declared)
        try:
            adapter = TypeAdapter(portable(_return_annotation(self.base)))
            return _inlined(adapter.json_schema(mode="serialization", schema_generator=_ResultSchema))
        except (PydanticUserError, NameError, TypeError, RecursionError):
            return {}

    @cached_property
    def promised(self) -> Schema:
        """The part of the result that a plan may refer to: the fields that the schema lists."""
        return dict(closed(self.result))

    @cached_property
    def signature(self) -> str:
        effect = "reads" if self.effect == "read" else "CHANGES things"
        about = " ".join(self.base.description.split())
        return f"{self.name}({fields_text(self.parameters)}) -> {type_text(self.result)}  # {effect}. {about}"

    def reports_failure(self, value: Any, args: dict[str, Any]) -> bool:
        if own := (self.base.metadata or {}).get("failsWhen"):
            return bool(own(decoded(value)))
        return reports_failure(value, self.result, changes=self.effect != "read", args=list(args.values()))

    def misfits(self, args: dict[str, Any]) -> list[Mismatch]:
        """Where real arguments depart from the parameters."""
        found, model = mismatches(args, self.parameters), self.base.tool_call_schema
        found = found or self._misfits_by_docstring(args)
        if found or "__arg1" in args or not (isinstance(model, type) and issubclass(model, BaseModel)):
            return found
        try:
            # JSON Schema does not check formats such as dates.
            model.model_validate(args)
        except ValidationError as error:
            return [
                mismatch(
                    ".".join(map(str, each["loc"])),
                    each["msg"].removeprefix("Input should be "),
                    each["input"],
                )
                for each in error.errors()
            ]
        except Exception as error:
            return [mismatch("", f"what the tool's own validator takes ({error_text(error)})", args)]
        return []

    def _misfits_by_docstring(self, args: dict[str, Any]) -> list[Mismatch]:
        """A list where an untyped tool takes one value tends to match nothing, and to raise nothing."""
        rules = self.parameters["properties"]
        wide = [
            name for name, value in args.items() if isinstance(value, list | dict) and not types_of(rules.get(name))
        ]
        types = scalar_types(self.docstring) if wide else {}
        return [mismatch(name, types[name], args[name]) for name in wide if name in types]


Toolbox = dict[str, Tool]


def toolbox(sources: Iterable[ToolLike]) -> Toolbox:
    tools: Toolbox = {}
    for tool in map(Tool, sources):
        if tool.name in tools:
            raise SetupError(f"Two tools are named {tool.name!r}. Rename one: a plan calls tools by name.")
        if tool.name == END_STEP:
            raise SetupError(f"The tool name {END_STEP!r} is planroute's own. Rename that tool.")
        try:
            # Here rather than at the first run.
            _ = tool.signature
        except PydanticUserError as error:
            raise SetupError(f"A parameter of {tool.name} has no JSON form: {error.message}") from None
        tools[tool.name] = tool
    return tools


def _inlined(schema: Schema) -> Schema:
    schema = dereference_refs(schema)
    return {key: value for key, value in schema.items() if key not in ("$defs", "definitions", "title")}


def _return_annotation(tool: BaseTool) -> Any:
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
    annotation = typing.get_type_hints(function, include_extras=True).get("return", Any)
    is_message = isinstance(annotation, type) and annotation.__module__.startswith(("langchain", "langgraph"))
    return Any if tool.response_format == "content_and_artifact" or is_message else annotation
