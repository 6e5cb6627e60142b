"""Puts in front of a compiled program those parts of `prelude.py` and `stand_ins.py` that it uses."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from importlib import resources

from planroute.plans.program.trees import PREFIX

HOST = f"{PREFIX}host"
REPORT = f"{PREFIX}report()"
"""Gives the state of a program that has raised."""


# Read on import: a server allows no file access on its event loop.
_SOURCES = [resources.files(__package__).joinpath(file).read_text("utf-8") for file in ("prelude.py", "stand_ins.py")]


def _definitions(source: str) -> Iterator[tuple[str, ast.stmt]]:
    for node in ast.parse(source).body:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name, node
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), value=ast.expr()):
                yield name, node
            case ast.Import([ast.alias(name)]):
                yield name, ast.Import([ast.alias(name, PREFIX + name)])
            case ast.ImportFrom(module, names) if module not in ("typing", "collections.abc"):
                for name in (each.name for each in names):
                    yield name, ast.ImportFrom(module, [ast.alias(name, PREFIX + name)], 0)


def _drop_annotations(definition: ast.stmt) -> None:
    """The sandbox would parse them for every program."""
    for node in ast.walk(definition):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            node.returns = None


@cache
def _parts() -> dict[str, tuple[str, set[str]]]:
    """Each definition's text with prefixed names, and the names that it needs."""
    found, parts = dict(each for source in _SOURCES for each in _definitions(source)), {}
    for name, definition in found.items():
        _drop_annotations(definition)
        local = {node.arg for node in ast.walk(definition) if isinstance(node, ast.arg)}
        uses = [node for node in ast.walk(definition) if isinstance(node, ast.Name) and node.id in found.keys() - local]
        for use in uses:
            use.id = PREFIX + use.id
        if isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            definition.name = PREFIX + name
        parts[PREFIX + name] = ast.unparse(definition), {use.id for use in uses}
    del parts[HOST]
    return parts


def has_part(name: str) -> bool:
    return PREFIX + name in _parts()


def linked(code: str) -> str:
    needed: set[str] = set()
    parts, waiting = _parts(), set(re.findall(rf"{PREFIX}\w+", code))
    while waiting := (waiting & parts.keys()) - needed:
        needed |= waiting
        waiting = {name for part in waiting for name in parts[part][1]}
    return "\n".join([*(text for name, (text, _) in parts.items() if name in needed), code])
