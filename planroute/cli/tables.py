"""Calls as tables, with a new one where the tool changes. Nothing is cut short: a person agrees to what they see."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from rich.cells import cell_len

from planroute.cli.narrator import counted
from planroute.cli.terminal import harmless
from planroute.state.proposals import Call

# A longer value does not widen its column, or every row would wrap.
_WIDEST = 40


def call_tables(calls: Sequence[Call]) -> Iterator[str]:
    for tool, grouped in groupby(enumerate(calls, 1), lambda pair: pair[1]["tool"]):
        numbered = list(grouped)
        names = list(dict.fromkeys(name for _, call in numbered for name in call["args"]))
        rows = [["#", *names], *([str(n), *(_cell(call["args"], name) for name in names)] for n, call in numbered)]
        widths = [min(max(map(cell_len, column)), _WIDEST) for column in zip(*rows, strict=True)]
        yield f"{tool}, {counted(len(numbered), 'call')}"
        for row in rows:
            cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
            yield f"  {'  '.join(cells)}".rstrip()


def _cell(args: dict[str, Any], name: str) -> str:
    return harmless(json.dumps(args[name], ensure_ascii=False)) if name in args else "-"
