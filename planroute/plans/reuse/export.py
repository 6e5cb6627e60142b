"""Write the steps of a completed run as one plan, with references in place of that run's values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from planroute.plans.check import checked_plan
from planroute.plans.references import ESCAPE, Reference, references
from planroute.plans.reuse.inputs import inputs_of, schema_of, step_arguments, unused
from planroute.plans.reuse.literals import Tracer, names_of_run, note_for
from planroute.plans.reuse.origins import origins_in, parts, without_echoes
from planroute.plans.reuse.programs import ProgramWriter
from planroute.plans.reuse.route import Route, Stop, route_of
from planroute.plans.reuse.statements import ran_programs
from planroute.plans.signatures import signature
from planroute.state.errors import Faults, SetupError
from planroute.state.events import Event
from planroute.state.journal import Journal
from planroute.state.plan import Plan, Step, Subgoal
from planroute.state.values import decoded, is_index, to_json
from planroute.tools.builtin import clock, time_window, with_builtin
from planroute.tools.effects import ToolLike
from planroute.tools.environment import Environment
from planroute.tools.schemas import schema_at
from planroute.tools.tool import Toolbox


def plan_from_run(
    run: Mapping[str, Any] | Sequence[Event],
    tools: Sequence[ToolLike] = (),
    *,
    environment: Environment | None = None,
    inputs: Mapping[str, Any] | None = None,
    keep: Collection[Any] = (),
) -> dict[str, Any]:
    """A plan that does what a completed run did, for new inputs and with no planning call.

    A run of programs gives a program, and any other a plan file. Raises Faults, with each value of the old run
    that it could not trace.

    Args:
        run: What `invoke` returned, or its ledger.
        tools: The run's tools, whose signatures the plan records. `environment` adds its own.
        inputs: Names for values of the run, such as `{"customer": "Ann"}`. Any other value that went from the
            task to a tool becomes an input too, named after the parameter.
        keep: Values that are meant to be the same in every run.
    """
    journal = _completed(run)
    toolbox = with_builtin([*tools, *(environment.tools() if environment else ())])
    named = to_json(inputs or {})
    kept = [keep] if isinstance(keep, str) else to_json(list(keep))
    if ran_programs(journal):
        return ProgramWriter(journal, toolbox, named, kept).plan()
    route = route_of(journal)
    values = inputs_of(journal, step_arguments(route, toolbox), named, kept)
    writer = _Writer(journal, route, toolbox, values, kept)
    steps = [writer.step(stop) for stop in route.stops]
    answer = writer.answer(steps)
    used = {found.path[0] for found, _, _ in references([steps, answer]) if found.root == "inputs" and found.path}
    if any("goal" in step for step in steps):
        used.update(journal.turn["inputs"])  # Workers are shown them all.
    if faults := [*route.faults, *writer.faults, *unused(named, used)]:
        raise Faults(*dict.fromkeys(faults))
    called = {name for stop in route.stops for name in stop.record.step.tool_names}
    plan = {
        "note": note_for(journal, writer.given, kept, route.failed),
        "inputs": {name: schema_of(value) for name, value in values.items() if name in used},
        "steps": steps,
        "answer": answer,
        # Never the old reference time. A zone only if the caller's plan had one: else it is each turn's own.
        "timezone": (journal.turn["supplied"] or {}).get("timezone"),
        "signatures": {name: signature(tool) for name, tool in sorted(toolbox.items()) if name in called},
    }
    stored = checked_plan(plan, toolbox, max_steps=len(steps), kind=Plan).stored()
    return {key: stored[key] for key in plan if key in stored}


def _completed(run: Mapping[str, Any] | Sequence[Event]) -> Journal:
    ledger = run.get("ledger") if isinstance(run, Mapping) else run
    if not ledger or not isinstance(ledger[0], dict) or ledger[0].get("type") != "turn":
        raise SetupError("Give what an agent's invoke returned, or its ledger.")
    journal = Journal(ledger)
    if (status := journal.end["status"] if journal.end else "running") != "completed":
        raise Faults(f"only a completed run can be reused, and this one is {status}")
    if not journal.real_steps:
        raise Faults("the run took no step, so there is nothing to reuse")
    return journal


@dataclass
class _Writer:
    journal: Journal
    route: Route
    tools: Toolbox
    inputs: dict[str, Any]
    keep: list[Any]
    faults: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        start = self.route.stops[0].scope.event["plan"]
        now = clock(start["now"], start["timezone"])
        self.given = [origin for origin in origins_in("inputs", self.inputs) if origin.reference.path]
        self._known = origins_in("clock", {"now": now["now"], "today": now["today"]})[1:]
        """The clock, and the results of the steps written so far."""
        self._task = self.journal.request.replace("${", ESCAPE)
        self._names = names_of_run(self.journal, self.inputs)
        self._written: list[Stop] = []

    def step(self, stop: Stop) -> dict[str, Any]:
        step, tracer = stop.record.step, self._tracer(stop)
        new = {key: part for key, part in step.stored().items() if key in Step.model_fields and key != "repeat"}
        new["id"] = stop.id
        for call in (each for each in (new, new.get("fallback")) if each and "tool" in each):
            call["args"] = self._arguments(tracer, stop, call["tool"], call.get("args", {}))
        if step.goal:
            new["goal"] = self._goal(tracer, stop)
        for key in ("when", "for_each", "expect"):
            if key in new:
                new[key] = tracer.rule(new[key])
        for _, value, _ in parts(step.defaults):
            tracer.fixed(value, "a default")
        self.faults += [f"step {stop.id}: {fault}" for fault in tracer.faults]
        self._learn(stop)
        return new

    def answer(self, steps: list[dict[str, Any]]) -> str:
        """The plan's own, if it is free of old values. Else the results that no step uses, which need no model."""
        if (main := self.journal.main) and main.plan.answer is not None:
            tracer = self._tracer(replace(self.route.stops[-1], scope=main, names=self.route.names))
            tracer.trusted = main.event["source"] == "caller"
            answer = tracer.text(main.plan.answer)
            if not tracer.faults:
                return answer
        used = {reference.root for reference, _, _ in references(steps)}
        return "\n".join(f"{step['id']}: ${{{step['id']}}}" for step in steps if step["id"] not in used)

    def _tracer(self, stop: Stop) -> Tracer:
        step, supplied = stop.record.step, self.journal.turn["supplied"]
        trusted = supplied is not None and step in Plan.model_validate(supplied).steps
        is_revision = not stop.record.place["plan"].endswith("#1") and stop.scope.event["source"] != "candidate"

        def follow(reference: Reference) -> str:
            if reference.root == "item" and step.for_each:
                return str(reference)
            picks = any(is_index(part) and int(part) not in (0, -1) for part in reference.path)
            if picks and is_revision and not trusted and str(reference) not in self.keep:
                tracer.faults.append(f"{reference} is an item that a model picked from this run's list")
            return ", ".join(map(str, stop.pointed_to(reference)))

        # In a caller's own step, only what has been named just now is replaced.
        named = [origin for origin in self.given if origin.reference.path[0] not in self.journal.turn["inputs"]]
        tracer = Tracer(named if trusted else [*self.given, *self._known], self._names, self.keep, follow, trusted)
        return tracer

    def _arguments(self, tracer: Tracer, stop: Stop, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        for call in (each.call for each in stop.record.calls if "declared" in each.call and each.call["tool"] == tool):
            if stop.record.step.for_each:
                tracer.faults.append("a person edited the call for one item, which a plan cannot say")
            # What a person approved is what ran.
            edited = {name: value for name, value in call["args"].items() if call["declared"].get(name) != value}
            args = {name: edited.get(name, args.get(name)) for name in call["args"]}
        if tool not in self.tools or self.tools[tool].base is time_window:
            # "Last week" is relative already.
            return {name: tracer.rule(value) for name, value in args.items()}
        schema = self.tools[tool].parameters
        return {name: tracer.argument(value, schema_at(schema, (name,)), name) for name, value in args.items()}

    def _goal(self, tracer: Tracer, stop: Stop) -> str:
        """The goal, and all else that its worker was told: a supplied plan has no task and no tree."""
        goals = [tracer.text(str(stop.record.step.goal))]
        for above in reversed(stop.above):
            outer = self._tracer(replace(stop, record=above, scope=self.journal.step(above.place["key"])[0]))
            goals.append(f"This is part of: {outer.text(str(above.step.goal))}")
            tracer.faults += outer.faults
        if self._task:
            # The user wrote it before there was any result.
            goals.append(f"The whole task: {replace(tracer, origins=self.given).text(self._task)}")
        # A goal that names one result waits for no other, so it has to name all that it saw.
        if named := {reference.root for reference, _, _ in references(goals)} & {s.id for s in self._written}:
            goals += [f"Also known: ${{{name}}}" for name in self._seen_by(stop) if name not in named]
        return "\n".join(goals)

    def _seen_by(self, stop: Stop) -> list[str]:
        step = stop.record.step
        if not isinstance(step, Subgoal):
            if any(stop.pointed_to(found)[0].root in stop.names for found, _, _ in references(step.goal)):
                return []
            return [earlier.id for earlier in self._written if earlier.record.step.when is None]
        needed = (
            stop.pointed_to(Reference(need, ()), self.journal.step(record.place["key"])[0])
            for record in (*stop.above, stop.record)
            for need in getattr(record.step, "needs", ())
        )
        return list(dict.fromkeys(found.root for each in needed for found in each))

    def _learn(self, stop: Stop) -> None:
        record = stop.record
        if record.status != "done":
            return
        self._written.append(stop)
        self._known += without_echoes(origins_in(stop.id, decoded(record.value)), record.calls, self._known)
