"""Users' type annotations, made fit for pydantic."""

import operator
import types
import typing
from functools import reduce
from typing import Any

import typing_extensions


def portable(annotation: Any) -> Any:
    """Before Python 3.12, pydantic reads only typing_extensions' TypedDict."""
    if typing.is_typeddict(annotation):
        hints = typing.get_type_hints(annotation)
        fields = {
            name: typing.NotRequired[portable(hint)] if name in annotation.__optional_keys__ else portable(hint)
            for name, hint in hints.items()
        }
        return typing_extensions.TypedDict(annotation.__name__, fields)  # type: ignore[operator]
    origin, args = typing.get_origin(annotation), tuple(map(portable, typing.get_args(annotation)))
    if args == typing.get_args(annotation):
        return annotation
    return reduce(operator.or_, args) if origin in (types.UnionType, typing.Union) else origin[args]
