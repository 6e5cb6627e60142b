"""A program as a scope's plan: run it to its next stop, and record its steps, its variables and how it stopped."""

import ast
from dataclasses import dataclass
from typing import Any

from planroute.executor import paused
from planroute.executor.crossing import for_sandbox
from planroute.executor.gate import Gate, record_mismatches
from planroute.executor.goal import View
from planroute.executor.interpreter import Host, Interpreter
from planroute.executor.links import clock_of
from planroute.executor.sandbox import Ended
from planroute.executor.spec import AgentSpec
from planroute.plans.program.parse import parse
from planroute.runtime.turn import Halt, Pause, Turn
from planroute.state import events as ev
from planroute.state.errors import Faults
from planroute.state.plan import Program
from planroute.state.scope import Scope
from planroute.state.values import decoded, excerpt, is_same
from planroute.state.variables import stored_in, variable_of
from planroute.tools.schemas import Mismatch


@dataclass
class ProgramRunner:
    agent: AgentSpec
    turn: Turn
    gate: Gate
    scope: Scope

    async def run(self) -> None:
        scope, memo, key = self.scope, self.turn.invocation.memo, (Interpreter, self.scope.event["id"])
        if scope.stop:
            return
        self._interpreter: Interpreter = memo.pop(key, None) or paused.take(self.turn, scope) or self._started()
        is_checked = self.turn.journal.has_planner(scope) and not self.gate.trial
        host = Host(
            self.agent,
            self.turn,
            self.gate,
            clock_of(scope),
            scope.steps[0].generation if scope.steps else 0,
            place_of=lambda index: scope.steps[index].place,
            is_plan=True,
            is_alone=not self.turn.journal.has_planner(scope),
            view=lambda: View([], scope.history),
            on_step=self._end_steps_before,
            checks_before=(lambda index: index not in scope.checked) if is_checked else None,
        )
        try:
            ended = await self._interpreter.run(host, key)
        except Pause:
            paused.keep(self.turn, scope, self._interpreter)
            raise
        if ended.how == "propose":
            self._keep_start(ended)
        self._record(
            ended, unread=is_checked and ended.how != "propose" and self._interpreter.has_unread_text(ended.step)
        )

    def _started(self) -> Interpreter:
        plan, variables = self.scope.plan, self.agent.variables(self.turn, self.scope)
        assert isinstance(plan, Program)
        if waiting := self.turn.journal.waiting_plan(self.scope.event["id"]):
            # Its first run may have changed them.
            variables |= waiting.get("variables", {})
        try:
            compiled = self.agent.compiled(self.turn, plan.program, variables)
        except Faults as error:
            raise Halt("failed", f"the program no longer fits the agent's tools: {error}", final=True) from None
        return Interpreter(compiled, variables)

    def _keep_start(self, ended: Ended) -> None:
        """A yes runs the program again, from the variables as they were before it."""
        before, proposal, changed = (
            self._interpreter.variables,
            self.turn.journal.proposal,
            self._changed_variables(ended),
        )
        start = {name: before[name] for name in self._interpreter.compiled.reads if name in before and name in changed}
        if start and proposal:
            self.turn.record(ev.ProposalEvent(type="proposal", proposal={**proposal, "variables": start}))

    def _end_steps_before(self, index: int) -> None:
        for position in range(self.scope.position, min(index, len(self.scope.steps))):
            record, outcomes = self.scope.steps[position], self._interpreter.outcomes.get(position, [])
            event = ev.StepEvent(type="step", **record.place, status="done")
            if len(outcomes) == 1 and outcomes[0].call and _is_a_call(record.step.text):
                event["call"] = outcomes[0].call
            if fallback := next((each.fallback for each in outcomes if each.fallback and not each.error), None):
                event["fallback"] = fallback
            if any(each.idle or each.skipped for each in outcomes):
                event["unchanged"] = True
            self.turn.record(event)

    def _record(self, ended: Ended, *, unread: bool) -> None:
        turn, scope, text = self.turn, self.scope, ended.text
        how: Any = {"assert": "error", "propose": "ask"}.get(ended.how, ended.how)
        self._end_steps_before(ended.step + (ended.how not in ("error", "assert", "check", "propose")))
        if how == "error":
            place = scope.steps[ended.step].place
            if ended.how == "assert":
                record_mismatches(turn, place, None, "result", [Mismatch("assert", excerpt(text), "false")])
                text = f"an assert failed: {excerpt(text, 2000)}"
            turn.record(ev.StepEvent(type="step", **place, status="failed", error=text))
        elif how != "check":
            for record in scope.open:
                turn.record(
                    ev.StepEvent(type="step", **record.place, status="skipped", error="the program ended before it")
                )
        event = ev.StopEvent(
            type="stop",
            plan=scope.event["id"],
            how=how,
            text=text,
            at_step=ended.step,
            printed=self._interpreter.printed(self.agent, turn, ended),
            variables=self._changed_variables(ended),
        )
        if unread:
            event["unread"] = True
        if "candidate" in scope.event:
            event["candidate"] = scope.event["candidate"]
        turn.record(event)

    def _changed_variables(self, ended: Ended) -> dict[str, ev.Variable]:
        before, calls = self._interpreter.variables, self.turn.journal.calls
        keys = (each.call for outcomes in self._interpreter.outcomes.values() for each in outcomes if each.call)
        results = {key: for_sandbox(decoded(got.get("value")))[0] for key in keys if (got := calls[key].result)}
        changed = dict.fromkeys(ended.unkept, ev.Variable())
        for name, value in ended.variables.items():
            may_be_unchanged = name in before and type(value) in (dict, list)
            if may_be_unchanged and is_same(for_sandbox(stored_in(before[name]))[0], value):
                continue
            # A result is stored once.
            same = (key for key, result in results.items() if is_same(result, value))
            key = next(same, None) if type(value) in (dict, list, str) else None
            changed[name] = ev.Variable(call=key) if key else variable_of(value, self.turn.limits.max_result_bytes)
        return changed


def _is_a_call(statement: str) -> bool:
    match parse(statement).body:
        case [ast.Expr(ast.Call(ast.Name(name)))]:
            return name not in ("print", "reply", "ask", "fail", "confirm")
    return False
