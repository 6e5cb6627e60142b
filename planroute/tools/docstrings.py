"""What a docstring says of an untyped tool, in numpy's, Google's or Sphinx's style."""

import re
from collections.abc import Collection

from docstring_parser import Docstring, ParseError, parse

_SCALARS = {"str", "string", "int", "integer", "float", "number", "bool", "boolean"}
_MARKUP = set(
    "args arguments attributes default defaults example examples optional other param parameter parameters params "
    "raise raises return returns rtype to type yields".split()
)


def read_docstring(text: str, parameters: Collection[str]) -> Docstring:
    """In sections only if they are about these parameters and hold every word: the parser may drop some."""
    try:
        doc = parse(text)
    except (ParseError, ValueError, IndexError):
        doc = Docstring()
    kept = " ".join([doc.description or "", *(str(part) for each in doc.meta for part in vars(each).values())])
    lost = _words(text) - _words(kept.replace("\\n", " ")) - _MARKUP
    if doc.meta and not lost and all(each.arg_name in parameters for each in doc.params):
        return doc
    whole = Docstring()
    whole.short_description = text
    return whole


def scalar_types(doc: Docstring) -> dict[str, str]:
    """The parameters that it gives a type of one value, with that type."""
    types = {each.arg_name: (each.type_name or "").removesuffix(", optional") for each in doc.params}
    return {name: kind for name, kind in types.items() if kind in _SCALARS}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
