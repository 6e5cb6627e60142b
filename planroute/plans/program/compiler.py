"""From a program's text to its steps, and to the code that the sandbox runs."""

import ast
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from planroute.plans.program.check import Checker, syntax_faults
from planroute.plans.program.conditions import guard_conditions
from planroute.plans.program.linker import linked
from planroute.plans.program.modules import BUILTINS, StandIns, add_missing_imports
from planroute.plans.program.parse import normalized, parse
from planroute.plans.program.previewing import Previewing
from planroute.plans.program.reach import ENDINGS, Reach
from planroute.plans.program.rewrite import Rewriter
from planroute.plans.program.simplify import NamedLambdas, Simplify
from planroute.plans.program.tested import tested_calls
from planroute.plans.program.trees import (
    PREFIX,
    assign,
    called_name,
    function,
    load,
    parameters,
    runtime,
    walk,
)
from planroute.state.errors import Faults
from planroute.state.plan import Program, Statement
from planroute.tools.tool import Toolbox

VARIABLES = f"{PREFIX}variables"
"""The name under which the sandbox gets the values of `Compiled.reads`."""


@dataclass(frozen=True)
class Site:
    """A place in the source that calls a tool or a goal."""

    tool: str | None
    goal_tools: list[str]
    tested_by: int | None
    """The index of the step that tests the result, if one does."""
    is_ignored: bool
    """Whether the call is a statement of its own, and not the program's last."""


@dataclass(frozen=True)
class Compiled:
    source: str
    steps: list[tuple[str, list[str]]]
    """Each step's source, and the tools that it may call."""
    sites: list[Site]
    reads: list[str]
    """The variables of earlier programs that it uses, and `inputs`."""
    may_change: list[str] | None
    """What its own `may_change = [...]` says."""
    ending: tuple[str, str] | None
    """If it is nothing but `reply`, `ask` or `fail` with a fixed text: which, and that text."""
    goals: bool
    code: str
    """What the sandbox runs."""
    _compile: Callable[..., tuple["Compiled", ast.Module]]
    """Gives its tree again. Kept for each waiting run, trees would weigh on the garbage collector."""

    @cached_property
    def preview(self) -> "Compiled":
        """Its calls have the same keys."""
        return self._compile(preview=True)[0]

    def source_line(self, code_lines: list[int]) -> int | None:
        """The line of the source that a traceback through these lines of `code` ends in."""
        tree = self._compile()[1]
        made = [node for node in walk(tree) if isinstance(node, ast.stmt)]
        written = ast.Module(ast.parse(self.code).body[-len(tree.body) :], [])
        read = [node for node in walk(written) if isinstance(node, ast.stmt)]
        lines = {new.lineno: getattr(old, "lineno", 0) for old, new in zip(made, read, strict=True)}
        return next((lines[line] for line in reversed(code_lines) if lines.get(line)), None)

    def program(self, first_step: int = 1, **fields: Any) -> Program:
        """The plan, with its steps numbered from `first_step`."""
        steps = [
            Statement(id=str(number), code=code, tools=tools)
            for number, (code, tools) in enumerate(self.steps, first_step)
        ]
        return Program.model_validate({"may_change": self.may_change, **fields, "program": self.source, "steps": steps})


def compile_program(
    source: str,
    tools: Toolbox,
    known: Collection[str] = (),
    inputs: Mapping[str, Any] | None = None,
) -> Compiled:
    """Check a program whole, and compile it. Raises Faults.

    Args:
        source: The program's text.
        tools: What it may call.
        known: The variables that earlier programs have left.
        inputs: The turn's inputs. With None, any `inputs["name"]` is taken on trust.
    """
    return _compile(source, tools, [*known], inputs, preview=False)[0]


