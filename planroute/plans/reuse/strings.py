"""A program's string as a text with references, which is what the tracer reads, and back again."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator

from planroute.plans.references import ESCAPE, TOKEN
from planroute.plans.reuse.source import Edit, Piece

_FIELD = "${_pr_field}"
_SYNTAX = "_pr_syntax."
# White space to the tracer, so that a sentence goes on from one piece to the next.
_NEXT_PIECE = "\x1f"
_FORMATS = (
    r"%-?(?:\d*\.\d+|0\d)?[A-Za-z]"  # %Y, %.2f
    r"|\{(?:\d+|\w*[:!][^{}\s\"]*)\}"  # {0}, {:.2f}
    r"|T?(?<![\d:])(?:00:00(?::00)?|23:59(?::59)?)Z?\b"  # the ends of a day
    r"|(?<=\d:\d\d):00\b"  # no seconds
)
_PATTERNS = r"\\.|\[.*?\]|\{[\d,]+\}|\(\?P?<\w+>"


class Template:
    """Formats such as `%Y`, the ends of a day and the syntax of a pattern are hidden: they hold no value of a run."""

    def __init__(self, source: str, pieces: list[Piece], *, is_pattern: bool = False) -> None:
        self._pieces, self._syntax = pieces, list[str]()
        hidden = re.compile(rf"\$\{{|{_NEXT_PIECE}|{_PATTERNS if is_pattern else _FORMATS}")
        self.text = _NEXT_PIECE.join(
            _FIELD.join(hidden.sub(self._hide, _decoded(source[start:end], piece)) for start, end in piece.texts)
            for piece in pieces
        )

    def _hide(self, found: re.Match[str]) -> str:
        self._syntax.append(found[0])
        return f"${{{_SYNTAX}{len(self._syntax) - 1}}}"

    def edits(self, traced: str, spell: Callable[[str], str]) -> Iterator[Edit]:
        """What makes the string say `traced`. `spell` gives the expression for a reference."""
        for piece, old, new in zip(self._pieces, self.text.split(_NEXT_PIECE), traced.split(_NEXT_PIECE), strict=True):
            if old == new:
                continue
            if "f" not in piece.prefix:
                yield piece.start, piece.start + len(piece.prefix), "f" + piece.prefix.replace("u", "")
            for (start, end), text in zip(piece.texts, new.split(_FIELD), strict=True):
                yield start, end, _written(text, piece, spell, self._syntax)


def f_string(text: str, spell: Callable[[str], str]) -> str:
    """A new string for a text with references."""
    prefix = "f" if TOKEN.search(text) or "{" in text or "}" in text else ""
    return f'{prefix}"{_written(text, Piece(0, prefix, chr(34)), spell, [])}"'


def within_quotes(expression: str, quote: str) -> str:
    """Before Python 3.12 a field cannot hold the quote of its f-string."""
    return expression.replace('"', "'") if quote == '"' and not {"'", "\\"} & set(expression) else expression


def _decoded(text: str, piece: Piece) -> str:
    if "f" in piece.prefix:
        text = text.replace("{{", "{").replace("}}", "}")
    if "r" in piece.prefix:
        return text
    with warnings.catch_warnings(action="ignore"):
        # The space keeps a last quote or backslash from touching the closing quote.
        return str(ast.literal_eval(f"{piece.quote}{text} {piece.quote}"))[:-1]


def _written(text: str, piece: Piece, spell: Callable[[str], str], syntax: list[str]) -> str:
    parts, at = [], 0
    for token in TOKEN.finditer(text):
        parts.append(_encoded(text[at : token.start()], piece))
        if token[0] == ESCAPE:
            parts.append(_encoded("${", piece))
        elif token[1].startswith(_SYNTAX):
            parts.append(_encoded(syntax[int(token[1].removeprefix(_SYNTAX))], piece))
        else:
            parts.append(f"{{{within_quotes(spell(token[0]), piece.quote)}}}")
        at = token.end()
    return "".join(parts) + _encoded(text[at:], piece)


def _encoded(text: str, piece: Piece) -> str:
    def escaped(letter: str) -> str:
        if letter in ("\\", piece.quote[0]):
            return f"\\{letter}"
        return letter if letter.isprintable() or (letter == "\n" and len(piece.quote) == 3) else repr(letter)[1:-1]

    text = text.replace("{", "{{").replace("}", "}}")
    return text if "r" in piece.prefix else "".join(map(escaped, text))
