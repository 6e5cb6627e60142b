"""A tool's own pydantic model, which knows more than its JSON Schema says."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from planroute.runtime.secrets import error_text
from planroute.tools.schemas import Mismatch, mismatch

ALL = "*"
_COERCING = ("before", "wrap", "plain")
_COERCES = re.compile(r"(?<!'serialization': )\{'type': 'function-(?:before|wrap|plain)'")


def is_model(schema: Any) -> bool:
    return isinstance(schema, type) and issubclass(schema, BaseModel)


def coerced_fields(model: Any) -> set[str]:
    """The fields with a validator that sees the raw value, and so may take another type than the field's."""
    if not is_model(model):
        return set()
    decorators = model.__pydantic_decorators__
    found = {ALL for each in decorators.model_validators.values() if each.info.mode in _COERCING}
    for each in decorators.field_validators.values():
        if each.info.mode in _COERCING:
            found.update(model.model_fields if ALL in each.info.fields else each.info.fields)
    for each in decorators.validators.values():
        if each.info.mode == "before":
            found.update(model.model_fields if ALL in each.info.fields else each.info.fields)
    for name, field in model.model_fields.items():
        if field.metadata or field.annotation not in (str, int, float, bool, Any):
            with suppress(PydanticUserError):
                if _COERCES.search(repr(TypeAdapter(field.rebuild_annotation()).core_schema)):
                    found.add(name)
    return found


def refusals(model: Any, args: dict[str, Any], injected: Collection[str] = ()) -> list[Mismatch]:
    """What the model has against some arguments."""
    try:
        model.model_validate(args)
    except ValidationError as error:
        return [
            mismatch(".".join(map(str, each["loc"])), each["msg"].removeprefix("Input should be "), each["input"])
            for each in error.errors()
            if not each["loc"] or each["loc"][0] not in injected
        ]
    except Exception as error:
        return [mismatch("", f"what the tool's own validator takes ({error_text(error)})", args)]
    return []
