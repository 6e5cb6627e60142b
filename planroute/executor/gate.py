"""The gate. Every tool call of every mode passes here, and nothing else runs a tool."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NoReturn

from planroute.executor.approval import Approval
from planroute.executor.batches import approved_after, ask_operator, objection_to, question_key, rejection
from planroute.executor.late import wait_for_late_calls
from planroute.executor.preview import LookAhead, changes_from
from planroute.executor.proposals import goes_beyond_the_yes, is_agreed, is_dry_run, past_call, propose
from planroute.executor.repeats import (
    AskPlanner,
    counts_each_call,
    idempotency_key,
    recorded_result,
)
from planroute.executor.requests import Held, Request
from planroute.executor.tries import Tries
from planroute.models.masking import mask_in_arguments
from planroute.models.proposals import call_in_words
from planroute.models.results import shown_call
from planroute.runtime.turn import Halt, Turn
from planroute.state import events as ev
from planroute.state.values import call_text, canonical, excerpt
from planroute.tools.schemas import Mismatch
from planroute.tools.tool import Tool, Toolbox

if TYPE_CHECKING:
    from planroute.executor.vetting import Vetting


@dataclass(frozen=True)
class Outcome:
    value: Any = None
    shown: str | None = None
    error: str | None = None
    call: str | None = None
    """The key of the call whose recorded result is `value`."""
    changed: bool = False
    """Whether a write went through. If so, nothing may be tried in its place."""
    confirmed_by_user: bool = False
    """A person said that the write was done, and did not give its result."""
    is_past: bool = False
    """From the turn in which the plan made its proposal."""
    vetoed: bool = False
    """A hook, or a person that it asked, has said no. Neither a retry nor a fallback may get round that."""
    skipped: str | None = None
    fallback: str | None = None
    idle: bool = False
    """A worker could have changed things, and did not."""
    partial: bool = False
    """A worker was shown only the start of some value, so no change may rest on what it gives."""


@dataclass(frozen=True)
class Gate:
    tools: Toolbox
    approval: Approval = field(default_factory=Approval)
    vetting: "Vetting | None" = None
    """Set if the agent has middleware, a state of its own or breakpoints."""
    max_trajectory_calls: int | None = None
    ask_planner: AskPlanner | None = None
    """Whether a write that looks like an earlier one is meant again."""
    confirmation: Approval = field(default_factory=Approval)
    question: str | None = None
    """What a program's `confirm` has asked. From there on, each of its changes needs the user's yes."""
    look_ahead: LookAhead | None = None
    only_replays: bool = False
    """For a preview."""
    trial: bool = False
    """For a candidate, which may neither change the real world nor ask a person."""
    forked: Collection[str] = ()
    """The tools that act on a fork."""

    async def call(self, turn: Turn, request: Request) -> Outcome:
        """Make a call, or return what it gave before the last pause. Raises Pause, Halt and Held."""
        journal, place = turn.journal, request.here
        if reused := journal.find("reuse", place["key"]):
            _check_replay(request, reused["tool"], reused["args"])
            return _reused(reused)
        if begun := journal.calls.get(place["key"]):
            _check_replay(request, begun.call["tool"], begun.call.get("declared", begun.call["args"]))
            return await self._made(turn, begun.call, request)
        if past := past_call(journal, place):
            _check_replay(request, past["tool"], past["args"])
            changed = not past["error"] and request.tool in self.tools and self.tools[request.tool].effect == "write"
            return Outcome(past["value"], past["shown"], past["error"], changed=changed, is_past=True)
        if self.vetting and (refused := journal.find("refused", place["key"])):
            # Middleware may think otherwise by now, but the plan has gone on from its first word.
            return Outcome(error=refused["reason"], vetoed="vetoed" in refused)
        if reason := await self._refusal(turn, place, request):
            return _refused(turn, request, reason)
        if self.only_replays:
            raise Held(request.tool)
        tool = self.tools[request.tool]
        if tool.name not in self.forked:
            await wait_for_late_calls(turn, place["step"], tool)
            await self._tries.settle_late_writes(turn, request.clock)
        is_change = tool.effect != "read" and not self.trial
        agreed = is_change and await is_agreed(turn, request, self.question, self.look_ahead)
        if reused := await recorded_result(turn, tool, request, self.ask_planner, self.look_ahead, trial=self.trial):
            if self.vetting:
                await self.vetting.restore_writes(turn, reused)
            return _reused(reused)
        if is_change and not agreed and self._needs_agreement(turn, tool, request):
            propose(turn, request, self.question, await changes_from(turn, request, self.look_ahead))
        call_id, asked = await self._call_id(turn, tool, request), request
        if self.vetting and tool.name not in self.forked and (is_change or tool.effect == "read"):
            verdict = await self.vetting.verdict(turn, request, call_id, trial=self.trial)
            if reason := verdict.objection(tool, agreed=agreed):
                return _refused(turn, request, reason, vetoed=True)
            asked = request if verdict.args is None else replace(request, args=verdict.args)
        call = await self._intent(turn, tool, asked, call_id, agreed=agreed)
        if asked is not request:
            call["declared"] = request.args
            if "same_as" in call:
                call["same_as"].append(tool.fingerprint(request.args))
        return await self._made(turn, call, request)

    async def _made(self, turn: Turn, call: ev.CallEvent, request: Request) -> Outcome:
        outcome = await self.complete_call(turn, call, request.clock, request.timeout_s)
        if self.vetting and outcome.call and not (self.trial or self.only_replays):
            self.vetting.stop_after(turn, outcome.call)
        return outcome

    def _needs_agreement(self, turn: Turn, tool: Tool, request: Request) -> bool:
        is_asked = self.question is not None or is_dry_run(turn.journal) or goes_beyond_the_yes(turn.journal)
        return is_asked or self.confirmation.covers(request.place["step"], tool, request.args)

    async def _refusal(self, turn: Turn, place: ev.Place, request: Request) -> str | None:
        if request.tool not in request.allowed or not await self._tries.is_available(turn, request.tool):
            usable = (
                ", ".join([name for name in request.allowed if await self._tries.is_available(turn, name)]) or "none"
            )
            return f"{excerpt(request.tool, 64)} is not one of this step's tools, which are: {usable}"
        if found := self.tools[request.tool].misfits(request.args):
            return record_mismatches(turn, place, request.tool, "args", found)
        return mask_in_arguments(turn.journal, request.args, self.tools[request.tool].parameters)

    async def _call_id(self, turn: Turn, tool: Tool, request: Request) -> str:
        if tool.effect == "read" or tool.name in self.forked:
            # The key leaves out the retry: every try of a call has the same id.
            return uuid.uuid5(uuid.UUID(turn.journal.turn["id"]), request.place["key"]).hex
        return await idempotency_key(turn, tool, request)

    async def _intent(self, turn: Turn, tool: Tool, request: Request, call_id: str, *, agreed: bool) -> ev.CallEvent:
        place = request.here
        call = ev.CallEvent(type="call", **place, id=call_id, tool=tool.name, args=request.args, effect=tool.effect)
        if tool.result or request.has_schema:
            call["typed"] = True
        if request.unread and tool.effect != "read":
            call["unread"] = request.unread
        if tool.name in self.forked:
            call["fork"] = True
            return call
        # An answer holds even if the agent that resumes would not have asked.
        question = question_key(turn.journal, request)
        answered = turn.journal.find("decision", question)
        covered = self.approval.covers(place["step"], tool, request.args)
        objection = None if agreed else objection_to(turn, tool, request.place, doubtful=request.doubtful)
        asks = answered or covered or objection
        if self.trial and (asks or tool.effect != "read" or self.approval.plans):
            raise Held(shown_call(turn.screened(call)))
        if objection and not turn.invocation.durable:
            raise Halt(
                "needs_input",
                f"step {place['step']}: {objection}, and without a checkpointer the run cannot pause for approval",
                "Please check this change, which I have not made: "
                + call_in_words({"tool": tool.name, "args": request.args}),
            )
        if asks:
            turn.check_budget("tool", f"step {place['step']}")
            if asked := turn.journal.find("question", question):
                _check_replay(request, asked["ask"]["tool"], asked["ask"]["args"])
            if not answered:
                await ask_operator(
                    turn,
                    question,
                    request,
                    self.tools,
                    self.approval,
                    self.confirmation,
                    self.look_ahead,
                    agreed=agreed,
                )
            if (answer := answered["answer"])["decision"] == "reject":
                await self._end_batch(turn, request, answered)
            if answer["decision"] == "edit":
                call["declared"], call["args"] = request.args, answer["args"]
        if counts_each_call(tool):
            # A person's edit does not make the write as planned a new one.
            call["same_as"] = list(dict.fromkeys(map(tool.fingerprint, (call["args"], request.args))))
            call["edition"] = request.generation
        return call

    async def _end_batch(self, turn: Turn, request: Request, rejected: ev.DecisionEvent) -> NoReturn:
        """The plan cannot go on without the rejected call's result, but the approved calls after it need none."""
        for place, call in approved_after(turn.journal, rejected):
            later = replace(request, place=place, tool=call["tool"], args=call["args"], allowed=[call["tool"]], retry=0)
            if (await replace(self, look_ahead=None).call(turn, later)).error:
                break
        raise rejection({"step": request.place["step"], "tool": request.tool}, rejected["answer"])

    async def complete_call(
        self, turn: Turn, first: ev.CallEvent, clock: dict[str, str], timeout_s: float | None = None
    ) -> Outcome:
        """Take a call to its end, through every pause that it needs."""
        call, result = await self._tries.last(turn, first, clock, timeout_s)
        error = f"{call['tool']}: {result['error']}" if "error" in result else None
        changed = result["outcome"] == "ok" and call["effect"] == "write"
        confirmed_by_user = "by" in result and result.get("value") is None
        return Outcome(result.get("value"), result.get("shown"), error, call["key"], changed, confirmed_by_user)

    @property
    def _tries(self) -> Tries:
        return Tries(self.tools, self.vetting, self.max_trajectory_calls, self.trial)


