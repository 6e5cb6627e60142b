"""A ledger with an index. All that a node knows of its turn is folded from the events, here."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from planroute.state import events as ev
from planroute.state import keys
from planroute.state.errors import SetupError
from planroute.state.modes import Baseline, Mode
from planroute.state.plan import Plan, Split, Statement, stored_plan
from planroute.state.proposals import Call, Proposal
from planroute.state.scope import CallRecord, Scope, StepRecord, changes_among
from planroute.state.tags import plain
from planroute.state.values import decoded
from planroute.state.variables import holding, json_of


@dataclass
class Spent:
    tool_calls: int = 0
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    replans: int = 0
    seconds: float = 0.0


@dataclass
class EndedDispatch:
    """A dispatch of this turn that gave way to another."""

    mode: Mode | Baseline
    error: str | None
    steps: list[StepRecord]


class Journal:
    turn: ev.TurnEvent

    def __init__(self, events: Iterable[ev.Event] = ()) -> None:
        self.events: list[ev.Event] = []
        self.spent = Spent()
        self.last_at = 0.0
        self.calls: dict[str, CallRecord] = {}
        self.trajectory_calls: Counter[int | None] = Counter()
        """By candidate."""
        self.questions: dict[str, ev.QuestionEvent] = {}
        """Those that have no answer yet."""
        self.unfinished: list[Journal] = []
        self.dispatch: ev.DispatchEvent | None = None
        self.attempts: list[EndedDispatch] = []
        self.may_change: set[str] | None = None
        """The tools with which the turn may change things unasked. None allows all."""
        self._may_change_all = False
        self.messages: list[ev.MessageEvent] = []
        """The transcript's, without the candidates'."""
        self.summary: ev.SummaryEvent | None = None
        self.unused_plan: str | None = None
        """A planner's last message, until a mode takes its plan."""
        self.proposal: Proposal | None = None
        """What this turn asks the user about."""
        self.agreement: ev.AgreementEvent | None = None
        self.agreed: dict[str, Call] = {}
        self._variables: dict[str, ev.Variable] = {}
        self._keyed: dict[tuple[str, str], ev.Event] = {}
        self._steps: dict[str, tuple[Scope, StepRecord]] = {}
        self.made: dict[str, int] = {}
        """The ids of the changes that went through, each with its plan's generation."""
        self.changing_generations: set[int] = set()
        self.reused: dict[tuple[int, int | None], set[str]] = defaultdict(set)
        """The ids of the earlier writes whose results were used again, by generation and candidate."""
        self._plans: Counter[str] = Counter()
        self._generation = 0
        self._start_dispatch()
        for event in events:
            self.add(event)

    def _start_dispatch(self) -> None:
        self.scopes: dict[str, Scope] = {}
        self._planned: list[tuple[Scope, StepRecord]] = []
        self.reviewed = 0
        """How many ended steps the replanner has seen."""
        self.outline: dict[str, Any] | None = None
        self.approaches: list[str] = []
        self.rubric: list[ev.Criterion] = []
        self.candidates: dict[int, ev.CandidateEvent] = {}
        self.winner: int | None = None
        self._rival_variables: dict[int, dict[str, ev.Variable]] = {}
        self.end: ev.EndEvent | None = None

    @property
    def main(self) -> Scope | None:
        """The top plan; in search, the winner's."""
        return self.scopes.get("") or (self.scopes.get(candidate_scope(self.winner)) if self.winner else None)

    @property
    def plan_kind(self) -> type[Plan]:
        return Split if self.dispatch and self.dispatch["mode"] == "hierarchical" else Plan

    @property
    def real_steps(self) -> list[StepRecord]:
        """Every step that has ended, but for those of losing candidates."""
        return [*(record for attempt in self.attempts for record in attempt.steps), *self._dispatch_steps()]

    def _dispatch_steps(self) -> list[StepRecord]:
        main = self.main
        return [r for scope, r in self._planned if r.end and (scope is main or "candidate" not in scope.event)]

    @property
    def variables(self) -> dict[str, ev.Variable]:
        """What this turn's programs have set, and the results of its other steps. An empty one is gone."""
        rival = self.main.event.get("candidate") if self.main else None
        return self._variables | self._rival_variables.get(rival or 0, {})

    @property
    def outputs(self) -> dict[str, Any]:
        """The results by step id, and programs' variables. A result from before a switch has its mode in front
        if the id came up again."""
        outputs = _results(self._dispatch_steps())
        for attempt in reversed(self.attempts):
            done = _results(attempt.steps)
            outputs = {f"{attempt.mode}/{name}" if name in outputs else name: v for name, v in done.items()} | outputs
        set_by_programs = {name for event in self.events if event["type"] == "stop" for name in event["variables"]}
        variables = {name: each for name, each in self.variables.items() if each and name in set_by_programs}
        if (main := self.main) and not main.stop:
            # The sandbox gives its variables out only when the program stops.
            variables |= {name: self._resolved(ev.Variable(call=key)) for name, key in main.assigned_calls.items()}
        return outputs | {name: json_of(each) for name, each in variables.items()}

    @property
    def changes(self) -> list[CallRecord]:
        """The calls that changed the real world, or may have; those of an unfinished turn first."""
        return changes_among(record for journal in (*self.unfinished, self) for record in journal.calls.values())

    @property
    def inherited_changes(self) -> list[CallRecord]:
        """Those of the changes that an unfinished turn began."""
        ids = {record.call["id"] for journal in self.unfinished for record in journal.calls.values()}
        return [record for record in self.changes if record.call["id"] in ids] if ids else []

    def has_planner(self, scope: Scope) -> bool:
        """Whether a model may be asked about a plan's run. A caller who supplies or confirms one expects none."""
        source = scope.event["source"]
        return source in ("model", "candidate") or (source == "proposal" and "confirm" not in self.turn)

    @property
    def request(self) -> str:
        """The turn's task. After a yes it is the one that led to the proposal, with any further wish."""
        return self.agreement["request"] if self.agreement else self.turn["task"]

    def waiting_plan(self, plan_id: str) -> Proposal | None:
        """The agreed proposal, if this is the id of its plan. That is always the turn's first."""
        return self.agreement["proposal"] if self.agreement and plan_id == "#1" else None

    def find(self, kind: str, key: str) -> Any:
        """The event of a type at a key, if there is one."""
        return self._keyed.get((kind, key))

    def step(self, key: str) -> tuple[Scope, StepRecord]:
        return self._steps[key]

    def owner_of(self, call: ev.CallEvent | ev.RefusedEvent | ev.Place) -> tuple[Scope, StepRecord] | None:
        """The step that made a call. One inherited from an unfinished turn has none."""
        return self._steps.get(step_key(call))

    def step_calls(self, place: ev.Place) -> list[CallRecord]:
        """The calls of a step that were made within a place in it."""
        return [
            each for each in self._steps[step_key(place)][1].calls if each.call["key"].startswith(f"{place['key']}:")
        ]

    def next_plan_id(self, scope: str) -> str:
        return keys.plan_id(scope, self._plans[scope] + 1)

    def add(self, event: ev.Event) -> None:
        self.events.append(event)
        at = event.get("at", self.last_at)
        if event["type"] not in ("turn", "resume"):
            self.spent.seconds += max(0.0, at - self.last_at)
        self.last_at = max(at, self.last_at)
        if isinstance(key := event.get("key"), str):
            self._keyed[event["type"], key] = event
        match event["type"]:
            case "turn":
                if event["version"] > ev.LEDGER_VERSION:
                    raise SetupError(f"This ledger has version {event['version']}. Upgrade planroute to open it.")
                self.turn = event
            case "unfinished":
                self.unfinished.append(Journal(event["events"]))
            case "dispatch":
                if self.dispatch and self.end:
                    self.attempts.append(
                        EndedDispatch(self.dispatch["mode"], self.end["error"], self._dispatch_steps())
                    )
                self._variables = self.variables
                self._start_dispatch()
                self.dispatch = event
                self._generation += 1
            case "model":
                self.spent.model_calls += 1
                self.spent.input_tokens += event["input_tokens"]
                self.spent.output_tokens += event["output_tokens"]
            case "plan":
                self._add_plan(event)
            case "may_change":
                self._may_change_all |= event["tools"] is None
                self.may_change = None if self._may_change_all else {*(self.may_change or ()), *(event["tools"] or ())}
            case "message" if "candidate" not in event:
                self.messages.append(event)
                self.unused_plan = event["text"] if event["kind"] == "planner" else None
            case "faults":
                self.unused_plan = None
            case "summary":
                self.summary = event
            case "cut" if "variable" in event and event["key"] in self.calls:
                self._variables.setdefault(event["variable"], self._resolved(ev.Variable(call=event["key"])))
            case "stop":
                self._stop(event)
            case "outline":
                self.outline = event["plan"]
            case "call":
                self._add_call(event)
            case "result":
                self._add_result(event)
            case "reuse":
                self._add_reuse(event)
            case "step":
                self._end_step(event)
            case "question":
                self.questions[event["key"]] = event
            case "decision":
                self.questions.pop(event["key"], None)
            case "proposal":
                self.proposal = event["proposal"]
            case "agreement":
                self.agreement, self.unused_plan = event, None
            case "agreed":
                self.agreed = event["calls"]
            case "review":
                assert self.main
                self.reviewed = len(self.main.ended)
                if event["decision"] == "continue":
                    self.main.go_on()
            case "approaches":
                self.approaches = event["approaches"]
            case "rubric":
                self.rubric = event["criteria"]
            case "candidate":
                self.candidates[event["candidate"]] = event
            case "winner":
                self.winner = event["candidate"]
            case "end":
                # Parallel branches may each halt, and the first cause counts. Only the reply can undo "completed".
                if self.end is None or self.end["status"] == "completed":
                    self.end = event

    def _add_plan(self, event: ev.PlanEvent) -> None:
        name = event["scope"]
        plan = stored_plan(event["plan"], self.plan_kind)
        self._plans[name] += 1
        if scope := self.scopes.get(name):
            self._generation += 1
            self.spent.replans += event["source"] == "model"
            # A subgoal that comes back under its old id is split afresh.
            stale = tuple(f"{scope.path(step.id)}/" for step in plan.steps)
            self.scopes = {path: s for path, s in self.scopes.items() if not f"{path}/".startswith(stale)}
        else:
            scope = self.scopes[name] = Scope(name, event, plan)
        scope.revise(event, plan, self._generation)
        scope.variables, self.unused_plan = dict(self._variables), None
        self._planned += [(scope, record) for record in scope.steps]
        self._steps.update((record.place["key"], (scope, record)) for record in scope.steps)

    def _add_call(self, event: ev.CallEvent) -> None:
        record = self.calls[event["key"]] = CallRecord(event)
        self.spent.tool_calls += 1
        self.trajectory_calls[event.get("candidate")] += 1
        if found := self.owner_of(event):
            found[1].calls.append(record)

    def _add_result(self, event: ev.ResultEvent) -> None:
        record = self.calls[event["key"]]
        record.result, call = event, record.call
        if event["outcome"] == "ok" and record.changes_world:
            self.made[call["id"]] = call.get("edition", 0)
            self.changing_generations.add(call.get("edition", 0))

    def _add_reuse(self, event: ev.ReuseEvent) -> None:
        taken = self.reused[event["edition"], event.get("candidate")]
        equal = (
            (r.call["id"] for r in self.changes if event["fingerprint"] in r.call.get("same_as", ()))
            if "id" not in event
            else ()
        )
        taken.add(event.get("id") or next((call_id for call_id in equal if call_id not in taken), ""))

    def _end_step(self, event: ev.StepEvent) -> None:
        scope, record = self._steps[event["key"]]
        source = (self.calls[event["call"]].result if "call" in event else None) or event
        record.end, record.value, record.shown = event, source.get("value"), source.get("shown")
        scope.close(record)
        if event["status"] == "done" and event["step"].isidentifier() and record.shown is None:
            self._variables_of(event)[event["step"]] = holding(decoded(record.value))

    def _stop(self, event: ev.StopEvent) -> None:
        self.scopes[keys.scope_of(event["plan"])].stop = event
        self._variables_of(event).update({name: self._resolved(each) for name, each in event["variables"].items()})

    def _variables_of(self, event: ev.StepEvent | ev.StopEvent) -> dict[str, ev.Variable]:
        return self._rival_variables.setdefault(event["candidate"], {}) if "candidate" in event else self._variables

    def _resolved(self, variable: ev.Variable) -> ev.Variable:
        if "call" not in variable:
            return variable
        result = self.calls[variable["call"]].result
        resolved = holding(decoded(result.get("value") if result else None))
        return {**resolved, "hidden": True} if result and "shown" in result else resolved


def _results(records: Iterable[StepRecord]) -> dict[str, Any]:
    """A statement has a result only if it is a call and nothing else."""
    done = (record for record in records if record.end and record.status == "done")
    return {
        record.place["step"]: plain(record.value)
        for record in done
        if not isinstance(record.step, Statement) or "call" in (record.end or ())
    }


def candidate_scope(number: int) -> str:
    return f"candidate-{number}"


def step_key(event: Any) -> str:
    """The key of the step in whose name something happened, if it happened in one's."""
    return keys.of_step(event["plan"], event["step"].rpartition("/")[2]) if "plan" in event and "step" in event else ""
