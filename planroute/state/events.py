"""The events of the ledger. They are plain JSON, and the custom stream carries them as they happen.

A `key` names a place in a plan: a step, an item, a try, a round of a goal loop. It is the same after a
resume, which is how a step finds what it has done already.
"""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from planroute.state.modes import Baseline, Mode
from planroute.state.proposals import Call, Proposal

LEDGER_VERSION = 2
INHERITED = "unfinished"
"""The key and the plan of a write that an unfinished turn left in doubt."""

Status = Literal["completed", "failed", "invalid", "exhausted", "rejected", "needs_input", "running"]
ChosenBy = Literal["model", "router", "caller", "default", "switch"]
Source = Literal["model", "caller", "person", "candidate", "proposal"]
Effect = Literal["read", "idempotent", "write"]
MiddlewareKind = Literal["write", "flush", "before_model", "after_model", "verdict", "edit", "end", "reply", "again"]


class _Event(TypedDict):
    at: NotRequired[float]
    """Unix time, set when the event is recorded."""


class _PlaceKeys(TypedDict):
    key: str
    plan: str
    step: str
    """The step's id, with its parents' in front if it is a nested subgoal."""
    candidate: NotRequired[int]


class Place(_PlaceKeys, closed=True):
    """Where in a plan something happened."""


Unread = Literal["untested", "ignored"]
"""Of a change's result that no model will read: the plan does not test it, or goes on without using it at all."""


def within(place: Place, part: str) -> Place:
    """A place inside another."""
    return {**place, "key": place["key"] + part}


class _Placed(_Event, _PlaceKeys):
    pass


class TurnEvent(_Event):
    """The first event of every ledger."""

    type: Literal["turn"]
    version: int
    id: str
    task: str
    now: str
    timezone: str
    inputs: dict[str, Any]
    mode: Mode | None
    supplied: Any
    """The caller's plan as it came, or null."""
    dry_run: NotRequired[bool]
    answers: NotRequired[str]
    """The id of the proposal that waited when the turn began."""
    confirm: NotRequired[bool]
    """The caller's word on it."""


class ResumeEvent(_Event):
    """The turn goes on after a pause or a crash."""

    type: Literal["resume"]


class UnfinishedEvent(_Event):
    """The ledger of an earlier turn that never ended."""

    type: Literal["unfinished"]
    events: list["Event"]


class DispatchEvent(_Event):
    type: Literal["dispatch"]
    id: str
    mode: Mode | Baseline
    chosen_by: ChosenBy
    ranking: list[Mode]
    reason: str


class MayChangeEvent(_Event):
    """The turn may change things with these tools too. Before the first such event, or with null, it may with all."""

    type: Literal["may_change"]
    tools: list[str] | None


class MessageEvent(_Event):
    """A message of the transcript. The results that go with an `instruction` are those since the message before."""

    type: Literal["message"]
    kind: Literal["context", "planner", "instruction"]
    text: str
    candidate: NotRequired[int]


class SummaryEvent(_Event):
    """From here on, prompts show this text in place of the thread's messages before the one with the id `until`."""

    type: Literal["summary"]
    text: str
    until: str


class CutEvent(_Event):
    """A model was shown only the start of a value."""

    type: Literal["cut"]
    key: str
    shown: int
    characters: int
    variable: NotRequired[str]
    """The variable that holds all of it."""


class ModelEvent(_Event):
    type: Literal["model"]
    role: str
    step: str | None
    input_tokens: int
    output_tokens: int
    seconds: float
    error: NotRequired[str]


class OutageEvent(_Event):
    """A model could not be asked, for a cause that lies outside the task."""

    type: Literal["outage"]
    error: str


class FaultsEvent(_Event):
    """A plan or a model's reply did not pass its check."""

    type: Literal["faults"]
    role: str
    faults: list[str]


class PlanEvent(_Event):
    """A plan that passed the check. A revision holds only the steps that are left."""

    type: Literal["plan"]
    id: str
    scope: str
    """Empty at the top; else the path of the subgoal that it splits, or `candidate-N`."""
    revision: int
    source: Source
    plan: dict[str, Any]
    candidate: NotRequired[int]
    doubtful: NotRequired[bool]
    """Its model is not to be trusted with such changes, so each waits for a person."""


class Variable(TypedDict, total=False):
    """A program's variable. With none of the keys, it holds something that cannot be kept."""

    value: Any
    tagged: Any
    """The value with tags for what JSON lacks, such as sets and dates."""
    call: str
    """The key of the call whose result it holds."""
    hidden: bool
    """It derives from a tool's artifact."""


