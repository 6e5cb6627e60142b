"""Parts of a Lark grammar. None stands for a part in which nothing can be written."""

import json
from collections.abc import Callable, Iterable

# The decoder takes 65,000 symbols, and exact rules grow with the cube of the number of tools.
_MOST_CHARS = 150_000


class TooLarge(Exception):
    pass


class Rules:
    def __init__(self, *, bounded: bool) -> None:
        self.lines: list[str] = []
        self._names: dict[object, str | None] = {}
        self._bounded, self._chars = bounded, 0

    def name(self, key: object, body: Callable[[], str | None]) -> str | None:
        """The name of the rule with this key, which is written at its first use. Raises TooLarge."""
        if key not in self._names:
            text = body()
            self._names[key] = text and f"r{len(self.lines)}"
            self.lines += [f"r{len(self.lines)}: {text}"] if text else []
            self._chars += len(text or "")
            if self._bounded and self._chars > _MOST_CHARS:
                raise TooLarge
        return self._names[key]


def quoted(text: str) -> str:
    return json.dumps(text) if text else " "


def chain(*parts: str | None) -> str | None:
    return None if None in parts else " ".join(map(str, parts))


def either(options: Iterable[str | None]) -> str | None:
    listed = dict.fromkeys(filter(None, options))
    return f"({' | '.join(listed)})" if listed else None
