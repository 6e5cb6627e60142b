"""The Lark grammar of the scripts that can be written for one task."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from planroute.plans.grammar.ids import is_id
from planroute.plans.grammar.lark import Rules, TooLarge, chain, either, quoted
from planroute.plans.grammar.sources import ITEM, Field, Sources
from planroute.plans.names import functions, identifiers, is_word
from planroute.state.values import LAYOUT, Path, Schema
from planroute.tools.schemas import can_fit, types_of
from planroute.tools.tool import Tool

_DEEPEST = 6
_MOST_STATEMENTS = 12
_TIME = re.compile(r"date|time|day|since|until|start|\bend|\bdue|when", re.IGNORECASE)
_PLACE = re.compile(r"\b(first|second|third|last|latest|newest|oldest|earliest|recent|next|top)\b", re.IGNORECASE)
_LEXEMES = r"""
NOTE: /[^\n]{1,300}/
WORDS: /([^"\\\n{}$]|\$|\\["n]){1,600}/
"""
_TEXT = r'"\"" WORDS "\""'
_ENDINGS = {
    "give_up": '"give_up()"',
    "ask": f'"ask(" {_TEXT} ")"',
    "pass": '"pass"',
}
_ASKS = "# It asks for "
# With nothing failed, a small model that may write freely plans again and again. So it first picks one of two.
_REVIEWS = {
    "continue": ("# The next steps are wrong: ", "# The next steps are still needed.\ncontinue"),
    "finish": ("# The task is not done: ", "# The task is done.\nfinish()"),
}


@dataclass(frozen=True)
class _Spot:
    """Where in a script a call stands."""

    depth: int = 0
    later: bool = False
    """After the first statement, so that a change may have given a result."""
    items: Field | None = None
    """The list of the loop around it."""

    @property
    def inner(self) -> "_Spot":
        return _Spot(self.depth + 1, self.later, self.items)


@dataclass
class Syntax:
    sources: Sources
    inputs: Collection[str] = ()
    revises: bool = False
    """Only a revision may hand work to a worker: a small model would take that way out of any task."""
    guessed: Collection[tuple[str, str]] = ()
    """Tools and parameters for which the model has made a value up. Now it can only look them up."""
    shared: bool = False
    """For many tools, places share their rules. The plan's check then finds an `item` or a result that is not there."""

    def __post_init__(self) -> None:
        self._rules = Rules(bounded=not self.shared)

    def lark(self, endings: Sequence[str]) -> str:
        """`endings` are what may stand in the statements' place."""
        try:
            first, later = self._statement(_Spot(later=self.shared)), self._statement(_Spot(later=True))
        except TooLarge:
            return replace(self, shared=True).lark(endings)
        lines = first and rf'{first} ("\n" {later}){{0,{_MOST_STATEMENTS - 1}}}'
        rest = chain(r'NOTE "\n"', either([lines, *map(_ENDINGS.get, endings)]))
        opening, as_planned = next((_REVIEWS[each] for each in endings if each in _REVIEWS), ("# ", None))
        start = either([as_planned and quoted(as_planned), chain(quoted(opening if self.revises else _ASKS), rest)])
        return "\n".join([f"start: {start}", *self._rules.lines, _LEXEMES])

    @cached_property
    def _functions(self) -> dict[str, str]:
        return functions(self.sources.tools)

    @cached_property
    def _names_a_place(self) -> bool:
        return bool(_PLACE.search(self.sources.shown))

    def _once(self, key: object, body: Callable[[], str | None]) -> str | None:
        return self._rules.name(key, body) if self.shared else body()

    def _statement(self, spot: _Spot) -> str | None:
        tools = self.sources.tools.values()
        reads = either(self._call(tool, spot) for tool in tools if tool.effect == "read")
        lists = [each for each in self.sources.fields if _is_list(each) and each.tool.effect == "read"]
        name = either(quoted(f'"{self._functions[tool.name]}"') for tool in tools)
        return self._rules.name(
            ("statement", spot),
            lambda: either(
                [
                    *(self._call(tool, spot) for tool in tools if tool.effect != "read"),
                    chain('"print("', either([self._shown(spot), reads]), '")"'),
                    *(self._loop(each, lists[0] if self.shared else each, spot) for each in lists),
                    chain('"work("', _TEXT, '", tools=["', name, f'(", " {name}){{0,7}}', '"])"')
                    if self.revises
                    else None,
                ]
            ),
        )

    def _loop(self, items: Field, like: Field, spot: _Spot) -> str | None:
        inside = _Spot(_DEEPEST - 2, spot.later, like)
        body = self._once(inside, lambda: either(self._call(tool, inside) for tool in self.sources.tools.values()))
        return chain('"for item in "', self._field(items, spot), r'":\n    "', body)

    def _call(self, tool: Tool, spot: _Spot) -> str | None:
        def body() -> str | None:
            needed, fields = tool.parameters.get("required", ()), tool.parameters["properties"]
            words = identifiers(fields)
            given = {n: chain(quoted(f"{words[n]}="), self._value(tool, n, fields[n], spot)) for n in fields}
            required = [given[name] for name in fields if name in needed]
            optional = [part for name, part in given.items() if part and name not in needed]
            rest = [f'(", " {part})?' for part in optional]
            if required:
                listed = chain(required[0], *(chain('", "', part) for part in required[1:]), *rest)
            else:
                listed = f"{either(chain(part, *rest[n:]) for n, part in enumerate(optional, 1))}?" if optional else " "
            return chain(quoted(f"{self._functions[tool.name]}("), listed, '")"')

        return self._rules.name((tool, spot), body) if spot.depth < _DEEPEST else None

    def _value(self, tool: Tool, name: str, rule: Any, spot: _Spot) -> str | None:
        rule, guessed = rule if isinstance(rule, dict) else {}, (tool.name, name) in self.guessed

        def body() -> str | None:
            if self.guessed and self.sources.states(name):
                # It went looking for an id that it had been given.
                return either(self._written(tool, name, rule, spot))
            found = self.sources.lookups(name) if guessed or "enum" in rule else self.sources.fitting(name, rule)
            if not is_id(name) and types_of(rule) == {"string"} and "enum" not in rule:
                found = [*found, *self.sources.keys(tool)]
            options = [] if guessed else self._written(tool, name, rule, spot)
            if self.shared:
                options.append(self._one_of(found, spot.inner))
            else:
                options += [self._field(each, spot.inner) for each in found if (each.tool, each.name) != (tool, name)]
            if is_id(name) and not self.sources.lookups(name):
                # From a result whose fields are not known.
                options += [self._picked(each, spot.inner) for each in self.sources.opaque if each.tool is not tool]
            return either([*options, *(quoted(f"inputs{_path((each,))}") for each in self.inputs)])

        return self._rules.name((tool.name, name, json.dumps(rule), spot), body)

    def _written(self, tool: Tool, name: str, rule: Schema, spot: _Spot) -> list[str | None]:
        if (literal := self.sources.literal(name, rule)) is None:
            return []
        options = [self._json(literal)]
        if (
            types_of(rule) == {"string"}
            and not rule.keys() & {"enum", "const", "format", "pattern"}
            and not is_id(name)
        ):
            options = [
                _TEXT,
                quoted('""'),
                chain(r'"f\"" (WORDS? "{"', self._shown(spot.inner), r'"}"){1,6} WORDS? "\""'),
            ]
        if "array" in (types_of(rule) or ()) and not spot.depth:
            item = self._value(tool, "", rule.get("items"), spot.inner)
            options.append(chain('"["', item, f'(", " {item}){{0,15}}', '"]"'))
        if can_fit({"type": "string"}, rule) and _TIME.search(f"{name} {rule}"):
            options += ['"clock.today"', '"clock.now"']
        return options

    def _shown(self, spot: _Spot) -> str | None:
        """Any one value, for a text or for the user."""
        return self._rules.name(
            ("shown", spot), lambda: either(self._field(each, spot) for each in self.sources.values)
        )

    def _one_of(self, fields: Sequence[Field], spot: _Spot) -> str | None:
        return self._rules.name((*fields, spot), lambda: either(self._field(each, spot) for each in fields))

    def _field(self, found: Field, spot: _Spot) -> str | None:
        loop, tool, path = spot.items, found.tool, found.path
        if loop and loop.tool is tool and path[: len(loop.path) + 1] == (*loop.path, ITEM):
            return quoted(f"item{_path(path[len(loop.path) + 1 :])}")
        if loop and self.shared and ITEM in path:
            return quoted(f"item{_path(path[path.index(ITEM) + 1 :])}")
        # A change is never made for the sake of its result. Its name stands for what it gave.
        made = spot.later and quoted(self._functions[tool.name])
        source = self._call(tool, spot) if tool.effect == "read" else made
        if not source or ITEM not in path:
            return chain(source or None, quoted(_path(path)))
        before, after = path[: path.index(ITEM)], quoted(_path(path[path.index(ITEM) + 1 :]))
        # Free to choose, a small model takes the first item for whichever one is meant.
        placed = self._names_a_place or tool.effect != "read"
        by_place = chain(source, quoted(_path(before)), r"/\[(-1|[0-9])\]/") if placed else None
        key = (tool, before, spot)
        return chain(self._once(key, lambda: either([by_place, self._picked(Field(tool, before, {}), spot)])), after)

    def _picked(self, within: Field, spot: _Spot) -> str | None:
        source = self._call(within.tool, spot) if within.tool.effect == "read" else None
        return chain('"pick("', _TEXT, '", "', source, quoted(f"{_path(within.path)})"))

    def _json(self, schema: Schema) -> str | None:
        return self._rules.name(json.dumps(schema), lambda: f"%json {json.dumps({**schema, 'x-guidance': LAYOUT})}")


def _is_list(found: Field) -> bool:
    return types_of(found.schema) == {"array"} and ITEM not in found.path


def _path(path: Path) -> str:
    return "".join("[0]" if p == ITEM else f".{p}" if is_word(p) else f"[{json.dumps(p)}]" for p in path)
