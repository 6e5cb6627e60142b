"""Tools and parameters may have names that a program cannot."""

import keyword
import re
import unicodedata
from collections.abc import Collection

OWN_NAMES = ("reply", "ask", "fail", "confirm", "goal", "print", "help", "inputs", "may_change", "ToolError")
"""What every program has. A tool of such a name gets a last underscore."""


def is_word(name: str) -> bool:
    """Whether Python reads it as just this name."""
    return name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)


def identifiers(names: Collection[str], reserved: Collection[str] = ()) -> dict[str, str]:
    """A word for each name. No two share one, or `get-user` would call `get_user`."""
    words = {name: name for name in names if is_word(name) and name not in reserved}
    for name in names:
        if name not in words:
            word = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
            while not is_word(word) or word in reserved or word in words.values():
                word += "_"
            words[name] = word
    return words


def functions(tools: Collection[str]) -> dict[str, str]:
    return identifiers(tools, OWN_NAMES)
