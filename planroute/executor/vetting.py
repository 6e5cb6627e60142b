"""Middleware's word on a call before it is made: whether its tool is hidden, and what `after_model` makes of it."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.errors import GraphInterrupt

from planroute.executor.requests import Held, Request, shown_request
from planroute.executor.tool_hooks import ToolHooks
from planroute.models.wrapping import ModelWrapping
from planroute.runtime.middleware.app_state import is_from_this_branch
from planroute.runtime.middleware.chain import Chain
from planroute.runtime.middleware.hooks import Hooks
from planroute.runtime.middleware.notes import note
from planroute.runtime.middleware.view import calling, pair_of, tool_call
from planroute.runtime.turn import Turn
from planroute.runtime.write_log import write_log
from planroute.state import events as ev
from planroute.state import keys
from planroute.state.errors import SetupError
from planroute.state.storing import stored
from planroute.state.values import canonical
from planroute.tools.tool import Tool

# Where HumanInTheLoopMiddleware keeps a person's edits. The gate makes them, so that the ledger has them as such.
_EDITS = "hitl_edited_tool_calls"


@dataclass(frozen=True)
class HookVerdict:
    args: dict[str, Any] | None = None
    """In the place of the planned ones."""
    refusal: str | None = None
    answer: str | None = None
    """In the place of the tool's."""

    def objection(self, tool: Tool, *, agreed: bool) -> str | None:
        """Why the call is not made, if it is not."""
        if self.answer is not None and tool.effect != "read":
            # Later steps and the reply would take the change for made.
            return f"{tool.name} was not run, and this was answered in its place: {self.answer}"
        if self.args is not None and agreed:
            return f"{tool.name}: the user has agreed to this very call, so its arguments cannot be changed"
        if self.args is not None and (found := tool.misfits(self.args)):
            return f"{tool.name}: the edited arguments do not fit: {'; '.join(map(str, found))}"
        return self.refusal and f"{tool.name} was not run: {self.refusal}"


@dataclass(frozen=True)
class Vetting:
    hooks: Hooks
    wrapping: ModelWrapping

    async def permits(self, turn: Turn, tool: str) -> bool:
        """Whether middleware leaves a tool to the agent. Raises Halt if a hook has ended the turn."""
        self.hooks.check_not_ended(turn)
        return not self.hooks.has("wrap_model_call") or tool in await self.wrapping.permitted(turn, tool)

    def around(self, turn: Turn, call: ev.CallEvent, answers: Sequence[Any]) -> ToolHooks:
        verdict = self._recorded(turn, call["key"], call["id"])
        return ToolHooks(self.hooks, turn, call, answers, verdict.answer if verdict else None)

    async def verdict(self, turn: Turn, request: Request, call_id: str, *, trial: bool) -> HookVerdict:
        """Hooks get each call once, whatever pauses follow. Raises Pause, Halt and Held."""
        hooks, key = self.hooks, keys.of_question(request.here["key"], "hooks")
        verdict = self._recorded(turn, request.here["key"], call_id)
        if verdict is None and hooks.has("after_model"):
            turn.pause_if_uncommitted()
            try:
                async with hooks.guarded(turn):
                    verdict = await self._after_model(turn, request, call_id, trial=trial)
            except GraphInterrupt:
                raise Held(shown_request(turn, request)) from None
            note(
                turn,
                "verdict",
                key=key,
                id=call_id,
                verdict={name: v for name, v in vars(verdict).items() if v is not None},
            )
        verdict = verdict or HookVerdict()
        if verdict.refusal or verdict.answer is not None or not {"tools", "after_model"} & {*hooks.breakpoints}:
            return verdict
        if trial:
            raise Held(shown_request(turn, request))
        shown = calling(tool_call(request.tool, request.args if verdict.args is None else verdict.args, call_id))
        stops = turn.journal.find(
            "question", keys.of_question(request.here["key"], "after_model")
        ) or _follows_model_call(turn)
        for node in ("after_model", "tools") if stops else ("tools",):
            if (left := hooks.stop_at(turn, node, request.here["key"], [shown])) is not None:
                verdict = HookVerdict(**left)
        return verdict

    def _recorded(self, turn: Turn, key: str, call_id: str) -> HookVerdict | None:
        """A write's id depends on its arguments, so a verdict serves no other write than its own."""
        event = turn.journal.find("middleware", keys.of_question(key, "hooks"))
        return HookVerdict(**event["verdict"]) if event and event["id"] == call_id else None

    def stop_after(self, turn: Turn, key: str) -> None:
        if "after_tools" in self.hooks.breakpoints:
            self.hooks.stop_at(turn, "after_tools", key, pair_of(turn.journal.calls[key]))

    async def restore_writes(self, turn: Turn, reused: ev.ReuseEvent) -> None:
        """After time travel, a write that is not made again must still leave its mark on this branch's state."""
        write = (await write_log(turn)).writes.get(reused.get("id", ""))
        pack = write and write.record.result and write.record.result.get("state")
        if pack and not is_from_this_branch(turn, pack):
            self.hooks.run_of(turn).state.restore(turn, pack)

    async def _after_model(self, turn: Turn, request: Request, call_id: str, *, trial: bool) -> HookVerdict:
        message = calling(tool_call(request.tool, request.args, call_id))
        shown = [*self.hooks.run_of(turn).view.messages(turn), message]
        chain = await self.hooks.after_model(turn, message, key=f"{request.here['key']} {call_id}", may_ask=not trial)
        place = next((index for index, each in enumerate(chain.messages) if each.id == message.id), len(shown) - 1)
        last = next((each for each in reversed(chain.messages[place:]) if isinstance(each, AIMessage)), AIMessage(""))
        if chain.jump == "end" or (chain.jump != "model" and not last.tool_calls):
            # A message with no call in it is where create_agent's loop ends.
            chain.messages = [last.model_copy(update={"id": str(uuid.uuid4())})]
            self.hooks.end(turn, chain, shown)
            self.hooks.check_not_ended(turn)
        if any(new is not old for new, old in zip(chain.messages[:place], shown[:-1], strict=False)):
            self.hooks.keep_messages(turn, shown[:-1], chain.messages[:place])
        return self._read(turn, chain, last, chain.messages[place + 1 :], request, call_id)

    def _read(
        self, turn: Turn, chain: Chain, last: AIMessage, added: list[Any], request: Request, call_id: str
    ) -> HookVerdict:
        for answer in (each for each in added if isinstance(each, ToolMessage) and each.tool_call_id == call_id):
            return (
                HookVerdict(refusal=str(answer.text))
                if answer.status == "error"
                else HookVerdict(answer=str(answer.text))
            )
        if chain.jump == "model":
            return HookVerdict(refusal=" ".join(each.text for each in added) or f"{chain.by.name} sent the call back")
        if [call["name"] for call in last.tool_calls] != [request.tool]:
            raise SetupError(f"An after_model hook may change or drop a call of {request.tool}, but not add another.")
        state, call = chain.state, last.tool_calls[0]
        if edit := state.values().get(_EDITS, {}).get(call_id):
            state.write(turn, [(_EDITS, {})])
            call = edit
        if call["name"] != request.tool:
            return HookVerdict(refusal=f"a person wants {call['name']} called in its place, with {call['args']}")
        args = stored(call["args"])
        return HookVerdict(args=None if canonical(args) == canonical(request.args) else args)


def _follows_model_call(turn: Turn) -> bool:
    kinds = (event["type"] for event in reversed(turn.journal.events))
    return next((kind for kind in kinds if kind in ("model", "call")), None) == "model"
