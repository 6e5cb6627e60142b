"""Declare the mode. The router then reads it from the dispatch history."""

import uuid
from typing import Any, Literal

from planroute.models.asking import Question
from planroute.nodes.agent import Agent
from planroute.runtime.turn import Halt, Turn
from planroute.state.errors import Faults
from planroute.state.events import DispatchEvent, EndEvent
from planroute.state.graph import dispatch_entry
from planroute.state.plan import MODES, Mode
from planroute.state.values import Schema, excerpt, object_schema
from planroute.tools.schemas import retyped

_SCHEMA: Schema = object_schema(
    "declaration",
    reason={"type": "string"},
    ranking={"type": "array", "items": {"type": "string", "enum": [*MODES]}, "minItems": 4, "maxItems": 4},
)


async def declare(agent: Agent, turn: Turn, state: object) -> dict[str, Any]:
    start, halt = turn.journal.turn, None
    chosen_by: Literal["model", "caller", "default"] = "caller"
    ranking: list[Mode]
    if start["mode"]:
        ranking, reason = [start["mode"]], "The caller chose the mode."
    elif start["supplied"] is not None:
        ranking, reason = ["predefined"], "The caller supplied a plan."
    else:
        try:
            prompt = agent.prompt(turn, "declare", agent.tools, examples=agent.examples)
            ranking, reason = await agent.models.ask(turn, Question("declare", prompt, _SCHEMA), _read)
            chosen_by = "model"
        except (Faults, Halt) as error:
            halt = error if isinstance(error, Halt) else None
            chosen_by, ranking = "default", ["sequential"]
            reason = f"The declaration was unusable ({error}), so the task goes to sequential."
    event = DispatchEvent(
        type="dispatch",
        id=uuid.uuid4().hex,
        mode=ranking[0],
        chosen_by=chosen_by,
        ranking=ranking,
        reason=reason,
    )
    turn.record(event)
    if halt:
        # The planner would meet the same dead server or empty budget.
        turn.record(EndEvent(type="end", status=halt.status, error=halt.error, answer=None))
    return {"dispatches": [dispatch_entry(event, "running", None)]}


def _read(said: dict[str, Any]) -> tuple[list[Mode], str]:
    listed = retyped(said, _SCHEMA).get("ranking")
    names = [str(name).strip().lower() for name in listed] if isinstance(listed, list) else []
    if not names or names[0] not in MODES:
        raise Faults(f'"ranking" must list these modes, best first: {", ".join(MODES)}')
    ranking = sorted(MODES, key=lambda mode: names.index(mode) if mode in names else len(names))
    return ranking, excerpt(said.get("reason") or "", 1000)
