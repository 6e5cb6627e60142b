"""Parts of a Lark grammar. None stands for a part in which nothing can be written."""

import json
import re
from collections.abc import Callable, Iterable

# The decoder takes 65,000 symbols. Grammars of this kind pass that between 400,000 and 700,000 characters.
_MOST_CHARS = 350_000
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\w+|.', re.DOTALL)


class TooLarge(Exception):
    pass


class Rules:
    def __init__(self) -> None:
        self._by_key: dict[object, str | None] = {}
        self._by_text: dict[str, str] = {}
        self._chars = 0

    @property
    def lines(self) -> list[str]:
        return [f"{name}: {text}" for text, name in self._by_text.items()]

    def name(self, key: object, body: Callable[[], str | None]) -> str | None:
        """The name of the rule with this key, which is written at its first use. Raises TooLarge."""
        if key not in self._by_key:
            self._by_key[key] = self.add(body())
        return self._by_key[key]

    def add(self, text: str | None) -> str | None:
        if text and text not in self._by_text:
            self._by_text[text] = f"r{len(self._by_text)}"
            self._chars += len(text)
            if self._chars > _MOST_CHARS:
                raise TooLarge
        return text and self._by_text[text]


def code(text: str) -> str:
    """Exactly this text, token by token.

    The decoder's lexer never backs up. If one rule had `f()` in one piece, another could not go on with `f(x)`.
    """
    return " ".join(json.dumps(token, ensure_ascii=False) for token in _TOKEN.findall(text)) or " "


def chain(*parts: str | None) -> str | None:
    return None if None in parts else " ".join(map(str, parts))


def either(options: Iterable[str | None]) -> str | None:
    listed = [*dict.fromkeys(filter(None, options))]
    return f"({' | '.join(listed)})" if len(listed) > 1 else next(iter(listed), None)


def maybe(*parts: str | None) -> str:
    return f"({whole})?" if (whole := chain(*parts)) else " "


def several(part: str | None, separator: str, most: int) -> str | None:
    return chain(part, f"({separator} {part}){{0,{most - 1}}}") if most > 1 else part


def fill(template: str, *parts: str | None) -> str | None:
    """The code in `template`, with the next part in the place of each `…`."""
    first, *rest = map(code, template.split("…"))
    return chain(first, *(each for pair in zip(parts, rest, strict=True) for each in pair))
