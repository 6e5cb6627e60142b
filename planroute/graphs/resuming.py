"""A run that brings an answer, a yes or nothing goes on from its thread's state. It is checked against that first."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.types import StateSnapshot

from planroute.internals import answers_in, checkpointer_of, state_address, waits_for, without_bare_answer
from planroute.models.records import waiting_proposal
from planroute.planner.agreement import check_confirmable
from planroute.runtime.answers import refuse_second_answer
from planroute.runtime.chat import conversation
from planroute.runtime.turn import Invocation
from planroute.state.inputs import input_again


def address_to_check(run: dict[str, Any], invocation: Invocation) -> RunnableConfig | None:
    """Where the state is that a run goes on from. The node that asks checks an answer for a given checkpoint."""
    config, claim = invocation.config, invocation.claim
    if not claim or config["configurable"].get("checkpoint_id"):
        return None
    given = run["input"]
    goes_on = not claim.nested and (_only_confirms(given) or (given is None and not claim.waited))
    if not goes_on and not answers_in(given, config):
        return None
    return state_address(config, claim.namespace, checkpointer_of(config, invocation.graph.checkpointer))


def _only_confirms(given: Any) -> bool:
    """Such an input is checked before it is stored, or a second yes would leave a completed thread unfinished."""
    return isinstance(given, dict) and given.get("confirm") is not None and not given.get("messages")


def is_awaited(saved: CheckpointTuple | None, run: dict[str, Any], invocation: Invocation) -> bool:
    """Whether a run brings just the answer that its thread waits for."""
    assert invocation.claim
    if _only_confirms(run["input"]):
        return bool(saved and saved.checkpoint["channel_values"].get("proposed")) and not invocation.claim.waited
    answers, asked = answers_in(run["input"], invocation.config), waits_for(saved)
    return bool(answers and asked) and answers.keys() <= {None, *asked} and not invocation.claim.waited


def checked_against(state: StateSnapshot, run: dict[str, Any], invocation: Invocation) -> Any:
    """The input for a run that brings an answer, or nothing."""
    assert invocation.claim
    if _only_confirms(run["input"]):
        messages = conversation(state.values.get("messages", ()))
        check_confirmable(messages, waiting_proposal(messages), waited=invocation.claim.waited)
        return run["input"]
    if not (answers := answers_in(run["input"], invocation.config)):
        return None if state.next else input_again(state.values)
    refuse_second_answer(state, answers, waited=invocation.claim.waited, nested=invocation.claim.nested)
    return run["input"]


def after_waiting(run: dict[str, Any], invocation: Invocation) -> dict[str, Any]:
    """The run that had the thread may have stopped at a new question, which this run's answer was not meant for."""
    if invocation.claim and invocation.claim.waited:
        return {**run, "input": without_bare_answer(run["input"], invocation.config)}
    return run
