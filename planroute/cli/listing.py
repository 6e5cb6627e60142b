"""A program's text with the numbers of its steps in the margin."""

from typing import Any


def numbered_source(plan: dict[str, Any]) -> list[str]:
    """Every line of a stored program, also those that belong to no step."""
    lines, numbers, at = plan["program"].split("\n"), {}, 0
    for step in plan["steps"]:
        code = step["code"].split("\n")
        at = next(start for start in range(at, len(lines)) if lines[start : start + len(code)] == code)
        numbers[at] = f"{step['id']}:"
        at += len(code)
    width = max(map(len, numbers.values()), default=0)
    return [f"{numbers.get(index, ''):>{width}} {line}" for index, line in enumerate(lines)]
