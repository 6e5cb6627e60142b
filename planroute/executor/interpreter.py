"""The host's side of a running program: each of its calls goes to the gate, and the result goes back in.

A pause ends the node but not the program, which goes on when the node runs again. In a new process it starts from
the top, and the gate answers from the ledger for as long as the calls are the recorded ones.
"""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from planroute.executor.calls import CallRunner
from planroute.executor.crossing import for_sandbox
from planroute.executor.gate import Gate, Outcome
from planroute.executor.goal import PARTIAL, View
from planroute.executor.preview import Preview
from planroute.executor.proposals import Proposed, is_known, past_call
from planroute.executor.requests import Held
from planroute.executor.sandbox import Ended, LimitReached, Sandbox, WorkerDied
from planroute.executor.spec import AgentSpec
from planroute.plans.program.calls import bind
from planroute.plans.program.check import contract_faults
from planroute.plans.program.compiler import VARIABLES, Compiled
from planroute.plans.program.prelude import NOT_MADE, PROPOSED
from planroute.plans.uses import changes_things
from planroute.runtime.secrets import redacted
from planroute.runtime.threads import most_urgent
from planroute.runtime.turn import Halt, Invocation, Pause, Turn
from planroute.state.events import Place, Variable, within
from planroute.state.plan import Fallback, Step
from planroute.state.proposals import Call
from planroute.state.storing import stored
from planroute.state.tags import kind_of
from planroute.state.values import decoded, excerpt, is_same
from planroute.state.variables import stored_in
from planroute.tools.failures import may_report_failure
from planroute.tools.schemas import branches, fitted_to, schema_at, types_of

