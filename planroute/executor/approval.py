"""Which calls an operator has to approve, or the user has to confirm."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from inspect import iscoroutinefunction
from typing import Any

from planroute.plans.check import suggestion
from planroute.runtime.secrets import error_text
from planroute.runtime.turn import Halt
from planroute.state.errors import SetupError
from planroute.state.tags import restored
from planroute.tools.tool import Tool, Toolbox

CallPredicate = Callable[[Mapping[str, Any]], bool]
Approve = str | Collection[str] | CallPredicate | None


@dataclass(frozen=True)
class Approval:
    plans: bool = False
    writes: bool = False
    names: frozenset[str] = frozenset()
    predicate: CallPredicate | None = None
    option: str = "approve"

    @classmethod
    def of(cls, rule: Approve, tools: Toolbox, option: str = "approve") -> "Approval":
        if rule is None:
            return cls()
        if iscoroutinefunction(rule):
            raise SetupError(f"{option} takes a plain function, not an async one.")
        if callable(rule):
            return cls(predicate=rule, option=option)
        words = set(rule) if isinstance(rule, list | tuple | set | frozenset) else {str(rule)}
        if option == "approve":
            known, takes = {"plan", "writes", *tools}, '"plan", "writes", tool names'
        else:
            known = {"writes", *(name for name, tool in tools.items() if tool.effect != "read")}
            takes = '"writes", names of tools that change things'
        if unknown := words - known:
            hint = suggestion(str(word := unknown.pop()), known)
            raise SetupError(f"{option} takes {takes} or a predicate on the call, not {word!r}{hint}.")
        return cls("plan" in words and option == "approve", "writes" in words, frozenset(words))

    @property
    def is_set(self) -> bool:
        return bool(self.names or self.predicate)

    def covers(self, step: str, tool: Tool, args: dict[str, Any]) -> bool:
        if self.predicate:
            call = {
                "step": step,
                "tool": tool.name,
                "name": tool.name,
                "args": {**tool.defaults, **restored(args)},
                "effect": tool.effect,
            }
            try:
                return bool(self.predicate(call))
            except Exception as error:
                raise Halt(
                    "failed", f"step {step}: the {self.option} predicate raised {error_text(error)}", final=True
                ) from None
        return tool.name in self.names or (self.writes and tool.effect != "read")