class StopEvent(_Event):
    """A program has stopped. At a `check` it waits for a model to read what its changes answered."""

    type: Literal["stop"]
    plan: str
    how: Literal["reply", "ask", "fail", "end", "error", "check"]
    text: str
    at_step: int
    """The index of the step in hand."""
    printed: list[str]
    variables: dict[str, Variable]
    """Those that it has changed."""
    unread: NotRequired[bool]
    """A change answered in text that neither the program has tested nor a model has read."""
    candidate: NotRequired[int]


class OutlineEvent(_Event):
    """The plan that a baseline's loop is shown, and that nothing holds it to."""

    type: Literal["outline"]
    plan: dict[str, Any]


class GoalEvent(_Placed):
    """A worker starts on a goal."""

    type: Literal["goal"]
    goal: str


class RoundEvent(_Placed):
    """What a worker said in one round, kept so that a resume does not ask again."""

    type: Literal["round"]
    prompt: str
    """A digest of what it was shown."""
    message: dict[str, Any]


class CallEvent(_Placed):
    """A call is about to be made. For a change, this is stored before the tool starts."""

    type: Literal["call"]
    id: str
    """The idempotency key, which the tool gets as its tool call id."""
    tool: str
    args: dict[str, Any]
    effect: Effect
    edition: NotRequired[int]
    """On a write: its plan's generation, the number of revisions and dispatches before its step was planned."""
    same_as: NotRequired[list[str]]
    """On a write: the fingerprints by which a later plan's equal write is known."""
    declared: NotRequired[dict[str, Any]]
    """The arguments before a person edited them."""
    turn: NotRequired[str]
    """The id of the unfinished turn that began it."""
    fork: NotRequired[bool]
    hidden: NotRequired[list[str]]
    """The arguments that derive from a tool's artifact."""
    secrets: NotRequired[list[list[str | int]]]
    """The path to each SecretStr in the arguments."""
    unread: NotRequired[Unread]
    typed: NotRequired[bool]
    """The tool or the plan declares the result's schema."""


class StateWrites(TypedDict):
    """Writes to an app's own state, as the checkpointer serialises them."""

    id: str
    at: float
    dispatch: str | None
    serialized: list[str]
    """The serializer's name for its format, and the data in base64."""


class ResultEvent(_Event):
    """How a call ended. A later result with the same key settles an `unknown` one."""

    type: Literal["result"]
    key: str
    outcome: Literal["ok", "error", "unknown", "asked", "retry"]
    seconds: float
    value: NotRequired[Any]
    shown: NotRequired[str]
    """What models see in place of the value, when that is a tool's artifact."""
    error: NotRequired[str]
    """With the outcome `ok`: the call went through, but its result cannot be used."""
    sent: NotRequired[dict[str, Any] | None]
    """The arguments after middleware changed them, or null if it answered in the tool's place."""
    by: NotRequired[Literal["person"]]
    unsure: NotRequired[bool]
    """An idempotent call that failed by timing out, and so may have taken effect."""
    state: NotRequired[StateWrites]
    hands_off: NotRequired[bool]
    """The tool returned a Command for the larger graph, which ends the turn."""
    by_hook: NotRequired[bool]
    """It was `wrap_tool_call` that asked, and not the tool."""
    held: NotRequired[list[str]]
    """What a change returned, serialised, while a hook `asks` about it. That hook has had `answered` answers."""
    asks: NotRequired[Any]
    answered: NotRequired[int]


class MiddlewareEvent(_Event):
    """What hooks have done. `runtime/middleware/notes.py` reads these, and has the further fields of each kind."""

    type: Literal["middleware"]
    kind: MiddlewareKind
    state: NotRequired[StateWrites]


class RefusedEvent(_Placed):
    """The gate did not let a call through."""

    type: Literal["refused"]
    tool: str
    args: dict[str, Any]
    reason: str
    vetoed: NotRequired[bool]
    """It was a hook that said no, or a person at its question."""


class ReuseEvent(_Placed):
    """A write was asked for again, and got the recorded result."""

    type: Literal["reuse"]
    tool: str
    args: dict[str, Any]
    edition: int
    fingerprint: str
    hidden: NotRequired[list[str]]
    secrets: NotRequired[list[list[str | int]]]
    id: NotRequired[str]
    """Of the earlier call. Format 1 has only the fingerprint."""
    value: Any
    shown: NotRequired[str]


class MismatchEvent(_Placed):
    type: Literal["mismatch"]
    tool: str | None
    of: Literal["args", "result"]
    field: str
    expected: str
    actual: str


