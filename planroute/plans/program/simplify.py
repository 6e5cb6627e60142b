"""Everyday Python in the fewer forms that the sandbox runs, and in which every tool call can be seen."""

import ast
import itertools

from planroute.plans.program.reach import Reach
from planroute.plans.program.trees import (
    PREFIX,
    called_name,
    clause,
    function,
    load,
    parameters,
    runtime,
    store,
)

FALLBACK = f"{PREFIX}fallback"
"""Marks the call in `fallback=lambda: …`, which the executor makes only if it has to."""

# Each reads a generator to its end, so a list does the same.
_READS_ALL = {"Counter", "dict", "frozenset", "list", "max", "mean", "median", "min", "set", "sorted", "sum", "tuple"}
_READS_ALL |= {"extend", "fsum", "join", "update"}


class NamedLambdas(ast.NodeTransformer):
    """`f = lambda …` is a helper function like any other."""

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        match node:
            case ast.Assign([ast.Name(name)], ast.Lambda(args, body)):
                return ast.copy_location(function(name, args, [ast.copy_location(ast.Return(body), node)]), node)
        return node


class Simplify(ast.NodeTransformer):
    def __init__(self, reach: Reach, *, has_timedelta: bool) -> None:
        self._reach, self._has_timedelta = reach, has_timedelta
        self._names = (f"{PREFIX}x{number}" for number in itertools.count())

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = called_name(node)
        if name in self._reach.tools:
            for option in node.keywords:
                if str(option.arg).rstrip("_") == "fallback" and isinstance(option.value, ast.Lambda):
                    option.value = ast.Call(load(FALLBACK), [option.value.body], [])
            return self.generic_visit(node)
        if name in ("map", "filter") and len(node.args) == 2 and self._calls_out(node.args[0]):
            return self.generic_visit(ast.copy_location(self._generator(name, *node.args), node))
        key = next((each for each in node.keywords if each.arg == "key"), None)
        if name in ("sorted", "min", "max") and key and self._calls_out(key.value):
            items = node.args[0] if len(node.args) == 1 else ast.List(node.args, ast.Load())
            node = self._by_keys(name, items, key, node)
        elif name == "help":
            node.args = [ast.Constant(arg.id) if isinstance(arg, ast.Name) else arg for arg in node.args]
        for option in (each for each in node.keywords if each.arg == "key"):
            option.value = _as_function(option.value)
        if name in ("map", "filter") and node.args:
            node.args[0] = _as_function(node.args[0])
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Attribute(day, "isocalendar"), []):
                return runtime("isocalendar", day)
            case ast.Call(ast.Name(word) | ast.Attribute(attr=word), [ast.GeneratorExp(item, loops), *_]):
                if word in _READS_ALL and word not in self._reach.helpers:
                    node.args[0] = ast.copy_location(ast.ListComp(item, loops), node)
            case ast.Call(ast.Name("next"), [ast.Call(), *_]):
                # The sandbox's `zip`, `enumerate` and `reversed` give lists.
                node.args[0] = runtime("as_iterator", node.args[0])
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        match node.value:
            case ast.Call(ast.Attribute(ast.Name(name), "sort"), [], options) as call:
                key = next((each for each in options if each.arg == "key"), None)
                if key and self._calls_out(key.value):
                    whole = ast.Subscript(load(name), ast.Slice(), ast.Store())
                    ordered = self._by_keys("sorted", load(name), key, call)
                    return self.generic_visit(ast.copy_location(ast.Assign([whole], ordered), node))
        return self.generic_visit(node)

    def visit_Delete(self, node: ast.Delete) -> ast.AST:
        self.generic_visit(node)
        statements: list[ast.stmt] = []
        for target in node.targets:
            match target:
                case ast.Subscript(container, ast.Slice() as part):
                    statements.append(ast.Assign([ast.Subscript(container, part, ast.Store())], ast.List([])))
                case ast.Subscript(container, key):
                    statements.append(ast.Expr(runtime("delete", container, key)))
                case _:
                    return node
        # One statement, so that the step keeps its place.
        body = [ast.copy_location(statement, node) for statement in statements]
        return ast.copy_location(ast.If(ast.Constant(True), body, []), node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        """As a join: before Python 3.12, an f-string cannot hold all that the compiler puts into its fields."""
        parts: list[ast.expr] = []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                conversion = ast.Constant(chr(part.conversion) if part.conversion > 0 else "")
                spec = self.visit(part.format_spec or ast.Constant(""))
                part = runtime("formatted", self.visit(part.value), conversion, spec)
            parts.append(part)
        return ast.Call(ast.Attribute(ast.Constant(""), "join", ast.Load()), [ast.List(parts, ast.Load())], [])

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        scales = self._has_timedelta and isinstance(node.op, ast.Mult)
        return runtime("multiply", node.left, node.right) if scales else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        return runtime("value_of", node.value) if node.attr == "value" and isinstance(node.ctx, ast.Load) else node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        self.generic_visit(node)
        match node.exc:
            case ast.Call(ast.Name(kind), [message]) as made if kind.endswith(("Error", "Exception")):
                # The sandbox's exceptions hold only text.
                made.args = [runtime("formatted", message, ast.Constant("s"), ast.Constant(""))]
        return node

    def _calls_out(self, callback: ast.expr) -> bool:
        if isinstance(callback, ast.Name):
            return self._reach.calls_out(callback.id)
        takes_one = isinstance(callback, ast.Lambda) and len(callback.args.args) == 1
        return takes_one and self._reach.of(callback).calls_out

    def _applied(self, callback: ast.expr) -> tuple[str, ast.expr]:
        """A name for the item, and the callback's value for it."""
        if isinstance(callback, ast.Lambda):
            return callback.args.args[0].arg, callback.body
        return (item := next(self._names)), ast.copy_location(ast.Call(callback, [load(item)], []), callback)

    def _generator(self, kind: str, callback: ast.expr, items: ast.expr) -> ast.GeneratorExp:
        item, value = self._applied(callback)
        if kind == "map":
            return ast.GeneratorExp(value, [clause(store(item), items)])
        return ast.GeneratorExp(load(item), [clause(store(item), items, value)])

    def _by_keys(self, choose: str, items: ast.expr, key: ast.keyword, call: ast.Call) -> ast.Call:
        item, value = self._applied(key.value)
        pairs = ast.ListComp(ast.Tuple([value, load(item)], ast.Load()), [clause(store(item), items)])
        made = runtime("by_keys", load(choose), pairs)
        made.keywords = [option for option in call.keywords if option is not key]
        return ast.copy_location(made, call)


def _as_function(callback: ast.expr) -> ast.expr:
    """In the sandbox a method can be called, but not passed on."""
    if not isinstance(callback, ast.Attribute):
        return callback
    item = f"{PREFIX}item"
    if isinstance(callback.value, ast.Name) and callback.value.id in ("str", "dict", "list"):
        return ast.Lambda(parameters(item), ast.Call(ast.Attribute(load(item), callback.attr, ast.Load()), [], []))
    arguments = parameters()
    arguments.vararg = ast.arg(item)
    return ast.Lambda(arguments, ast.Call(callback, [ast.Starred(load(item), ast.Load())], []))
