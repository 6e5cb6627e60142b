"""What the English words of a task tell the grammar and the checks."""

import re

from planroute.tools.tool import Tool

_SETS = re.compile(r"(set|update|change)(?![a-z])", re.IGNORECASE)
_STEP = re.compile(
    r"\d ?(%|per ?cent)|\d (\w+ )?(more|extra|additional|fewer|less|off|higher|lower|longer|shorter)\b(?! than)"
    r"|\b(by|another|add|extra|(raise|rise|increase|cut|reduction) of) \W?\d+(?![\d-])",
    re.IGNORECASE,
)
_TARGET = re.compile(r"\bto \W?\d", re.IGNORECASE)
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]+(?: [A-Z][a-z]+)*|\b[A-Za-z]+[-_]\w*\d\w*")
_CALENDAR = re.compile(r"\w+day|(Jan|Febr)uary|March|April|May|June|July|August|\w+[mo]ber")


def names_in(task: str) -> list[str]:
    """Codes, and words with a capital that do not start a sentence or name a day or a month."""
    return [name for name in _NAME.findall(task) if not _CALENDAR.fullmatch(name)]


def sets_by_step(tool: Tool, task: str) -> bool:
    """Whether the tool takes a new total, while the task gives a step, as in "5 more"."""
    sets = _SETS.match(tool.name) or _SETS.match(tool.base.description)
    return bool(sets and _STEP.search(task) and not _TARGET.search(task))