_TOOL_ERROR = "binascii.Incomplete: "
# Too long for a status code.
_NEW_ID = re.compile(r"\d{6,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_Answer = tuple[str | int | None, Any, bool]
"""The error, if there is one, the value, and whether a part of it is sealed."""


@dataclass(frozen=True)
class Host:
    """What a program runs in: a scope of its own, or a worker's step."""

    agent: AgentSpec
    turn: Turn
    gate: Gate
    clock: dict[str, str]
    generation: int
    place_of: Callable[[int], Place]
    """From the index of a step."""
    is_plan: bool = False
    """Whether the program is its scope's plan, whose variables are kept."""
    is_alone: bool = False
    """Whether no model will be asked about its results."""
    view: Callable[[], View] = lambda: View([], [])
    on_step: Callable[[int], None] = lambda index: None
    """Is told when the program has got to a step."""
    checks_before: Callable[[int], bool] | None = None
    """Whether a model has yet to read, before this step, what the changes so far answered. None if none is to."""


@dataclass
class Interpreter:
    compiled: Compiled
    variables: dict[str, Variable]
    outcomes: dict[int, list[Outcome]] = field(default_factory=dict)
    """Of its calls, by the index of their step."""
    preview: Preview | None = None
    """If set, it makes no new call, and lists the changes here."""
    _sandbox: Sandbox | None = None
    _run: Invocation | None = None
    """The one that closes the sandbox when it ends."""
    _requests: dict[int, tuple[Any, ...]] = field(default_factory=dict)
    _answers: dict[int, Any] = field(default_factory=dict)
    _unread: list[int | None] = field(default_factory=list)
    """For each change that answered in text, the step that tests that text."""
    _texts: list[tuple[Any, str]] = field(default_factory=list)
    """The results that came as JSON in text, parsed and as they came."""
    _made: int = 0
    _question: str | None = None
    _replaying: bool = False

    async def run(self, host: Host, key: object) -> Ended:
        """Go on until the program stops. A Pause leaves this interpreter in the invocation's memo, under `key`."""
        turn = host.turn
        if self._sandbox is None:
            start = turn.journal.turn
            values = {name: stored_in(self.variables[name]) for name in self.compiled.reads if name in self.variables}
            inputs = {"inputs": start["inputs"]} if "inputs" in self.compiled.reads else {}
            given = {VARIABLES: for_sandbox({**inputs, **values})}
            waiting = turn.journal.waiting_plan(host.place_of(0)["plan"]) if self.compiled.steps else None
            seed = waiting["seed"] if waiting else start["id"]
            self._sandbox = Sandbox(self.compiled.code, given, turn.limits, host.clock, seed)
        if self._run is not turn.invocation:
            self._run = turn.invocation
            turn.invocation.resources.callback(self._close_with, turn.invocation)
        try:
            return self._explained(await self._drive(host, self._sandbox))
        except Pause:
            turn.invocation.memo[key] = self
            raise
        except LimitReached as limit:
            turn.exhausted(limit.args[0], "the program")
        except WorkerDied as error:
            raise Halt("failed", f"the program's sandbox died: {error}") from None
        except BaseException:
            self._sandbox.close()
            raise

    def outlive_the_run(self) -> None:
        self._run = None

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()

    def _close_with(self, run: Invocation) -> None:
        if self._run is run:
            self.close()

    def printed(self, agent: AgentSpec, turn: Turn, ended: Ended) -> list[str]:
        """Without whole results, which a model is shown anyway, or must not be: an artifact."""
        outcomes = (each for listed in self.outcomes.values() for each in listed) if ended.printed else ()
        results = {_printout(each.value) for each in outcomes if each.call}
        shown = partial(agent.prompter.artifacts(turn).printed, self.compiled, self.variables)
        texts = (
            shown(step, said) if isinstance(said, str) else agent.prompter.offered_catalog(turn).details(said)
            for step, said in ended.printed
            if not (isinstance(said, str) and said in results)
        )
        return [excerpt(text, agent.limits.max_result_bytes) for text in texts]

    def has_unread_text(self, step: int) -> bool:
        return any(tested_by is None or tested_by > step for tested_by in self._unread)

    async def _drive(self, host: Host, sandbox: Sandbox) -> Ended:
        running: dict[asyncio.Task[Any], int] = {}
        ended: asyncio.Queue[asyncio.Task[Any]] = asyncio.Queue()
        errors: list[BaseException] = []
        # What a pause left unanswered is asked again.
        new = dict(self._requests)
        try:
            while True:
                if not errors and not new and (self._answers or not running):
                    answers, self._answers = self._answers, {}
                    if isinstance(progress := await sandbox.advance(answers), Ended):
                        return progress
                    self._requests |= (new := progress.requests)
                for number, request in new.items():
                    running[task := asyncio.create_task(self._answer(host, *request))] = number
                    task.add_done_callback(ended.put_nowait)
                new = {}
                if not running:
                    # An error is raised only when all calls have ended, so that no record is lost.
                    raise most_urgent(errors)
                for task in [await ended.get(), *(ended.get_nowait() for _ in range(ended.qsize()))]:
                    number = running.pop(task)
                    if error := task.exception():
                        errors.append(error)
                    else:
                        self._answers[number] = task.result()
                        del self._requests[number]
        finally:
            for task in running:
                task.cancel()

    async def _answer(self, host: Host, kind: str, *request: Any) -> Any:
        if kind == "sleep":
            return await self._sleep(host.turn, *request)
        host.on_step(step := request[0])
        if kind == "call":
            return await self._call(host, *request[1:])
        if host.checks_before and self.has_unread_text(step):
            if host.checks_before(step):
                return False
            self._unread.clear()
        return True

    async def _sleep(self, turn: Turn, seconds: float) -> None:
        if self._replaying or self.preview:
            return
        turn.pause_if_uncommitted()
        turn.check_budget("tool", "the program")
        if turn.journal.spent.seconds + seconds > turn.limits.max_seconds:
            turn.exhausted("max_seconds", "the program")
        await asyncio.sleep(seconds)

    async def _call(
        self, host: Host, number: int, path: str, batch: int, question: str | None, *arguments: Any
    ) -> _Answer:
        """A call that opens a batch brings the number of calls in it."""
        index, _, inner = path.partition("@")
        place, turn = within(host.place_of(int(index)), f"@{inner}"), host.turn
        # A call that the gate refuses costs no budget, and a loop may catch the refusal for ever.
        if self._made >= 2 * turn.limits.max_tool_calls + 1:
            turn.exhausted("max_tool_calls", f"step {place['step']}")
        try:
            step, raw = self._step(host, number, *arguments)
        except (TypeError, ValueError) as error:
            self._made += 1
            return f"{self.compiled.sites[number].tool or 'goal'}: {error}", None, False
        self._replaying = place["key"] in turn.journal.calls and place["key"] not in turn.invocation.stored_intents
        if self.preview and not is_known(turn.journal, place):
            self._made += 1
            return self._list_change(host, self.preview, place, step, question), None, False
        if not past_call(turn.journal, place):
            turn.check_batch(batch, place)
        view = host.view() if step.goal else View([], [])
        gate = replace(
            host.gate,
            question=host.gate.question if question is None else question,
            look_ahead=None if step.goal else partial(self._look_ahead, host),
        )
        runner = CallRunner(host.agent, turn, gate, step, host.clock, host.generation, view, [])
        if host.is_alone and (site := self.compiled.sites[number]).tested_by is None:
            runner.unread = "ignored" if site.is_ignored else "untested"
        try:
            outcome = await runner.run(place)
        except Proposed as proposed:
            if not host.is_plan:
                raise
            return PROPOSED, proposed.answer, False
        self._made += 1
        self.outcomes.setdefault(int(index), []).append(outcome)
        later = (tool for _, tools in self.compiled.steps[int(index) :] for tool in tools)
        if outcome.partial and any(host.agent.tools[name].effect != "read" for name in later):
            raise Halt("failed", f"step {place['step']}: {PARTIAL}")
        if outcome.error and outcome.changed:
            # A handler would take the change for not made, and might make it again.
            raise Halt("failed", f"step {place['step']}: it went through, but {outcome.error}")
        value = outcome.value if raw else decoded(outcome.value)
        if value is not outcome.value:
            self._texts.append((value, outcome.value))
        if not outcome.error and self._may_be_a_refusal(host, step, outcome):
            self._unread.append(self.compiled.sites[number].tested_by)
        return outcome.error, *for_sandbox(value)

    async def _look_ahead(self, host: Host) -> Preview:
        """Run the program again from the top, on the recorded results."""
        preview = Preview()
        replay = replace(host, gate=replace(host.gate, only_replays=True), on_step=lambda _: None, checks_before=None)
        with suppress(Held, Halt):
            ended = await Interpreter(self.compiled.preview, self.variables, preview=preview).run(replay, None)
            preview.is_whole = ended.how in ("reply", "ask", "fail", "end")
        return preview

    def _list_change(self, host: Host, preview: Preview, place: Place, step: Step, question: str | None) -> int:
        tools = host.agent.tools
        if changes_things(step, tools):
            # What follows another `confirm` belongs to another proposal.
            if step.goal or tools[str(step.tool)].misfits(step.args) or (preview.calls and question != self._question):
                raise Held(place["key"])
            self._question = question
            preview.calls.append((place, Call(tool=str(step.tool), args=step.args)))
        return NOT_MADE

    def _step(self, host: Host, number: int, args: list[Any], named: dict[str, Any]) -> tuple[Step, bool]:
        """The call as a plan file would say it, and whether its result stays text."""
        site = self.compiled.sites[number]
        tool = host.agent.tools[site.tool] if site.tool else None
        given, options = bind(tool, *stored([args, named], host.turn.limits.max_result_bytes))
        raw, fallback = options.pop("raw", False), options.pop("fallback", None)
        if faults := list(contract_faults(options)):
            raise ValueError("; ".join(faults))
        if fallback:
            spare, _ = self._step(host, *fallback)
            options["fallback"] = Fallback(tool=str(spare.tool), args=spare.args, timeout_s=spare.timeout_s)
        if tool is None:
            return Step(id="call", goal=given["text"], tools=site.goal_tools, **options), raw
        sent = {name: self._as_given(value, schema_at(tool.parameters, (name,))) for name, value in given.items()}
        return Step(id="call", tool=tool.name, args=fitted_to(sent, tool.parameters), **options), raw

    def _as_given(self, value: Any, takes: Any) -> Any:
        """A result that is passed on whole stays the text that it was, if the parameter takes text."""
        if not isinstance(value, dict | list) or (types_of(takes) or set()) - {"null"} != {"string"}:
            return value
        # A look-up often gives its one match in a list. With none or several, the call is refused.
        only = value[0] if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str) else value
        return next((text for parsed, text in reversed(self._texts) if is_same(parsed, value)), only)

    def _may_be_a_refusal(self, host: Host, step: Step, outcome: Outcome) -> bool:
        tool = host.agent.tools.get(outcome.fallback or step.tool or "")
        if tool is None or tool.effect == "read" or step.expect or outcome.confirmed_by_user or outcome.is_past:
            return False
        is_choice = all(branch.keys() & {"enum", "const"} for branch in branches(tool.result))
        said = decoded(outcome.value if outcome.shown is None else outcome.shown)
        is_text = (isinstance(said, str) and bool(said) and not is_choice and not _NEW_ID.fullmatch(said)) or kind_of(
            said
        ) == "blocks"
        return is_text or may_report_failure(said)

    def _explained(self, ended: Ended) -> Ended:
        if ended.how != "error":
            return ended
        if ended.text.startswith(_TOOL_ERROR):
            return replace(ended, text=ended.text.removeprefix(_TOOL_ERROR))
        line = self.compiled.source_line(list(ended.traceback))
        return replace(ended, text=redacted(f"line {line}: {ended.text}" if line else ended.text))


def _printout(result: Any) -> str:
    with suppress(ValueError):  # An integer may be too long to print.
        return str(for_sandbox(decoded(result))[0])
    return ""
