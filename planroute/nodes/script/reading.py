"""From a script to the JSON that any other model would have written."""

import ast
import json
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from planroute.plans.names import functions, identifiers
from planroute.plans.references import ESCAPE, references, renamed
from planroute.state.errors import Faults
from planroute.tools.tool import Toolbox

_JSON_WORDS = {"true": True, "false": False, "null": None}
_MARK = re.compile(r'\bf"|"(?:[^"\\]|\\.)*"|[{}]')
_WORDS = re.compile(r'((?:[^"\\{]|\\.)*)([{"])')


def read_script(text: str, tools: Toolbox, taken: Collection[str] = ()) -> dict[str, Any]:
    """`taken` are the ids of steps that have run. Raises Faults."""
    note, _, code = text.partition("\n")
    said: dict[str, Any] = {"note": note.removeprefix("#").strip()}
    try:
        statements = ast.parse(_without_f_strings(code)).body
    except SyntaxError as error:
        raise Faults(f"the script cannot be read: {error.msg}") from None
    match statements:
        case [ast.Continue()]:
            return {**said, "decision": "continue"}
        case [ast.Expr(ast.Call(ast.Name("finish" | "give_up" as decision)))]:
            return {**said, "decision": decision}
        case [ast.Expr(ast.Call(ast.Name("ask"), [ast.Constant(question)]))]:
            return {**said, "decision": "ask", "question": question}
    reader = _Reader(tools, {*taken}, Counter(re.findall(r"\w+", note)))
    for statement in statements:
        reader.statement(statement)
    return {**said, "decision": "revise", "steps": reader.steps}


def _without_f_strings(code: str) -> str:
    """Each as a tuple of its parts. Before 3.12, Python reads no f-string with its own quotes inside."""
    plain, at = "", 0
    in_text: list[bool] = []
    while found := _MARK.search(code, at):
        plain, mark, at = plain + code[at : found.start()], found[0], found.end()
        if (mark == 'f"' or (mark == "}" and in_text.pop())) and (words := _WORDS.match(code, at)):
            goes_on, at = words[2] == "{", words.end()
            plain += f"{', ' if mark == '}' else '('}{_as_python(words[1])}, {'' if goes_on else ')'}"
            in_text += [True] * goes_on
        else:
            plain += _as_python(mark[1:-1]) if mark.startswith('"') else mark
            in_text += [False] * (mark == "{")
    return plain + code[at:]


def _as_python(text: str) -> str:
    """Escapes are JSON's, and Python would read a pair of surrogates as two."""
    return repr(json.loads(f'"{text}"', strict=False))


