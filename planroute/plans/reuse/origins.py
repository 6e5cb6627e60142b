"""Where a literal value of a run may have come from: an input, an earlier result or the clock."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from planroute.plans.references import Reference
from planroute.state.scope import CallRecord
from planroute.state.values import Path, as_text, canonical, decoded, parsed

# Not a part of a word, a date, a time or a longer number.
NUMBER = re.compile(r"(?<![\w.])(?<!\d[-:/,])(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?!\w|[-.:/,]\d)", re.ASCII)
# Letters of scripts with spaces between words. Chinese has none, so there a name may touch its neighbours.
_LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
# Below these, two values are often equal by chance.
_SHORT_NUMBER, _SHORT_TEXT = 10, 3

Span = tuple[int, int]


@dataclass
class Origin:
    reference: Reference
    value: Any
    in_list: bool = False
    """Its position may differ in another run, and only a model knew why it chose this item."""

    @property
    def is_input(self) -> bool:
        return self.reference.root == "inputs"

    @cached_property
    def key(self) -> str:
        return key_of(self.value)

    def is_named_like(self, parameter: str) -> bool:
        """As `id` is like `user_id`, and `order_id` is not like `customer_id`."""
        own, other = _words((self.reference.root, *self.reference.path)[-1]), _words(parameter)
        return bool(own and other) and (own <= other or other <= own)


def key_of(value: Any) -> str:
    """Equal for values that a model may write for one another: 7, 7.0 and "7"; "Ann" and "ann"."""
    return canonical(parsed(value) if isinstance(value, str) else value).casefold()


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_slight(value: Any) -> bool:
    """Whether finding it in two places says little."""
    if is_number(value):
        return bool(abs(value) < _SHORT_NUMBER and value == int(value))
    return isinstance(value, bool) or len(as_text(value)) < 2


def parts(value: Any, path: Path = (), *, in_list: bool = False) -> Iterator[tuple[Path, Any, bool]]:
    """A value and all within it, each with its path and whether that leads through a list."""
    value = decoded(value)
    if value not in (None, "", [], {}):
        yield path, value, in_list
    if isinstance(value, dict | list):
        for name, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from parts(child, (*path, str(name)), in_list=in_list or isinstance(value, list))


def origins_in(root: str, value: Any) -> list[Origin]:
    return [Origin(Reference(root, path), part, in_list) for path, part, in_list in parts(value)]


def without_echoes(origins: list[Origin], calls: Iterable[CallRecord], known: list[Origin]) -> list[Origin]:
    """A result that repeats its own argument is not where that value came from."""
    sent = {(path[-1], key_of(part)) for each in calls for path, part, _ in parts(each.call["args"]) if path}

    def is_echo(origin: Origin) -> bool:
        repeats = any(key == origin.key and origin.is_named_like(name) for name, key in sent)
        return repeats and any(origin.key == each.key and not each.in_list for each in known)

    return [origin for origin in origins if not is_echo(origin)]


def spans(value: Any, text: str) -> list[Span]:
    """Where a text mentions a value: a number in any spelling, a word in any case or in the plural."""
    if is_number(value):
        return [found.span() for found in NUMBER.finditer(text) if float(found[0].replace(",", "")) == value]
    if not isinstance(value, str) or not value.strip() or value.casefold() not in text.casefold():
        return []
    plural, flags = ("(?:e?s)?", re.IGNORECASE) if len(value) >= _SHORT_TEXT else ("", re.NOFLAG)
    pattern = rf"(?<!{_LETTER})(?<!\w[.@]){re.escape(value)}(?={plural}(?!{_LETTER}|[.@]\w))"
    return [found.span() for found in re.finditer(pattern, text, flags)]


def likeliest(origins: Sequence[Origin], parameter: str = "") -> list[Origin]:
    """Of origins with one value, those that cannot be ruled out. If that leaves one, it is the origin."""
    pool = [origin for origin in origins if origin.is_named_like(parameter)] or list(origins)
    # A result that equals an input is about that input, unless the value is one that chance would explain.
    pool = [origin for origin in pool if origin.is_input and not is_slight(origin.value)] or pool
    return [origin for origin in pool if not origin.in_list] or pool


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+", name)}
