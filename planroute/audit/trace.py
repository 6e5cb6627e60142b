"""A plan and what was done: the one shape that every format is read into, and every metric is taken from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from planroute.state.errors import SetupError
from planroute.state.journal import Journal
from planroute.state.values import as_text, call_text


class TraceError(SetupError):
    """A file or a value cannot be read as a trace."""


@dataclass(slots=True)
class Action:
    """One thing that the agent did: a tool call, or a line of text."""

    tool: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    line: str = ""
    """The action as the trace gives it, if that is text."""
    failed: bool = False
    result: Any = None
    key: str = ""
    """Its place in a ledger."""
    said: str = ""
    """What the agent wrote since the action before. It is a claim, and no work."""
    by_subagent: bool = False

    @property
    def text(self) -> str:
        return self.line or call_text(self.tool, self.args)


MarkStatus = Literal["pending", "in_progress", "completed", "dropped"]


@dataclass(frozen=True, slots=True)
class Mark:
    """A status that the agent itself gave a step of its to-do list."""

    status: MarkStatus
    at: int
    """How many actions came before it, which is also the index of the next one."""


@dataclass(slots=True)
class Evidence:
    """What a ledger holds on a step that was begun."""

    done: bool
    actions: list[int] = field(default_factory=list)
    """The calls made in its name."""
    idle: bool = False
    """Its worker could have changed things, and did not."""
    as_planned: bool = True
    """Whether its tools were reached with the planned arguments, and in a call step for all its items."""
    clean: bool = True
    """No mismatch, refusal, default, fallback or changed argument."""
    fallback: bool = False
    arguments: list[tuple[str, str, bool]] = field(default_factory=list)
    """Tool, parameter, and whether the declared value reached the tool."""
    results: list[tuple[str, bool]] = field(default_factory=list)
    """Tool, and whether the result fitted its schema."""


@dataclass(slots=True, eq=False)
class TraceStep:
    """A step in words, or a group of `parts`: all of them in order, or one of them if they are `rivals`."""

    text: str = ""
    parts: list["TraceStep"] = field(default_factory=list)
    rivals: bool = False
    id: str = ""
    kind: Literal["text", "goal", "call", "code"] = "text"
    """`code` is a statement of a program."""
    tools: tuple[str, ...] = ()
    revision: int = 0
    since: int = 0
    """The first action that can count for it: what was done before there was a plan did not follow it."""
    excused: Literal["dropped", "not_due", "pending"] | None = None
    """Why it is left out of every metric."""
    needs: list["TraceStep"] = field(default_factory=list)
    """The parts of a statement that rules have to match: its goals, or in an outline its calls."""
    constants: list[tuple[str | None, Any]] = field(default_factory=list)
    """The arguments that such a call has written out, each with its name unless it is positional."""
    optional: bool = False
    """A statement of an outline that may never have been due. It counts only if an action fits it."""
    notes: list[str] = field(default_factory=list)
    stops: list[str] = field(default_factory=list)
    """How its program stopped here."""
    evidence: Evidence | None = None
    detail: str = ""
    """What the plan says under the step's first line."""
    marks: list[Mark] = field(default_factory=list)
    """Each change of its status in a to-do list, oldest first. The first tells when it was added."""

    @property
    def started_at(self) -> int | None:
        """How many actions came before the agent first set it in progress."""
        return next((mark.at for mark in self.marks if mark.status == "in_progress"), None)

    @property
    def ticked_at(self) -> int | None:
        """How many actions came before the agent ticked it off. None unless that is its last status."""
        return self.marks[-1].at if self.marks and self.marks[-1].status == "completed" else None

    @property
    def calls_nothing(self) -> bool:
        return self.kind == "code" and not self.tools and not self.needs

    def is_made_by(self, action: Action) -> bool:
        """For a call in an outline."""
        return action.tool in self.tools and all(
            any(
                value == sent or as_text(value) == as_text(sent)
                for key, sent in action.args.items()
                if name in (key, None)
            )
            for name, value in self.constants
        )

    def leaves(self) -> Iterator["TraceStep"]:
        for part in self.parts:
            if part.parts:
                yield from part.leaves()
            else:
                yield part


@dataclass(slots=True)
class Trace:
    plan: TraceStep
    """The root, whose parts are the plan's steps."""
    actions: list[Action]
    task: str = ""
    mode: str | None = None
    name: str = ""
    """Where it came from, such as a file and a line."""
    journal: Journal | None = None
    format: str = ""
    """What it was read from, such as `claude-code`."""
    answer: str = ""
    """What the agent wrote after its last action."""
    tools: list[str] = field(default_factory=list)
    """The signature of each tool that the agent had, where that is known."""

    @property
    def status(self) -> str | None:
        """How the turn ended. Only a ledger tells."""
        if self.journal is None:
            return None
        return self.journal.end["status"] if self.journal.end else "running"