def _check_replay(request: Request, tool: str, args: dict[str, Any]) -> None:
    """A recorded result or a person's answer must not serve another call than the one that it was for."""
    if request.tool != tool or canonical(request.args) != canonical(args):
        now, then = call_text(request.tool, request.args), call_text(tool, args)
        raise Halt("failed", f"step {request.place['step']}: on replay it calls {now}, and not {then}", final=True)


def _refused(turn: Turn, request: Request, reason: str, *, vetoed: bool = False) -> Outcome:
    event = ev.RefusedEvent(type="refused", **request.here, tool=request.tool, args=request.args, reason=reason)
    if vetoed:
        event["vetoed"] = True
    turn.record_once(event)
    return Outcome(error=reason, vetoed=vetoed)


def _reused(event: ev.ReuseEvent) -> Outcome:
    return Outcome(event["value"], event.get("shown"), changed=True, confirmed_by_user=event["value"] is None)


def record_mismatches(turn: Turn, place: ev.Place, tool: str | None, of: Any, found: list[Mismatch]) -> str:
    """Record each mismatch as an event, and return them as one error."""
    for each in found:
        event = ev.MismatchEvent(
            type="mismatch",
            **place,
            tool=tool,
            of=of,
            field=each.field,
            expected=each.expected,
            actual=each.actual,
        )
        event["key"] += f"!{of}.{each.field}"
        turn.record_once(event)
    part = "arguments do" if of == "args" else "result does"
    return f"{tool or 'the goal'}: the {part} not fit: {'; '.join(map(str, found))}"
