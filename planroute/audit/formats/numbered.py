"""The numbered lists in a message's text."""

import re
from dataclasses import dataclass, field

_ITEM = re.compile(r"([ \t]{0,12})[#* ]{0,8}(?:step )?(\d{1,3})[.):][* ]+(\S.*)", re.IGNORECASE)
_BULLET = re.compile(r"[ \t]{0,12}[-*] +(\S.*)")
_INLINE = re.compile(r"(?<= )\(?(\d{1,2})[.)] (?=[^\W\d])")
_ANNOUNCES = re.compile(r"\b(?:plan|steps?|will|let me)\b|['\u2019]ll\b", re.IGNORECASE)
_PLAN = re.compile(r"\b(?:plan|steps)\b[^\n.]{0,40}\Z", re.IGNORECASE)
_HEADING_WORDS = 3


@dataclass
class NumberedList:
    lead: str
    """The text since the list before it."""
    items: list[str] = field(default_factory=list)

    @property
    def announced(self) -> bool:
        return bool(_ANNOUNCES.search(self.lead))

    @property
    def called_plan(self) -> bool:
        return bool(_PLAN.search(self.lead))


def numbered_lists(text: str) -> list[NumberedList]:
    return _by_line(text) or [found for line in text.splitlines() if (found := _inline(line))]


def _by_line(text: str) -> list[NumberedList]:
    """The outermost items. A list ends where the numbers start again."""
    lists: list[NumberedList] = []
    between: list[str] = []
    indent = number = 0
    for line in text.splitlines():
        if (item := _ITEM.match(line)) and (not lists or len(item[1]) <= indent + 1):
            if not lists or int(item[2]) < number:
                lists.append(NumberedList("\n".join(between).strip()))
                indent = len(item[1])
            lists[-1].items.append(item[3].replace("**", "").strip())
            between, number = [], int(item[2])
            continue
        if lists and not between and (bullet := _BULLET.match(line)):
            # A bare heading leaves it to its first bullet to say what is done.
            heading = lists[-1].items[-1]
            if len(heading.split()) <= _HEADING_WORDS:
                lists[-1].items[-1] = f"{heading.rstrip(':')}: {bullet[1].strip()}"
        between.append(line)
    return lists


def _inline(line: str) -> NumberedList | None:
    """Such as "Plan: 1. Get the order 2. Refund it". Numbers in prose are no list, so it has to be announced."""
    lead, *rest = _INLINE.split(line)
    numbers = [*map(int, rest[::2])]
    found = NumberedList(lead.strip(), [re.sub(r"(?:[ ,;]|\band\b|\bthen\b){1,12}$", "", each) for each in rest[1::2]])
    return found if numbers[1:] and numbers == [*range(1, len(numbers) + 1)] and found.announced else None