def _compile(
    source: str, tools: Toolbox, known: Collection[str], inputs: Mapping[str, Any] | None, *, preview: bool
) -> tuple[Compiled, ast.Module]:
    """A preview goes on past calls that are not made."""
    source = normalized(source)
    tree, lines = parse(source), source.split("\n")
    if faults := list(syntax_faults(tree)):
        raise Faults(*dict.fromkeys(faults))
    for node in walk(tree):
        if isinstance(node, ast.Assert):
            # For the error, before the passes below rewrite it.
            vars(node)["text"] = lines[node.lineno - 1].strip()
    may_change, ending = _may_change(tree), _ending(tree)
    spans = _spans(tree.body)
    tree = NamedLambdas().visit(tree)
    imports = add_missing_imports(tree, {*known, *tools})
    stand_ins = StandIns(tree, imports)
    tree.body = [*imports, *tree.body]
    tree = Simplify(Reach(tree, tools), has_timedelta="timedelta" in source).visit(stand_ins.visit(tree))
    reach = Reach(ast.fix_missing_locations(tree), tools)
    if faults := [*stand_ins.faults, *Checker(tree, reach, known, inputs).faults()]:
        raise Faults(*dict.fromkeys(faults))

    imports, statements = tree.body[: len(imports)], iter(tree.body[len(imports) :])
    steps = [[next(statements) for _ in range(count)] for _, _, count in spans]
    effects, tested = [reach.of(*step) for step in steps], tested_calls(steps)
    reads = sorted({node.id for node in walk(tree) if isinstance(node, ast.Name)} & {*known, "inputs"})
    openings = [_opening(index, changes=reach.changes_things(each)) for index, each in enumerate(effects)]
    ignored = {id(node.value) for node in walk(tree) if isinstance(node, ast.Expr) and node is not tree.body[-1]}
    rewriter = Rewriter(tree, reach)
    if preview:
        steps = [ast.fix_missing_locations(ast.Module(step, [])).body for step in map(Previewing(reach).block, steps)]
    module = _module([*imports, *rewriter.steps(steps, openings)], reach.top_level, reach.helpers, reads)
    compiled = Compiled(
        source,
        [
            ("\n".join(lines[first - 1 : last]), [*each.tools])
            for (first, last, _), each in zip(spans, effects, strict=True)
        ],
        [_site(call, reach, tested.get(id(call)), id(call) in ignored) for call in rewriter.sites],
        reads,
        may_change and [reach.tools[name].name if name in reach.tools else name for name in may_change],
        ending,
        any(each.has_goal for each in effects),
        linked(ast.unparse(module)),
        partial(_compile, source, tools, known, inputs, preview=preview),
    )
    return compiled, module


def _may_change(tree: ast.Module) -> list[str] | None:
    """Take the statement `may_change = [...]` out of the tree: it is no step."""
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name("may_change")], listed):
                names = [getattr(item, "id", getattr(item, "value", None)) for item in getattr(listed, "elts", [None])]
                if not all(isinstance(name, str) for name in names):
                    raise Faults(f'line {statement.lineno}: write may_change = ["name", …], with the tools spelt out')
                tree.body.remove(statement)
                return list(map(str, names))
    return None


def _ending(tree: ast.Module) -> tuple[str, str] | None:
    match tree.body:
        case [ast.Expr(ast.Call(ast.Name(how), [ast.Constant(str(text))], []))] if how in ENDINGS:
            return how, text
    return None


def _spans(statements: list[ast.stmt]) -> list[tuple[int, int, int]]:
    """The first and last line of each step, and its number of statements. Those on one line are one step."""
    spans: list[tuple[int, int, int]] = []
    for statement in statements:
        first, count = statement.lineno, 1
        if spans and spans[-1][1] == first:
            first, _, count = spans.pop()
            count += 1
        spans.append((first, statement.end_lineno or first, count))
    return spans


def _opening(index: int, *, changes: bool) -> ast.stmt:
    if changes:
        return ast.Expr(ast.Await(runtime("begin_changing_step", ast.Constant(index))))
    return ast.Expr(runtime("begin_step", ast.Constant(index)))


def _site(call: ast.Call, reach: Reach, tested_by: int | None, is_ignored: bool) -> Site:
    tool = reach.tools.get(str(called_name(call)))
    return Site(tool.name if tool else None, [] if tool else reach.goal_tools(call) or [], tested_by, is_ignored)


def _module(body: list[ast.stmt], variables: list[str], helpers: Collection[str], reads: list[str]) -> ast.Module:
    """The program as one function, so that its names cannot hide those that the prelude uses."""
    own = {"print": f"{PREFIX}show", "help": f"{PREFIX}describe", "ToolError": f"{PREFIX}ToolError"}
    # `sum = sum(…)` reads the built-in first, as it would at the top of a module.
    defaults = {name: own.get(name, name) for name in (*own, *BUILTINS.intersection(variables)) if name not in reads}
    signature = parameters(*reads, *defaults)
    signature.defaults = [load(name) for name in defaults.values()]
    kept = [name for name in dict.fromkeys([*reads, *variables]) if name != "inputs"]
    readers = ast.Dict([ast.Constant(name) for name in kept], [ast.Lambda(parameters(), load(name)) for name in kept])
    where = ast.Subscript(load(f"{PREFIX}state"), ast.Constant("variables"), ast.Store())
    head: list[ast.stmt] = [
        # A helper's `global` needs the name to be the function's.
        ast.If(ast.Constant(False), [ast.Pass(), *(assign(name, ast.Constant(None)) for name in variables)], []),
        # A function for each, since one function of the sandbox can capture only 255 variables.
        ast.Assign([where], readers, lineno=0),
    ]
    end = ast.Expr(runtime("end", ast.Constant("end")))
    main = function(f"{PREFIX}main", signature, [*head, *body, end], is_async=True)
    run = ast.Call(load(f"{PREFIX}main"), [], [ast.keyword(None, runtime("variables_from", load(VARIABLES)))])
    guard_conditions(main, own={*variables, *helpers})
    return ast.Module([main, ast.Expr(ast.Await(run))], [])
