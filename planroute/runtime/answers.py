"""A question takes one answer. LangGraph would drop a second without a word."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langgraph.types import StateSnapshot

from planroute.state.errors import SetupError
from planroute.state.storing import stored
from planroute.state.values import canonical

_ANSWERED = (
    "This question has been answered already, and in another way, so this answer was not used. "
    "invoke(None, config) gives the thread's result or its next question."
)


def refuse_second_answer(
    state: StateSnapshot, answers: Mapping[str | None, Any], *, waited: bool, nested: bool
) -> None:
    """Raise SetupError for an answer that cannot count, unless it repeats the one that did.

    `answers` are by the id of their question, and a bare one has None.
    """
    events = (event for event in state.values.get("ledger", ()) if event["type"] == "decision" and "by" not in event)
    decisions = [event for event in events if "id" in event or "batch" not in event]
    still_open = {each.id for each in state.interrupts}
    for question, answer in answers.items():
        if question in still_open or (question is None and still_open and not waited):
            continue
        # A ledger from before 0.3 has no ids.
        first = [each for each in decisions if each.get("id", question) == question] if question else decisions[-1:]
        if first and not any(_is_same(each.get("given", each["answer"]), answer) for each in first):
            raise SetupError(_ANSWERED)
        # In a larger graph, the id may be that of another node's question.
        if question and not first and not nested:
            raise SetupError(f"The thread has no open question with the id {question}, so this answer was not used.")


def _is_same(first: Any, second: Any) -> bool:
    with suppress(ValueError):
        return canonical(first) == canonical(stored(second, has_tags=True))
    return False
