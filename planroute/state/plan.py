"""The stored plan format. Field descriptions are part of the published JSON Schema."""

from datetime import UTC, tzinfo
from functools import cache
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from planroute.state.values import Schema, call_text

MAX_PLAN_BYTES = 4_000_000


@cache
def zone(name: str) -> tzinfo:
    """Cached, since it reads a file, and a server allows none of that on its event loop."""
    return UTC if name == "UTC" else ZoneInfo(name)


def known_zone(name: str) -> str:
    try:
        zone(name)
    except (KeyError, ValueError, OSError, TypeError):
        raise ValueError(f"{name!r} is not a time zone; use an IANA name such as 'Asia/Shanghai'") from None
    return name


_INSTANT = TypeAdapter(AwareDatetime)


def _instant(text: str) -> str:
    return _INSTANT.validate_python(text).isoformat()


Seconds = Annotated[float, Field(gt=0, le=86_400)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


class Fallback(_Part):
    """The call to make when a step fails without having changed anything."""

    tool: str
    args: dict[str, Any] = {}
    timeout_s: Seconds | None = Field(default=None, description="The fallback's own time limit.")


class Condition(_Part):
    """True when a value fits a JSON Schema."""

    value: str = Field(description="A reference.")
    fits: Schema = Field(description='JSON Schema, such as {"minimum": 100} or {"const": "late"}.')


class Step(_Part):
    """A call step (`tool`, `args`) or a goal step (`goal`, `tools`)."""

    id: Annotated[str, Field(pattern=r"^[\w-]+$", max_length=64)] = Field(
        description="The name by which later steps refer to the result."
    )
    tool: str | None = None
    args: dict[str, Any] = {}
    goal: Annotated[str, Field(min_length=1)] | None = Field(
        default=None, description="What a model is to achieve in a short tool loop."
    )
    tools: list[str] = Field(default=[], description="The only tools that the goal's worker may call.")
    expect: Schema | None = Field(
        default=None, description="JSON Schema for the result, which may hold references. By default, the tool's own."
    )
    defaults: dict[str, Any] = Field(
        default={}, description="Values for fields of the result that are missing or ill-typed, by dotted path."
    )
    when: str | Condition | None = Field(
        default=None, description="The step is skipped if this is false, null, 0 or empty. Other text is a mismatch."
    )
    for_each: str | None = Field(
        default=None,
        description="A reference to a list. The step runs once for each ${item}, and its result is a list.",
    )
    retries: Annotated[int, Field(ge=0, le=10)] = Field(
        default=0, description="More tries after a failure. Not for writes."
    )
    backoff_s: Annotated[float, Field(ge=0, le=60)] = Field(
        default=0.5, description="The wait before the first retry. It doubles each time."
    )
    timeout_s: Seconds | None = Field(default=None, description="The time limit of each of the step's calls.")
    fallback: Fallback | None = None
    repeat: bool = Field(
        default=False, description="Make this write even if an earlier plan of the turn has made the same one."
    )

    @property
    def text(self) -> str:
        return call_text(self.tool, self.args) if self.tool else str(self.goal)

    @property
    def tool_names(self) -> list[str]:
        """Every tool that the step may call."""
        names = [self.tool] if self.tool else self.tools
        return [*names, self.fallback.tool] if self.fallback else names


class Subgoal(Step):
    """A goal step in the tree of hierarchical mode."""

    needs: list[str] = Field(default=[], description="The earlier subgoals whose results it is shown.")
    split: bool = Field(default=False, description="Whether it is split again when reached.")


class Statement(Step):
    """A step of a program: one statement at its top level. `tools` are all that it may call."""

    code: str

    @property
    def text(self) -> str:
        return self.code


class Plan(_Part):
    """Steps that planroute checks as a whole and then runs as written."""

    steps: list[Step]
    answer: str | None = Field(
        default=None, description="The reply, with references. Without it a model writes the reply."
    )
    note: str | None = Field(
        default=None, description="Why the plan is feasible with these tools. It never reaches the reply."
    )
    timezone: Annotated[str, AfterValidator(known_zone)] | None = Field(
        default=None, description='The IANA zone in which "today" is meant. By default, the turn\'s.'
    )
    now: Annotated[str, AfterValidator(_instant)] | None = Field(
        default=None, description="The reference time, in ISO 8601 with an offset. By default, the start of the turn."
    )
    inputs: dict[str, Schema] = Field(
        default={}, description="The JSON Schema of each input, by name. With any, a run must give these and no others."
    )
    signatures: dict[str, dict[str, str]] = Field(
        default={},
        description="Each tool's effect and types when the plan was made. The check reports what differs now.",
    )
    may_change: list[str] | None = Field(
        default=None,
        description="The tools, beside its own, with which a revision or a switch may change things unasked.",
    )
    json_schema: Annotated[str | None, Field(alias="$schema", exclude=True)] = Field(
        default=None, description="For editors; ignored."
    )


class Split(Plan):
    """One level of the tree of hierarchical mode."""

    steps: list[Subgoal]  # type: ignore[assignment]


class Program(Plan):
    """A plan written in Python. Its steps are a view of it, for people: it runs whole."""

    program: str
    steps: list[Statement]  # type: ignore[assignment]


def stored_plan(stored: dict[str, Any], kind: type[Plan] = Plan) -> Plan:
    """A plan as the ledger holds it."""
    return (Program if "program" in stored else kind).model_validate(stored)
