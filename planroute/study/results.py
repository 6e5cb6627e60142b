"""A study's results: one row an episode, from a folder, JSON Lines, CSV or Python."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from planroute.state.errors import SetupError
from planroute.state.values import excerpt, parsed

Results = str | PathLike[str] | Iterable[Mapping[str, Any]]

# How Python, pandas, R and spreadsheets write a cell that has no value.
_BLANKS = {"", "none", "null", "nan", "na", "n/a", "#n/a", "<na>", "-"}
_DECIMAL_COMMA = re.compile(r"\s*\d+,\d+\s*")
_NEEDED = {"task", "condition"}


def _number_if_spelt(value: Any) -> Any:
    return parsed(value) if isinstance(value, str) else value


_Word = Annotated[str, BeforeValidator(lambda value: str(value).lower())]


class Row(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    task: str
    condition: _Word
    seed: Annotated[int | str, BeforeValidator(_number_if_spelt)] = 0
    text: str | None = None
    success: Annotated[bool | None, BeforeValidator(_number_if_spelt)] = None
    """None for an episode that crashed or was not scored, which is no failure."""
    declared: _Word | None = None
    cost: Annotated[float, Field(ge=0)] | None = None


def read_rows(results: Results, cost_column: str = "cost") -> list[Row]:
    """Raises SetupError, with the line and the value."""
    if not isinstance(results, str | PathLike):
        return [_row(cells, f"row {number}", cost_column) for number, cells in enumerate(results, 1)]
    path = Path(results, "results.jsonl") if Path(results).is_dir() else Path(results)
    try:
        raw = path.read_bytes()
        text = raw.decode(json.detect_encoding(raw))
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise SetupError(f"Cannot read {path}: it is not {error.encoding}; save it as UTF-8.") from None
    lines = io.StringIO(text, newline=None).readlines()
    records = _json_lines(lines, path) if text.lstrip().startswith("{") else _table(lines, path)
    return [_row(cells, f"{path}, line {number}", cost_column) for number, cells in records]


def _json_lines(lines: list[str], path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield number, json.loads(line)
            except json.JSONDecodeError as error:
                raise SetupError(f"{path}, line {number}: it is not one JSON object ({error.msg}).") from None


def _table(lines: list[str], path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    above, delimiter, header = _header(lines, path)
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if not any(map(str.strip, cells)) or list(map(_column, cells)) == header:
                continue
            if any(cells[len(header) :]):
                raise csv.Error(f"it has {len(cells)} cells for {len(header)} columns; put text in quotes")
            if delimiter == ";":
                # Spreadsheets use semicolons where the comma is the decimal mark.
                cells = [cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell for cell in cells]
            yield above + reader.line_num, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise SetupError(f"{path}, line {above + reader.line_num}: {error}.") from None


def _header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and names. A title may stand above it."""
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            names = [_column(name) for name in line.split(delimiter)]
            if _NEEDED.issubset(names):
                if twice := {name for name in names if name and names.count(name) > 1}:
                    raise SetupError(f"{path}, line {number}: the column {twice.pop()!r} appears twice.")
                return number, delimiter, names
    raise SetupError(f"{path} is neither JSON Lines nor a CSV file with the columns task and condition.")


def _column(name: object) -> str:
    return str(name).strip().strip('"').strip().lower()


def _row(cells: Any, where: str, cost_column: str) -> Row:
    if not isinstance(cells, Mapping):
        raise SetupError(f"{where}: a row is an object with a task and a condition, not {excerpt(repr(cells), 60)}.")
    given = {
        _column(name): value.strip() if isinstance(value, str) else value
        for name, value in cells.items()
        if str(value).strip().lower() not in _BLANKS
    }
    try:
        return Row.model_validate({**given, "cost": given.get(_column(cost_column))})
    except ValidationError as error:
        fault = error.errors()[0]
        name = cost_column if fault["loc"][0] == "cost" else fault["loc"][0]
        if fault["type"] == "missing":
            raise SetupError(f"{where}: it has no {name}.") from None
        wanted = "true or false" if name == "success" else fault["msg"].removeprefix("Input should be ")
        raise SetupError(f"{where}: {name} is {excerpt(repr(fault['input']), 60)}, and must be {wanted}.") from None
