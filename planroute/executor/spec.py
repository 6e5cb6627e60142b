"""What `create_plan_agent` was given, in the form that nodes use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from planroute.executor.breaker import Breaker
from planroute.executor.gate import Gate
from planroute.models.account import call_line, history
from planroute.models.asking import Models, Role
from planroute.models.conversation import Conversation, conversation
from planroute.models.prompting import render
from planroute.models.response import ResponseFormat
from planroute.plans.grammar.sources import Sources
from planroute.runtime.turn import Turn
from planroute.state.limits import Limits
from planroute.state.method import Method
from planroute.state.plan import Mode, Split
from planroute.state.router import Router
from planroute.state.scope import Scope
from planroute.state.values import excerpt
from planroute.tools.environment import Environment
from planroute.tools.tool import Toolbox

_ATTEMPT_CHARS = 8000


@dataclass(frozen=True)
class AgentSpec:
    models: Models
    gate: Gate
    limits: Limits
    environment: Environment | None = None
    examples: Sequence[tuple[str, Mode]] = ()
    router: Router | None = None
    response_format: ResponseFormat | None = None
    method: Method = field(default_factory=Method)
    breaker: Breaker = field(default_factory=Breaker)

    @property
    def tools(self) -> Toolbox:
        return self.gate.tools

    def writes_scripts(self, role: Role) -> bool:
        return self.models.needs_grammar(role) and not self.method.goals_only

    def max_steps(self, turn: Turn) -> int:
        branches = self.method.max_branches if turn.journal.plan_kind is Split else None
        return branches or self.limits.max_steps

    def sources(self, turn: Turn, tools: Toolbox, scope: Scope | None = None, shown: str = "") -> Sources:
        start, said = turn.journal.turn, self._conversation(turn)
        earlier = [record for attempt in turn.journal.attempts for record in attempt.steps]
        results = history([*earlier, *(scope.history if scope else ())])
        texts = [
            self.models.system.text if self.models.system else "",
            *said.instructions,
            *said.earlier,
            start["task"],
            *results,
            shown,
        ]
        return Sources(tools, "\n".join(texts))

    def _conversation(self, turn: Turn) -> Conversation:
        memo = turn.invocation.memo
        if Conversation not in memo:
            memo[Conversation] = conversation(turn.invocation.messages)
        said: Conversation = memo[Conversation]
        return said

    def prompt(
        self, turn: Turn, template: str, tools: Iterable[str] = (), *, attempts: bool = True, **values: Any
    ) -> list[BaseMessage]:
        """The messages of one role. What roles share comes first, where a server's prefix cache finds it."""
        journal, said = turn.journal, self._conversation(turn)
        system = render(
            "system",
            instructions=said.instructions,
            tools=[self.tools[name].signature for name in tools],
        )
        text = render(
            template,
            task=journal.turn["task"] or "Carry out the plan.",
            earlier=said.earlier,
            inputs=journal.turn["inputs"] and excerpt(journal.turn["inputs"], 4000),
            unfinished=list(map(call_line, journal.inherited_changes)),
            attempts=[(each.error, history(each.steps, _ATTEMPT_CHARS)) for each in journal.attempts if attempts],
            **values,
        )
        content: Any = [*said.attachments, {"type": "text", "text": text}] if said.attachments else text
        return [SystemMessage(system), HumanMessage(content)]

    def script_prompt(self, turn: Turn, role: Role, **values: Any) -> list[BaseMessage]:
        """With the examples as turns of the chat, and the real tools after them: so a small model heeds both."""
        signatures = [tool.signature for tool in self.tools.values()]
        system, question = self.prompt(turn, f"{role}_script", signatures=signatures, **values)
        turns = zip(cycle((HumanMessage, AIMessage)), render(f"{role}_lesson").split("\n---\n"))
        return [system, *(kind(text) for kind, text in turns), question]
