"""One step: its condition, its items, its retries and its fallback, and the check of its result."""

from asyncio import sleep
from dataclasses import dataclass, replace
from typing import Any

from planroute.executor.breaker import COOL_DOWN_S, FAILURES_IN_A_ROW
from planroute.executor.flat import FlatLoop
from planroute.executor.gate import Gate, Outcome, Request, record_mismatches
from planroute.executor.goal import GoalLoop, View
from planroute.executor.links import Skipped, clock_of, later_uses, lookup_in
from planroute.executor.spec import AgentSpec
from planroute.plans import contract
from planroute.plans.references import Lookup, Unresolved, formatted, resolve
from planroute.plans.uses import Use, changes_things
from planroute.runtime.threads import all_of
from planroute.runtime.turn import Turn
from planroute.state import events as ev
from planroute.state.plan import Condition
from planroute.state.scope import Scope, StepRecord
from planroute.state.values import Schema, decoded, excerpt, parsed
from planroute.tools.schemas import Mismatch, mismatch, mismatches, retyped, with_implied_types

_GOAL_VALUE_CHARS = 8000


@dataclass
class StepRunner:
    agent: AgentSpec
    turn: Turn
    gate: Gate
    scope: Scope
    record: StepRecord
    view: View | None = None
    """What a goal's worker sees, if not all results of the scope."""

    async def run(self) -> None:
        """Take the step to its end, and record how it ended."""
        place, lookup = self.record.place, lookup_in(self.turn.journal, self.scope)
        try:
            self._check_condition(lookup)
            outcome = await (self._for_each if self.record.step.for_each else self._recovering)(place, lookup)
        except Skipped as reason:
            outcome = Outcome(skipped=str(reason))
        except Unresolved as error:
            outcome = self._unresolved(place, error)
        event = ev.StepEvent(type="step", **place, status="done")
        if outcome.error or outcome.skipped:
            event["status"] = "failed" if outcome.error else "skipped"
            event["error"] = str(outcome.error or outcome.skipped)
        elif outcome.call:
            event["call"] = outcome.call
        else:
            event["value"] = outcome.value
            if outcome.shown is not None:
                event["shown"] = outcome.shown
        if event["status"] == "done" and outcome.fallback:
            event["fallback"] = outcome.fallback
        if outcome.idle:
            event["unchanged"] = True
        self.turn.record(event)

    def _check_condition(self, lookup: Lookup) -> None:
        when = self.record.step.when
        if isinstance(when, Condition):
            declared = resolve(when.fits, lookup)
            rule = with_implied_types(declared)
            value = retyped(resolve(when.value, lookup), rule)
            if "type" not in declared and "type" in rule and mismatches(value, {"type": rule["type"]}):
                # "N/A" is neither above nor below 100.
                raise Unresolved(when.value[2:-1], value, " or ".join(rule["type"]))
            if found := mismatches(value, rule):
                raise Skipped(f"{when.value} is {found[0].actual}, not {found[0].expected}")
        elif when is not None:
            value = resolve(when, lookup)
            value = parsed(value) if isinstance(value, str) else value
            if value and isinstance(value, str):
                # "no" would count as true.
                raise Unresolved(when[2:-1], value, "true or false")
            if not value:
                raise Skipped(f"{when} is {excerpt(value) or 'empty'}")

    async def _for_each(self, place: ev.Place, lookup: Lookup) -> Outcome:
        step = self.record.step
        items = decoded(resolve(step.for_each, lookup))
        if not isinstance(items, list):
            raise Unresolved(str(step.for_each)[2:-1], items, "a list")
        if len(items) > self.agent.limits.max_items:
            self.turn.exhausted("max_items", f"step {place['step']} has {len(items)} items")

        async def run_item(index: int) -> Outcome:
            return await self._recovering(
                ev.within(place, f"[{index}]"), lambda name: items[index] if name == "item" else lookup(name)
            )

        if changes_things(step, self.agent.tools):
            # Kept across pauses, or each item would replay all those before it.
            done: list[Outcome] = self.turn.invocation.memo.setdefault((Outcome, place["key"]), [])
            while len(done) < len(items) and not (done and done[-1].error):
                done.append(await run_item(len(done)))
        else:
            done = await all_of(map(run_item, range(len(items))))
        for index, each in enumerate(done):
            if each.error:
                return Outcome(error=f"item {index}: {each.error}")
        values = [each.value for each in done]
        if found := contract.missing_for(values, self._needed()):
            return Outcome(error=record_mismatches(self.turn, place, step.tool, "result", found))
        hidden = any(each.shown is not None for each in done)
        return Outcome(
            values,
            shown=excerpt([e.value if e.shown is None else e.shown for e in done], 100_000) if hidden else None,
            fallback=next((each.fallback for each in done if each.fallback), None),
            idle=changes_things(step, self.agent.tools) and all(each.idle or each.skipped for each in done),
        )

    async def _recovering(self, place: ev.Place, lookup: Lookup) -> Outcome:
        """The step's own call or goal, and after a failure what the step declares for one."""
        step = self.record.step
        for retry in range(step.retries + 1):
            if retry and not self.turn.journal.calls.get(f"{place['key']}+{retry}"):
                self.turn.pause_if_uncommitted()
                await sleep(min(step.backoff_s * 2 ** (retry - 1), 60))
            try:
                outcome = await self._once(place, lookup, retry)
            except Unresolved as error:
                outcome = self._unresolved(place, error)
                break
            if not outcome.error:
                break
        if outcome.error and step.fallback and not outcome.changed:
            return await self._fall_back(ev.within(place, "|fallback"), lookup, outcome.error)
        return outcome

    async def _once(self, place: ev.Place, lookup: Lookup, retry: int) -> Outcome:
        step = self.record.step
        expect, request = self._expect(lookup), self._request(place, step.tool or "", step.timeout_s, retry)
        if step.tool:
            return await self._call(request, step.args, lookup, expect)
        goal = formatted(str(step.goal), lookup, lambda value: excerpt(value, _GOAL_VALUE_CHARS))
        shape = expect or ({} if step.for_each else contract.wanted_shape(self._uses()))
        view = self.view or View([], self.scope.history)
        loop = FlatLoop if self.agent.method.baseline else GoalLoop
        outcome = await loop(self.agent, self.turn, self.gate, request, goal, shape, view).run()
        return self._checked(request, outcome, expect or {})

    async def _call(self, request: Request, args: dict[str, Any], lookup: Lookup, expect: Schema | None) -> Outcome:
        tool = self.gate.tools.get(request.tool)
        real_args = contract.arguments(args, tool.parameters if tool else {}, lookup)
        outcome = await self.gate.call(self.turn, replace(request, args=real_args, allowed=[request.tool]))
        if expect is None:
            expect = tool.result if tool else {}
        return self._checked(request, outcome, {} if outcome.confirmed_by_user else expect)

    async def _fall_back(self, place: ev.Place, lookup: Lookup, cause: str) -> Outcome:
        step, turn, breaker = self.record.step, self.turn, self.agent.breaker
        assert step.fallback
        tool = step.fallback.tool
        event = turn.record_once(
            ev.FallbackEvent(type="fallback", **place, tool=tool, cause=cause, suspended=breaker.is_suspended(tool))
        )
        if event["suspended"]:
            return Outcome(error=f"{cause}; the fallback {tool} is suspended, as it keeps failing")
        request = self._request(place, tool, step.fallback.timeout_s)
        before = turn.journal.find("result", place["key"])
        try:
            outcome = await self._call(request, step.fallback.args, lookup, self._expect(lookup))
        except LookupError as error:
            outcome = Outcome(error=str(error))
        finally:
            # Also when the call is in doubt and the node pauses: that is what a slow write looks like.
            result = turn.journal.find("result", place["key"])
            counts = result and not before and tool not in self.gate.forked and result["outcome"] != "asked"
            if counts and breaker.note(tool, ok=result["outcome"] == "ok"):
                message = f"{tool} failed {FAILURES_IN_A_ROW} times in a row, and is suspended for {COOL_DOWN_S:g} s"
                turn.record(ev.AlertEvent(type="alert", **place, tool=tool, message=message))
        error_text = f"{cause}; and its fallback: {outcome.error}" if outcome.error else None
        return replace(outcome, error=error_text, fallback=tool)

    def _checked(self, request: Request, outcome: Outcome, expect: Schema) -> Outcome:
        if outcome.error or outcome.skipped:
            return outcome
        step, place = self.record.step, request.here
        value, defaulted = contract.with_defaults(outcome.value, step.defaults, expect)
        for each in defaulted:
            where = ev.within(place, f"={each.field}")
            self.turn.record_once(
                ev.DefaultEvent(
                    type="default",
                    **where,
                    field=each.field,
                    actual=each.actual,
                    value=step.defaults[each.field],
                )
            )
        found = contract.broken_expectations(value, expect)
        if found := found or ([] if step.for_each else contract.missing_for(value, self._needed())):
            return replace(outcome, error=record_mismatches(self.turn, place, request.tool or None, "result", found))
        return replace(outcome, value=value, call=None) if defaulted else outcome

    def _request(self, place: ev.Place, tool: str, timeout_s: float | None, retry: int = 0) -> Request:
        step, edition = self.record.step, self.record.edition
        return Request(place, tool, {}, step.tools, clock_of(self.scope), edition, retry, step.repeat, timeout_s)

    def _expect(self, lookup: Lookup) -> Schema | None:
        expect: Schema | None = with_implied_types(resolve(self.record.step.expect, lookup))
        return expect

    def _uses(self) -> list[Use]:
        return later_uses(self.agent, self.turn, self.scope, self.record)

    def _needed(self) -> list[Use]:
        return [use for use in self._uses() if use.certain]

    def _unresolved(self, place: ev.Place, error: Unresolved) -> Outcome:
        found: list[Mismatch] = [mismatch(error.field, error.expected, error.actual)]
        return Outcome(error=record_mismatches(self.turn, place, self.record.step.tool, "args", found))
