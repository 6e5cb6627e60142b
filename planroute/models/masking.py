"""A turn's secrets, kept out of its prompts and its reply. Tools and the ledger's values have the real ones."""

import re
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import BaseMessage

from planroute.models.records import record_of
from planroute.runtime.detector import detected, is_secret_name
from planroute.runtime.secrets import MASK, REDACTED, each_text, process_secrets, secrets_in, without
from planroute.runtime.turn import Turn
from planroute.state.journal import Journal
from planroute.state.values import Schema, as_text
from planroute.tools.schemas import branches
from planroute.tools.tool import Tool

# How an exception is stored: its class, then its message. "Error: …" is a tool's own wording.
_RAISED = re.compile(r"(?!Error:)[A-Za-z_]\w*(?:Error|Exception|Timeout|[a-z][A-Z]\w+)(?:: .|$)")
# How a SecretStr prints.
_STARS = "*" * 10


class Masks:
    def __init__(self, turn: Turn) -> None:
        self._journal, self._read = turn.journal, 0
        records = filter(None, map(record_of, turn.invocation.messages))
        self._given = process_secrets()
        self._found = {value: -1 for record in records for value in record.get("secrets", ())}
        """Each with the index of the event that showed it to be a secret."""
        self._masked: dict[tuple[str, int], str] = {}

    def known(self, until: int | None = None) -> set[str]:
        events = self._journal.events
        for index in range(self._read, len(events)):
            for value in secrets_in(events[index]):
                self._found.setdefault(value, index)
        self._read = len(events)
        return {*self._given, *(value for value, index in self._found.items() if until is None or index < until)}

    def learn(self, tool: Tool, args: dict[str, Any]) -> list[list[str | int]]:
        """Note the SecretStrs of a call, which may be shown before it is made, and give their paths."""
        paths = list(secret_paths(args, tool.parameters))
        for value in secrets_in({"type": "call", "args": args, "secrets": paths}) if paths else ():
            self._found.setdefault(value, len(self._journal.events))
        return paths

    def for_prompt(self, text: str, until: int | None = None) -> str:
        """With `until`, as it was masked before that event: a message that has been sent must not change."""
        if (key := (text, len(self._journal.events) if until is None else until)) not in self._masked:
            # A model has the user's own message anyway.
            keep = self._journal.turn["task"].__contains__
            self._masked[key] = without(text, self.known(until) | detected(text), keep=keep)
        return self._masked[key]

    def message(self, message: BaseMessage) -> BaseMessage:
        if isinstance(message.content, str):
            return message.model_copy(update={"content": self.for_prompt(message.content)})
        blocks = [
            each_text(block, self.for_prompt) if isinstance(block, str) or block.get("type") == "text" else block
            for block in message.content
        ]
        return message.model_copy(update={"content": blocks})

    def for_reply(self, text: str) -> str:
        """Only known values are masked: an example of a password in an answer is no secret."""
        start, end = self._journal.turn, self._journal.end
        # A turn with no task has no end user. Its caller gets the reply that the caller's own program wrote.
        if start["task"] or start["supplied"] is None or not (end and end["answer"]):
            text = without(text, exceptions_in(self._journal), "an error occurred")
        return without(text, self.known())

    def held_by(self, variables: object) -> list[str]:
        """The secrets that a later turn can still get at."""
        found = self.known() - self._given
        text = as_text(variables) if found else ""
        return sorted(value for value in found if without(text, [value]) != text)


def masks_of(turn: Turn) -> Masks:
    memo = turn.invocation.memo
    masks: Masks = memo[Masks] if Masks in memo else memo.setdefault(Masks, Masks(turn))
    return masks


def exceptions_in(journal: Journal) -> Iterator[str]:
    """What tools have raised in this turn, with and without the tool's name in front."""
    for record in journal.calls.values():
        if record.result and _RAISED.match(error := record.result.get("error", "")):
            yield from (error, f"{record.call['tool']}: {error}")


def secret_paths(value: Any, schema: Any, path: tuple[str | int, ...] = ()) -> Iterator[list[str | int]]:
    """Where arguments hold a SecretStr."""
    for rule in branches(schema):
        if isinstance(value, str) and rule.get("format") == "password":
            yield [*path]
        elif isinstance(value, dict):
            for key, child in value.items():
                if inner := rule.get("properties", {}).get(key, rule.get("additionalProperties")):
                    yield from secret_paths(child, inner, (*path, key))
        elif isinstance(value, list) and rule.get("items"):
            for index, child in enumerate(value):
                yield from secret_paths(child, rule["items"], (*path, index))


def mask_in_arguments(journal: Journal, args: dict[str, Any], parameters: Schema) -> str | None:
    """Why a call must not be made, if it has a mask in the place of a real value."""
    for name, value in args.items():
        text = as_text(value)
        if MASK in text or _copies_redaction(journal, text) or _stands_for_secret(name, text, parameters):
            return f"{name} holds a mask, and not the real value; pass the value on from the result that has it"
    return None


def _stands_for_secret(name: str, text: str, parameters: Schema) -> bool:
    if text not in (REDACTED, _STARS):
        return False
    return is_secret_name(name) or any(secret_paths({name: text}, parameters))


def _copies_redaction(journal: Journal, text: str) -> bool:
    """To pass on a whole error, to a log say, is fine."""
    if REDACTED not in text:
        return False
    errors = [
        error for each in journal.calls.values() if each.result and REDACTED in (error := each.result.get("error", ""))
    ]
    return bool(errors) and not any(as_text([error])[2:-2] in text or error in text for error in errors)
