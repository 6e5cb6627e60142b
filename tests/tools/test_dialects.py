"""No valid call is refused, and a rule that can be applied still is."""

from typing import Annotated

import pytest
from langchain_core.tools import StructuredTool
from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator, model_validator

from tests.tools.relay import FORMS, call, run
from tests.world import step

NUMBER, TEXT = {"type": "number"}, {"type": "string"}
RULES = {
    "nullable": ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
    "tuple": ({"type": "array", "items": [NUMBER, TEXT], "additionalItems": False}, [1, "a"], [1, "a", 2]),
    "draft 4 bound": ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 0.5, 0),
    "draft 3 required": ({"type": "string", "required": True}, "a", 1),
    "dependencies": ({"type": "object", "dependencies": {"a": ["b"]}}, {"a": 1, "b": 2}, {"a": 1}),
    "capitals": ({"type": "STRING"}, "a", 1),
    "cents": ({"type": "number", "multipleOf": 0.01}, 19.99, 19.995),
    "unicode class": ({"type": "string", "pattern": r"^\p{Lu}"}, "Å", 1),
    "posix class": ({"type": "string", "pattern": "^[[:alpha:]]+$"}, "abc", 1),
    "named group": ({"type": "string", "not": {"pattern": "(?<a>x)"}}, "b", 1),
    "one of": ({"oneOf": [{**TEXT, "pattern": r"\p{L}"}, {**TEXT, "pattern": r"\p{N}"}]}, "a", 1),
    "remote": ({"$ref": "other.json#/a", "type": "string"}, "a", 1),
    "dangling": ({"$ref": "#/$defs/gone", "type": "string"}, "a", 1),
    "malformed": ({"type": "string", "maxLength": "10"}, "a", 1),
    "unlisted": ({"type": "object", "properties": {"a": NUMBER}, "required": ["b"]}, {"b": 1}, {"a": 1}),
}


def echo(schema):
    return StructuredTool(name="echo", description="Echo.", args_schema=schema, func=lambda **given: given)


@pytest.mark.parametrize(("rule", "good", "bad"), RULES.values(), ids=RULES)
def test_a_rule_is_read_in_its_own_dialect(rule, good, bad):
    tool = echo({"type": "object", "properties": {"x": rule}})
    assert call(tool, "plan file", x=good)["outputs"]["a"] == {"x": good}
    assert call(tool, "program", x=bad)["status"] == "invalid"


@pytest.mark.parametrize("form", FORMS)
def test_the_arguments_may_be_a_union(form):
    options = [{"properties": {name: rule}, "required": [name]} for name, rule in {"id": NUMBER, "email": TEXT}.items()]
    tool = echo({"type": "object", "anyOf": options})
    assert call(tool, form, email="a")["outputs"]["a"] == {"email": "a"}
    assert [call(tool, form, **args)["status"] for args in ({}, {"id": "a"}, {"id": 1, "mail": "a"})] == ["invalid"] * 3


def test_an_object_that_lists_no_fields_takes_any():
    assert call(echo({"type": "object"}), "program", x=1)["outputs"]["a"] == {"x": 1}


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class OpenWithField(Open):
    id: int = 1


@pytest.mark.parametrize("model", [Open, OpenWithField])
def test_a_model_that_allows_extras_gets_them(model):
    assert call(echo(model), "program", colour="red")["outputs"]["a"]["colour"] == "red"


def split(text):
    return text.split(",") if isinstance(text, str) else text


class ByAnnotation(BaseModel):
    ids: Annotated[list[int], BeforeValidator(split)]


class ByField(BaseModel):
    ids: list[int]

    _split = field_validator("ids", mode="before")(split)


class ByModel(BaseModel):
    ids: list[int]

    @model_validator(mode="before")
    @classmethod
    def _split(cls, given):
        return {"ids": split(given["ids"])}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("model", [ByAnnotation, ByField, ByModel])
def test_a_validator_that_coerces_has_its_say(model, form):
    assert call(echo(model), form, ids="1,2")["outputs"]["a"] == {"ids": [1, 2]}
    assert call(echo(model), form, ids="1,b")["status"] == "invalid"


def test_it_has_its_say_on_another_tools_result_too():
    def count() -> int:
        return 2

    def label(text: Annotated[str, BeforeValidator(str)]) -> str:
        return text

    for plan in ("b = label(count())", [step("a", "count"), step("b", "label", text="${a}")]):
        assert run(plan, count, label)["outputs"]["b"] == "2"