@dataclass
class _Reader:
    tools: Toolbox
    taken: set[str]
    noted: Counter[str]
    """How often the note names each function."""
    steps: list[dict[str, Any]] = field(default_factory=list)
    _latest: dict[str, str] = field(default_factory=dict)
    """The id of each function's latest step."""
    _read: dict[str, str] = field(default_factory=dict)
    """The id of each read, so that an equal one is made once."""
    _stale: set[str] = field(default_factory=set)
    """The reads from before a change."""
    _once: set[str] = field(default_factory=set)
    """The changes and loops so far that are not meant to be repeated."""
    _loop: str | None = None

    def statement(self, node: ast.stmt) -> None:
        # A small model that does not know how to stop says its lines again. One that means to has said so.
        name = ast.unparse(node).partition("(")[0]
        if (said := ast.dump(node)) in self._once and self.noted[name] < 1:
            return
        self.noted[name] -= 1
        before = len(self.steps)
        self._statement(node)
        last = self.steps[-1] if len(self.steps) > before else {}
        tool = self.tools.get(last.get("tool", ""))
        changes = tool.effect != "read" if tool else "tools" in last
        if changes:
            self._stale.update(self._read)
        if (changes or "for_each" in last) and not (tool and tool.repeatable):
            self._once.add(said)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.For(iter=items, body=[ast.Expr(ast.Call() as call)]):
                self._loop = self._value(items)
                self._call(call)
                self._loop = None
            case ast.Expr(ast.Call(ast.Name("print"), [shown])):
                self._refresh(shown)
                self._reference(shown)
            case ast.Expr(ast.Call(ast.Name("work"), [goal], [ast.keyword(value=names)])):
                tools = [self._tool(name) for name in ast.literal_eval(names)]
                self._add("goal", {"goal": self._value(goal), "tools": list(dict.fromkeys(tools))})
            case ast.Expr(ast.Call() as call):
                self._call(call)

    def _refresh(self, fact: ast.expr) -> None:
        """What is told is meant as things are now. An argument is not: "the next ticket" stays the one just closed."""
        if (key := ast.dump(_call_in(fact))) in self._stale:
            self._stale.remove(key)
            del self._read[key]

    def _tool(self, name: str) -> str:
        return next(tool for tool, word in functions(self.tools).items() if word == name)

    def _add(self, name: str, step: dict[str, Any]) -> str:
        ids = (name[:60] if number == 1 else f"{name[:60]}_{number}" for number in count(1))
        self._latest[name] = fresh = next(each for each in ids if each not in self.taken)
        self.taken.add(fresh)
        self.steps.append({"id": fresh, **step})
        return fresh

    def _call(self, node: ast.Call) -> str:
        name, key = ast.unparse(node.func), ast.dump(node)
        each_item = any(isinstance(part, ast.Name) and part.id == "item" for part in ast.walk(node))
        if key in self._read:
            return self._read[key]
        step: dict[str, Any]
        if name == "pick":
            which, among = map(self._value, node.args)
            step = {"goal": f"Pick out {which}, from: {among}"}
        else:
            tool = self.tools[self._tool(name)]
            parameters = {word: each for each, word in identifiers(tool.parameters["properties"]).items()}
            step = {"tool": tool.name, "args": {parameters[str(k.arg)]: self._value(k.value) for k in node.keywords}}
        made = self._add(name, self._looped(step) if each_item else step)
        if not each_item and (name == "pick" or tool.effect == "read"):
            self._read[key] = made
        return made

    def _looped(self, step: dict[str, Any]) -> dict[str, Any]:
        """An inner call that is made for each item gives a list, so the call around it goes through that one."""
        roots = {reference.root for reference, _, _ in references(step)}
        lists = roots & {each["id"] for each in self.steps if "for_each" in each}
        if not lists:
            return {**step, "for_each": self._loop}
        if len(lists) > 1 or "item" in roots:
            raise Faults("a call in a loop can use either `item` or one look-up that uses `item`, not several of them")
        inner = lists.pop()
        return {**renamed(step, inner, "item"), "for_each": f"${{{inner}}}"}

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(str(text)):
                return text.replace("${", ESCAPE)
            case ast.Constant() | ast.UnaryOp():
                return ast.literal_eval(node)
            case ast.Name(word) if word in _JSON_WORDS:
                return _JSON_WORDS[word]
            case ast.List(items):
                return [self._value(item) for item in items]
            case ast.Dict(keys, values):
                return {ast.literal_eval(k): self._value(v) for k, v in zip(keys, values, strict=True) if k}
            case ast.Tuple(parts):
                for part in parts:
                    self._refresh(part)
                return "".join(map(self._value, parts))
        return f"${{{self._reference(node)}}}"

    def _reference(self, node: ast.expr) -> str:
        match node:
            case ast.Attribute(value, name):
                return f"{self._reference(value)}.{name}"
            case ast.Subscript(value, index):
                return f"{self._reference(value)}.{ast.literal_eval(index)}"
            case ast.Call():
                return self._call(node)
        name = ast.unparse(node)
        return self._latest.get(name, name)


def _call_in(node: ast.expr) -> ast.expr:
    return _call_in(node.value) if isinstance(node, ast.Attribute | ast.Subscript) else node
