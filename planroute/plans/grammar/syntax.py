"""The grammar of a program's statements, and of the sums, texts and tests in them."""

from collections.abc import Sequence
from functools import cached_property

from planroute.plans.grammar.lark import chain, code, either, fill, maybe, several
from planroute.plans.grammar.literals import MOST_ITEMS, literal
from planroute.plans.grammar.lookups import COMPARES, JOINS, OPERATOR, Lookups, Room
from planroute.plans.grammar.results import ITEM, Field
from planroute.plans.grammar.scopes import RESULT, Reach, Scope
from planroute.state.values import Schema
from planroute.tools.schemas import types_of
from planroute.tools.tool import Tool

MOST_STATEMENTS = 8
_ROOM = Room()
_NEWLINE = code("\n")


class Syntax:
    """Where a method takes a `scope`, that is the variable which the code may use, if there is one."""

    def __init__(self, lookups: Lookups) -> None:
        self._lookups, self._sources, self._rules = lookups, lookups.sources, lookups.rules
        self._changes = [tool for tool in self._sources.tools.values() if tool.effect != "read"]
        self._lists = [field for field in self._sources.fields if field.is_list and field.tool.effect == "read"]

    def program(self, most: int = MOST_STATEMENTS) -> str | None:
        any_one = self._rules.add(either([self.changing(self._changes), self.printing()]))
        if most == 1:
            return any_one
        kept = either(self._keeping(tool, most - 1) for tool in self._changes)
        return either([several(any_one, _NEWLINE, most), chain(maybe(any_one, _NEWLINE), kept)])

    def changing(self, tools: Sequence[Tool]) -> str | None:
        """A statement that calls one of these: at once, under a condition, or for items of a list."""
        change = self._rules.add(either(self._change(tool, None) for tool in tools))
        any_one = self._rules.add(either([*(self._change(tool, None) for tool in self._changes), self._print(None)]))
        branch = fill("if …:\n    ………", self._test, change, maybe(code("\n    "), any_one), self._else(any_one, ""))
        return self._rules.add(either([change, branch, *(self._loop(rows, tools) for rows in self._lists)]))

    def printing(self, fields: Sequence[Field] = ()) -> str | None:
        """A statement that shows one of these fields, or else anything."""
        return fill("print(…)", self._lookups.one_of(fields, _ROOM)) if fields else self._print(None)

    def _keeping(self, tool: Tool, most: int) -> str | None:
        """A change whose result the statements after it may use."""
        scope = self._lookups.scopes.of_result(tool)
        after = either([*(self._change(each, scope) for each in self._users(scope, self._changes)), self._print(scope)])
        return fill(f"{RESULT} = …\n…", self._change(tool, None), several(self._rules.add(after), _NEWLINE, most))

    def _loop(self, rows: Field, tools: Sequence[Tool]) -> str | None:
        scope = self._lookups.scopes.of_item(rows)
        change = self._rules.add(either(self._change(tool, scope) for tool in self._users(scope, tools, strict=True)))
        other = self._rules.add(either(self._change(tool, scope) for tool in self._users(scope, self._changes)))
        plain = chain(change, maybe(code("\n    "), other))
        condition, second = self._lookups.condition(rows), maybe(code("\n        "), other)
        tested = fill("if …:\n        ………", condition, change, second, self._else(other, "    "))
        source = self._lookups.field(rows, _ROOM)
        among = either([source, self._lookups.filtered(rows, source)])
        return fill(f"for {scope.variable} in …:\n    …", among, either([plain, tested]))

    def _else(self, statement: str | None, indent: str) -> str:
        return maybe(code(f"\n{indent}else:\n{indent}    "), statement)

    def _users(self, scope: Scope, tools: Sequence[Tool], *, strict: bool = False) -> list[Tool]:
        """The tools that take an id from the scope, or take none. Among few tools, all others are offered too."""

        def takes_one(tool: Tool) -> bool:
            keys = {name: rule for name, rule in tool.parameters["properties"].items() if self._sources.is_key(name)}
            return not keys or any(scope.reach.keys() & self._sources.fitting(*key) for key in keys.items())

        return [tool for tool in tools if (not strict and len(tools) <= MOST_ITEMS) or takes_one(tool)]

    def _change(self, tool: Tool, scope: Scope | None) -> str | None:
        call = self._lookups.call
        return self._rules.name((tool, scope), lambda: call(tool, lambda *it: self._argument(tool, *it, scope)))

    def _argument(self, tool: Tool, name: str, rule: Schema, scope: Scope | None) -> str | None:
        lookups, kinds = self._lookups, (types_of(rule) or set()) - {"null"}
        options = [lookups.argument(tool, name, rule, _ROOM)]
        if scope:
            options += [scope.reach[each] for each in lookups.fitting(tool, name, rule) if each in scope.reach]
        if self._sources.is_key(name) or rule.keys() & {"enum", "const"} or (tool.name, name) in lookups.guessed:
            return self._rules.add(either(options))
        if kinds and kinds <= {"integer", "number"}:
            return self._number(scope)
        if kinds == {"string"} and not rule.keys() & {"format", "pattern"}:
            options.append(self._text(scope))
        if kinds == {"array"}:
            options.append(self._array(tool, name.removesuffix("s"), rule.get("items") or {}))
        return self._rules.add(either(options))

    def _array(self, tool: Tool, name: str, rule: Schema) -> str | None:
        one = self._lookups.argument(tool, name, rule, _ROOM) if isinstance(rule, dict) else literal({}, self._rules)
        options = [several(one, code(", "), MOST_ITEMS)]
        for rows in self._lists if self._sources.is_key(name) else ():
            own = self._lookups.scopes.of_item(rows).own
            options.append(chain(either(own.get(each) for each in self._sources.named(name)), self._over(rows)))
        return fill("[…]", either(options))

    def _text(self, scope: Scope | None) -> str | None:
        hole = fill("{…}", self._value(scope))
        return self._rules.add(chain(r'"f\""', f"(WORDS? {hole}){{1,6}}" if hole else None, r'WORDS? "\""'))

    def _print(self, scope: Scope | None) -> str | None:
        whole = scope and code(scope.variable)
        return self._rules.add(fill("print(…)", either([self._value(scope, shown=True), self._records, whole])))

    @cached_property
    def _records(self) -> str | None:
        """Results, items and lists, as they are."""
        lookups = self._lookups
        options = [lookups.read(tool, _ROOM) for tool in self._sources.reads]
        for rows in self._lists:
            scope, source = lookups.scopes.of_item(rows), lookups.field(rows, _ROOM)
            each = either([code(scope.variable), *scope.reach.values()])
            options += [source, lookups.item(rows, _ROOM), fill("[……]", each, self._over(rows))]
        return self._rules.add(either(options))

    def _value(self, scope: Scope | None, *, shown: bool = False) -> str | None:
        """Any one value."""
        near = (text for field, text in scope.reach.items() if field.is_value) if scope else ()
        found = self._lookups.one_of(self._sources.values, _ROOM)
        return self._rules.add(either([found, self._number(scope, bare=False), *near, *map(code, self._lookups.given)]))

    def _number(self, scope: Scope | None, *, bare: bool = True) -> str | None:
        """Arithmetic. Unless `bare`, a number that is only written out does not count."""

        def body() -> str | None:
            found = self._rules.add(either([self._found_number, self._near_number(scope.reach) if scope else None]))
            term = self._rules.add(either(["NUMBER", found]))
            factor = self._rules.add(either([term, fill("(………)", term, OPERATOR, term)]))
            worked = self._rules.add(chain(factor, OPERATOR, several(factor, OPERATOR or "", 3)))
            plain = self._rules.add(either([found, worked]))
            rounded = fill("round(……)", plain, maybe(code(", "), "/[0-9]/"))
            return either([plain, rounded, fill("abs(…)", worked), "NUMBER" if bare else None])

        return self._rules.name(("number", scope, bare), body)

    @cached_property
    def _found_number(self) -> str | None:
        lookups = self._lookups
        totals = [self._total(rows, lookups.field(rows, _ROOM)) for rows in self._lists]
        return self._rules.add(either([lookups.one_of(lookups.numbers, _ROOM), *totals, *map(code, lookups.given)]))

    def _near_number(self, reach: Reach, *, totals: bool = True) -> str | None:
        numbers = [text for field, text in reach.items() if field.is_value and self._lookups.is_number(field)]
        lists = [self._total(field, text, totals=False) for field, text in reach.items() if field.is_list and totals]
        return self._rules.add(either([*numbers, *lists]))

    def _total(self, rows: Field, source: str | None, *, totals: bool = True) -> str | None:
        """A count, sum, least, greatest or mean over a list. With `totals`, each item may have such a one of its own."""
        near = self._near_number(self._lookups.scopes.of_item(rows).reach, totals=totals)
        each = chain(near, f"({OPERATOR} {either([near, 'NUMBER'])}){{0,2}}")
        over = self._over(rows, source)
        return self._rules.add(
            either(
                [
                    fill("len(…)", either([source, self._lookups.filtered(rows, source)])),
                    fill("sum(1…)", over),
                    fill("…(……)", '("sum" | "min" | "max" | "mean")', each, over),
                ]
            )
        )

    def _over(self, rows: Field, source: str | None = None) -> str | None:
        """The end of a comprehension."""
        lookups = self._lookups
        only = maybe(code(" if "), lookups.condition(rows))
        row, source = lookups.scopes.variable(rows), source or lookups.field(rows, _ROOM)
        return self._rules.add(fill(f" for {row} in ……", source, only))

    @cached_property
    def _test(self) -> str | None:
        """The condition of an `if` that stands outside any loop."""
        lookups = self._lookups
        others = (each for each in self._sources.values if each.kinds != {"integer"} and each.kinds != {"number"})
        options = [
            lookups.test({each: lookups.field(each, _ROOM) for each in others}, {}),
            chain(self._number(None, bare=False), COMPARES, self._number(None)),
        ]
        for rows in (each for each in self._lists if ITEM not in each.path):
            source, row = lookups.field(rows, _ROOM), lookups.scopes.variable(rows)
            some = fill(f"…(… for {row} in …)", '("any" | "all")', lookups.condition(rows), source)
            options.append(chain(maybe(code("not ")), either([source, some])))
        return self._rules.add(several(self._rules.add(either(options)), JOINS or "", 2))
