"""What a person has to approve."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from inspect import iscoroutinefunction
from typing import Any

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

    @classmethod
    def of(cls, approve: Approve, tools: Toolbox) -> "Approval":
        if approve is None:
            return cls()
        if iscoroutinefunction(approve):
            raise SetupError("approve takes a plain function, not an async one.")
        if callable(approve):
            return cls(predicate=approve)
        words = set(approve) if isinstance(approve, list | tuple | set | frozenset) else {str(approve)}
        if unknown := words - {"plan", "writes", *tools}:
            raise SetupError(
                f'approve takes "plan", "writes", tool names or a predicate on the call, not {unknown.pop()!r}.'
            )
        return cls("plan" in words, "writes" in words, frozenset(words))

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
                    "failed", f"step {step}: the approve predicate raised {error_text(error)}", final=True
                ) from None
        return tool.name in self.names or (self.writes and tool.effect != "read")
