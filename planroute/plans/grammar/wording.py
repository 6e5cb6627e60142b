"""The English words that the grammar and the checks listen for. In another language, they say nothing."""

import re

from planroute.tools.tool import Tool

_SETS = re.compile(r"(set|update|change)(?![a-z])", re.IGNORECASE)
_STEP = re.compile(
    r"\d ?(%|per ?cent)|\d (\w+ )?(more|extra|additional|fewer|less|off|higher|lower|longer|shorter)\b(?! than)"
    r"|\b(by|another|add|extra|(raise|rise|increase|cut|reduction) of) \W?\d+(?![\d-])",
    re.IGNORECASE,
)
_TARGET = re.compile(r"\bto \W?\d", re.IGNORECASE)


def sets_by_step(tool: Tool, task: str) -> bool:
    """Whether the tool takes a new total, while the task gives a step, as in "5 more"."""
    sets = _SETS.match(tool.name) or _SETS.match(tool.base.description)
    return bool(sets and _STEP.search(task) and not _TARGET.search(task))