class DefaultEvent(_Placed):
    """A warning: a declared default stood in for a field of a result."""

    type: Literal["default"]
    field: str
    actual: str
    value: Any


class FallbackEvent(_Placed):
    type: Literal["fallback"]
    tool: str
    cause: str
    suspended: bool


class AlertEvent(_Placed):
    """A fallback has just been suspended."""

    type: Literal["alert"]
    tool: str
    message: str


class StepEvent(_Placed):
    """A step has ended."""

    type: Literal["step"]
    status: Literal["done", "failed", "skipped"]
    call: NotRequired[str]
    """The key of the call whose result is the step's; otherwise `value` holds it."""
    value: NotRequired[Any]
    shown: NotRequired[str]
    fallback: NotRequired[str]
    """The tool that finished the step in place of the planned one."""
    error: NotRequired[str]
    """Why it failed or was skipped."""
    unchanged: NotRequired[bool]
    """A worker had tools that change things, and ended without using one."""


class QuestionEvent(_Event):
    """The run needs a person. `ask` is the interrupt's value."""

    type: Literal["question"]
    key: str
    about: Literal["plan", "call", "in_doubt", "tool"]
    ask: Any
    batch: NotRequired[list[Place]]
    """Where each of an approval's `action_requests` stands."""


class DecisionEvent(_Event):
    type: Literal["decision"]
    key: str
    answer: Any
    by: NotRequired[Literal["planner"]]
    """By default, a person."""
    id: NotRequired[str]
    """Of the interrupt that it answers."""
    given: NotRequired[Any]
    """On the first decision of a batch: the whole answer."""
    call: NotRequired[Call]
    """In a batch: the call that was shown. The answer serves no other."""
    batch: NotRequired[str]
    """The key of the batch's question."""
    earlier: NotRequired[str]
    """The id of the write that the planner was asked about."""


class ProposalEvent(_Event):
    """The turn ends, and asks the user about these changes."""

    type: Literal["proposal"]
    proposal: Proposal


class AgreementEvent(_Event):
    """The user has said yes to the last turn's proposal."""

    type: Literal["agreement"]
    proposal: Proposal
    request: str
    """What the user had asked for, with any further wish."""
    then: str | None
    """The planner's message for what else the user asked for."""


class AgreedEvent(_Event):
    """The waiting plan has come to the very calls that were agreed to, under these keys."""

    type: Literal["agreed"]
    calls: dict[str, Call]


class ReviewEvent(_Event):
    """The replanner has seen the results so far."""

    type: Literal["review"]
    decision: str
    note: str


class ApproachesEvent(_Event):
    type: Literal["approaches"]
    approaches: list[str]


class Criterion(TypedDict):
    question: str
    critical: bool


class RubricEvent(_Event):
    type: Literal["rubric"]
    criteria: list[Criterion]


class CandidateEvent(_Event):
    """A candidate has gone as far as it may. With the status `running`, it stopped before a change."""

    type: Literal["candidate"]
    candidate: int
    status: Status
    error: str | None
    question: str | None
    held: str | None
    """The call that it would make next."""


class ScoreEvent(_Event):
    type: Literal["score"]
    candidate: int
    met: list[bool]
    reason: str


class WinnerEvent(_Event):
    type: Literal["winner"]
    candidate: int


class EndEvent(_Event):
    """The dispatch has ended. `answer` is set if the mode has written the reply."""

    type: Literal["end"]
    status: Status
    error: str | None
    answer: str | None
    final: NotRequired[bool]
    """The cause is one that no other mode would get past."""


Event = (
    TurnEvent
    | ResumeEvent
    | UnfinishedEvent
    | DispatchEvent
    | MayChangeEvent
    | MessageEvent
    | SummaryEvent
    | CutEvent
    | ModelEvent
    | OutageEvent
    | FaultsEvent
    | PlanEvent
    | StopEvent
    | OutlineEvent
    | GoalEvent
    | RoundEvent
    | CallEvent
    | ResultEvent
    | MiddlewareEvent
    | RefusedEvent
    | ReuseEvent
    | MismatchEvent
    | DefaultEvent
    | FallbackEvent
    | AlertEvent
    | StepEvent
    | QuestionEvent
    | DecisionEvent
    | ProposalEvent
    | AgreementEvent
    | AgreedEvent
    | ReviewEvent
    | ApproachesEvent
    | RubricEvent
    | CandidateEvent
    | ScoreEvent
    | WinnerEvent
    | EndEvent
)
