"""Write the programs of a completed run as one, with expressions in place of that run's values."""

import ast
import itertools
import re
from collections.abc import Iterator
from typing import Any

from planroute.plans.names import functions
from planroute.plans.program.compiler import compile_program
from planroute.plans.program.parse import parse
from planroute.plans.program.reach import GOAL
from planroute.plans.program.trees import called_name
from planroute.plans.references import ESCAPE
from planroute.plans.reuse.constants import ConstantRewriter, Vocabulary, candidates
from planroute.plans.reuse.inputs import arguments_of, inputs_of, schema_of, unused
from planroute.plans.reuse.literals import Tracer, names_in, names_of_run, note_for
from planroute.plans.reuse.origins import origins_in, parts
from planroute.plans.reuse.roles import Roles, bound
from planroute.plans.reuse.route import lost_changes
from planroute.plans.reuse.source import Edit, ProgramText
from planroute.plans.reuse.statements import Kept, is_ending, only_call, statements_of
from planroute.plans.reuse.strings import f_string
from planroute.plans.reuse.variables import Known, changed_by, root_of, unset_reads
from planroute.plans.signatures import signature
from planroute.state.errors import Faults
from planroute.state.journal import Journal
from planroute.state.plan import Statement
from planroute.state.values import call_text, canonical
from planroute.tools.builtin import clock
from planroute.tools.tool import Toolbox


