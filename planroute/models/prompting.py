"""Prompts are the templates in `prompts/`. Values are put into them once, and never read as template text."""

from functools import cache
from importlib import resources
from typing import Any

from jinja2 import DictLoader, Environment, StrictUndefined


@cache
def templates() -> Environment:
    """Read once, at set-up: a server allows no file access on its event loop."""
    files = resources.files("planroute.models").joinpath("prompts").iterdir()
    return Environment(
        loader=DictLoader({file.name: file.read_text(encoding="utf-8") for file in files}),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def render(template: str, **values: Any) -> str:
    return templates().get_template(f"{template}.jinja").render(**values).strip()
