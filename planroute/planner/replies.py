"""Replies that a model writes from the ledger, once a plan has run whole."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage

from planroute.audit.claims import claims_too_much
from planroute.executor.spec import AgentSpec
from planroute.models import servers
from planroute.models.account import account, history
from planroute.models.asking import Question, Role
from planroute.models.response import ResponseFormat
from planroute.runtime.turn import Halt, Turn
from planroute.state.errors import Faults
from planroute.state.scope import StepRecord
from planroute.tools.schemas import mismatches, retyped


async def written_reply(
    agent: AgentSpec, turn: Turn, role: Role, steps: Sequence[StepRecord], *, stream: bool = False
) -> AIMessage:
    prompt = agent.prompt(
        turn, "reply", attempts=role != "reply", history=history(steps), changed=turn.journal.changes, structured=False
    )
    small = agent.models.needs_grammar(role)
    try:
        reply = await agent.models.say(turn, Question(role, prompt, stream=stream and not small))
        text = servers.text_of(reply)
        # A small model tends to report the task in place of what was done.
        if small and claims_too_much(text, turn.journal, (n for n, t in agent.tools.items() if t.effect != "read")):
            return AIMessage(account(turn.journal))
        if text:
            return AIMessage(text, id=reply.id)
    except Halt:
        if not steps:
            raise
    if not steps:
        raise Halt("failed", f"{role}: the model's reply was empty")
    # The work is done. To call the turn failed would invite the caller to do it again.
    return AIMessage(account(turn.journal))


async def structured_reply(agent: AgentSpec, turn: Turn, wanted: ResponseFormat) -> Any:
    def read(said: dict[str, Any]) -> Any:
        said = retyped(said, wanted.schema)
        if found := mismatches(said, wanted.schema):
            raise Faults(*map(str, found))
        value = said["value"] if wanted.boxed else said
        wanted.typed(value)
        return value

    prompt = agent.prompt(
        turn, "reply", history=history(turn.journal.real_steps), changed=turn.journal.changes, structured=True
    )
    try:
        return await agent.models.ask(turn, Question("reply", prompt, wanted.schema), read)
    except Faults as error:
        raise Halt("failed", f"the plan ran whole, but no reply fit response_format: {error}") from None