class ProgramWriter:
    def __init__(self, journal: Journal, tools: Toolbox, named: dict[str, Any], keep: list[Any]) -> None:
        self.journal, self.tools, self.named, self.keep = journal, tools, named, keep
        self.route = statements_of(journal, tools)
        self.steps, self.faults, self.edits = self.route.kept, self.route.faults, list[Edit]()
        if not self.steps:
            raise Faults("no step of the run finished, so there is nothing to reuse")
        self.source = ProgramText("".join(step.text for step in self.steps))
        ends = list(itertools.accumulate(len(step.text) for step in self.steps))
        self.lines = {step.id: (end - len(step.text), end) for step, end in zip(self.steps, ends, strict=True)}
        for step in self.steps:
            start, end = self.lines[step.id]
            step.nodes = [node for node in self.source.tree.body if start <= self.source.span(node)[0] < end]
        self.roles, self.words = Roles(self.source, tools), Vocabulary(tools, journal)
        self.inputs = inputs_of(journal, self._candidates(), named, keep)
        self.given = [origin for origin in origins_in("inputs", self.inputs) if origin.reference.path]
        first = self.steps[0].plan["plan"]
        self.known = Known(self.source, tools, self.inputs, clock(first["now"], first["timezone"]))
        plans = (event for event in journal.events if event["type"] == "plan" and event["source"] == "caller")
        self.supplied: dict[str, Any] = next((event["plan"] for event in plans), {})

    def plan(self) -> dict[str, Any]:
        """Raises Faults."""
        head = "".join(self._variables_as_inputs())
        self._write_each_change_once()
        self._trace()
        text = head + self.source.edited([*self.known.naming_edits(self.edits), *self.edits]).lstrip("\n")
        used = self._inputs_in(parse(text))
        if faults := [*self.faults, *unused(self.named, used)]:
            raise Faults(*dict.fromkeys(faults))
        compiled = compile_program(text, self.tools)
        schemas = {name: schema_of(value) for name, value in self.inputs.items() if name in used}
        called = sorted({name for _, names in compiled.steps for name in names})
        given = self.journal.turn["supplied"]
        plan = {
            "note": note_for(self.journal, self.given, self.keep, [each.place["step"] for each in self.route.failed]),
            "inputs": schemas | self.supplied.get("inputs", {}),
            "program": text,
            # Never the old reference time. A zone only if the caller's plan had one: else it is each turn's own.
            "timezone": given.get("timezone") if isinstance(given, dict) else None,
            "signatures": {name: signature(self.tools[name]) for name in called},
        }
        limit = {"may_change": self.supplied["may_change"]} if "may_change" in self.supplied else {}
        return {key: part for key, part in plan.items() if part} | limit

    def _candidates(self) -> Iterator[tuple[str, Any]]:
        found = [each for step in self.steps for each in candidates(self.source, step.nodes, self.roles, self.words)]
        # A parameter or a field gives an input a better name than arithmetic does.
        yield from sorted(found, key=lambda pair: pair[0] in ("value", "factor", "divisor"))
        for step in (step for step in self.steps if self._goals(step)):
            calls = [(each.call["tool"], each.call["args"]) for each in step.record.calls if each.outcome == "ok"]
            yield from arguments_of(calls, self.tools)

    def _goals(self, step: Kept) -> list[ast.Call]:
        nodes = (node for statement in step.nodes for node in ast.walk(statement))
        return [node for node in nodes if isinstance(node, ast.Call) and called_name(node) == GOAL]

    def _variables_as_inputs(self) -> Iterator[str]:
        """Lines that set the variables of earlier turns. Any that is not named as an input is a fault."""
        half_set: dict[str, str] = {}
        for record in self.route.failed:
            statements = parse(record.step.text).body if isinstance(record.step, Statement) else []
            if not all(isinstance(each, ast.Assign | ast.Expr) for each in statements[-1:]) or len(statements) > 1:
                half_set |= dict.fromkeys(changed_by(statements), record.step.id)
        for name, failed in half_set.items():
            later = [node for step in self.steps if int(step.id) > int(failed) for node in step.nodes]
            uses = (node for node in later if any(getattr(part, "id", "") == name for part in ast.walk(node)))
            match next(uses, None):
                case ast.Assign([target]) | ast.For(target) if root_of(target) == name:
                    pass
                case ast.stmt():
                    self.faults.append(f"step {failed}: it failed part of the way, and a later step uses its {name}")
        for step, name in unset_reads(self.source, self.steps, self.tools):
            if name in self.named:
                yield f'{name} = inputs["{name}"]\n'
            elif any(record.call["tool"] == name for record in self.journal.calls.values()):
                self.faults.append(f"step {step.id}: it calls {name}, so give the run's tools too")
            elif name not in half_set:
                self.faults.append(
                    f"step {step.id}: no step sets {name}; if it is from an earlier turn, make it an input"
                )

    def _write_each_change_once(self) -> None:
        """The gate spares a write that an earlier program has made. Within one program it would not."""
        writers: dict[tuple[str, str], Kept] = {}
        reused = [event for event in self.journal.events if event["type"] == "reuse"]
        for step in self.steps:
            for event in (e for e in reused if (e["plan"], e["step"]) == (step.plan["id"], step.id)):
                writer = writers.setdefault((event["tool"], canonical(event["args"])), step)
                if writer is not step and not self._use_result(writer, step, functions(self.tools)[event["tool"]]):
                    call = call_text(event["tool"], event["args"])
                    self.faults.append(f"step {step.id}: it would make {call} again, after step {writer.id}")
            for made in (each.call for each in step.record.calls if each.changes_world and each.outcome == "ok"):
                writers.update({(made["tool"], canonical(a)): step for a in (made["args"], made.get("declared"))})
        self.faults += lost_changes(self.journal, writers)

    def _use_result(self, writer: Kept, step: Kept, word: str) -> bool:
        first, again = only_call(self.source, writer.nodes, word), only_call(self.source, step.nodes, word)
        if not first or not again:
            return False
        between = self.steps[self.steps.index(writer) + 1 : self.steps.index(step)]
        match self.source.parents[first]:
            case ast.Assign([ast.Name(name)]) if not any(name in changed_by(each.nodes) for each in between):
                pass
            case _:
                name = self.known.name_for(first)
        match step.nodes:
            case [ast.Expr(call)] if call is again:
                self._drop(step)
            case [ast.Assign([ast.Name(same)], call)] if call is again and same == name:
                self._drop(step)
            case _:
                self.edits.append((*self.source.span(again), name))
        return True

    def _drop(self, step: Kept) -> None:
        self.edits.append((*self.lines[step.id], ""))
        step.nodes = []

    def _trace(self) -> None:
        names, constants = names_of_run(self.journal, self.inputs), list[Any]()
        named = [origin for origin in self.given if origin.reference.path[0] not in self.journal.turn["inputs"]]
        own = {step["code"] for step in self.supplied.get("steps", ()) if "code" in step}
        seen = _names_within(self.inputs)
        needs_reply, before = not self.route.replies, list[Kept]()
        for program in (list(steps) for _, steps in itertools.groupby(self.steps, lambda step: step.plan["id"])):
            self.known.learn(before, program[0].variables)
            seen |= _names_within([each.result for step in before for each in step.record.calls])
            for step, stale in zip(program, self._stale(program), strict=True):
                # In a caller's own step, only what has been named just now is replaced.
                trusted = step.record.step.text in own
                known = [origin for origin in self.known.origins if origin.reference.root not in stale]
                tracer = Tracer(named if trusted else [*self.given, *known], names, self.keep, str, trusted)
                rewriter = ConstantRewriter(
                    self.source, self.roles, self.words, self.known, tracer, seen, named, constants
                )
                for statement in step.nodes:
                    rewriter.rewrite(statement)
                if not trusted:
                    rewriter.faults += self._picks(step, stale)
                    rewriter.edits += self._task_for_goals(step, rewriter)
                is_edited = any("declared" in each.call for each in self.journal.changes)
                if (
                    step is self.steps[-1]
                    and step.nodes
                    and is_ending(step.nodes[0])
                    and (rewriter.faults or is_edited)
                ):
                    self._drop(step)
                    needs_reply = True
                else:
                    self.edits += rewriter.edits
                    self.faults += [f"step {step.id}: {fault}" for fault in rewriter.faults]
            before = program
        if needs_reply:
            self.edits.append((len(self.source.text), len(self.source.text), f"reply({self._plain_reply()})\n"))

    def _stale(self, program: list[Kept]) -> Iterator[set[str]]:
        """For each step, the variables that may no longer hold what the planner saw."""
        changed: set[str] = set()
        for step in program:
            is_later = any(isinstance(node, ast.FunctionDef) for node in step.nodes)
            nodes = [node for each in (program if is_later else [step]) for node in each.nodes]
            inner = [part for node in nodes for part in ast.walk(node)]
            hidden = {part.arg for part in inner if isinstance(part, ast.arg)}
            hidden.update(n.id for n in inner if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
            if len(nodes) == 1 and isinstance(nodes[0], ast.Assign):
                yield changed | (hidden - {root_of(target) for target in nodes[0].targets})
            else:
                yield changed | hidden | set(changed_by(nodes))
            changed.update(changed_by(step.nodes))

    def _picks(self, step: Kept, stale: set[str]) -> Iterator[str]:
        for node in (node for statement in step.nodes for node in ast.walk(statement)):
            if isinstance(node, ast.Subscript) and root_of(node) not in stale and ast.unparse(node.slice).isdecimal():
                found, text = self.known.value_at(node.value), self.source.text_of(node)
                if found and isinstance(found[1], list) and ast.unparse(node.slice) != "0" and text not in self.keep:
                    yield f"{text} is an item that a model picked from this run's list"

    def _task_for_goals(self, step: Kept, rewriter: ConstantRewriter) -> Iterator[Edit]:
        """A worker was told the task, and a supplied plan has none."""
        for call in self._goals(step) if self.journal.request else ():
            task = Tracer(self.given, (), self.keep, str).text(self.journal.request.replace("${", ESCAPE))
            start, end = self.source.span(text := bound(None, call)[0]["text"])
            is_simple = isinstance(text, ast.Constant | ast.JoinedStr | ast.Name)
            added = f_string(f"\nThe whole task: {task}", rewriter.spell)
            yield from ((start, start, "" if is_simple else "("), (end, end, f"{'' if is_simple else ')'} + {added}"))

    def _plain_reply(self) -> str:
        """The results that no step uses, which need no model."""
        shown = []
        reads = {
            node.id
            for step in self.steps
            for node in (node for each in step.nodes for node in ast.walk(each))
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and self.roles.of(node).kind != "remark"
        }
        for step in self.steps:
            match step.nodes:
                case [ast.Assign([ast.Name(name)])]:
                    shown.append(name)
                case [ast.Expr()]:
                    results = (call for call, _ in self.known.unnamed_results(step))
                    shown += [self.known.name_for(c) for c in results if self.roles.of(c).kind in ("remark", "fixed")]
        reads.update(word for _, _, text in self.edits for word in re.findall(r"^\w+$|\w+(?=[\[}])", text))
        shown = [name for name in dict.fromkeys(shown) if name not in reads]
        return f_string("\n".join(f"{name}: ${{{name}}}" for name in shown) or "Done.", lambda token: token[2:-1])

    def _inputs_in(self, tree: ast.Module) -> set[str]:
        nodes = list(ast.walk(tree))
        keys = [
            node.slice
            for node in nodes
            if isinstance(node, ast.Subscript) and getattr(node.value, "id", "") == "inputs"
        ]
        used = [str(key.value) for key in keys if isinstance(key, ast.Constant)]
        # Workers are shown them all, and a program may get at them in other ways.
        is_open = sum(isinstance(node, ast.Name) and node.id in ("inputs", GOAL) for node in nodes) > len(used)
        return {*used, *(self.journal.turn["inputs"] if is_open else ())}


def _names_within(value: Any) -> set[str]:
    return {name for _, part, _ in parts(value) if isinstance(part, str) for name in names_in(part)}
