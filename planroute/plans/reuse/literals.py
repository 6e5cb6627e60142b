"""Replace the old run's values by references. A value that cannot be traced is a fault, never a constant."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from planroute.plans.references import ESCAPE, TOKEN, Reference, references, whole
from planroute.plans.reuse.origins import NUMBER, Origin, Span, is_number, is_slight, key_of, likeliest, parts, spans
from planroute.state.journal import Journal
from planroute.state.values import Schema, as_text, excerpt
from planroute.tools.schemas import branches, schema_at

_WORD = re.compile(r"\w+(?:[-+.,:/@]\w+)*")
_SENTENCE_START = re.compile(r"(^|[.!?:\n])[\s\"'(*-]*$")
# The keywords of JSON Schema that hold data.
_BOUNDS = {"const", "enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems"}


def is_choice(value: Any, schema: Schema | None) -> bool:
    """Whether the tool itself offers the value."""
    offers = ([b.get("default"), b.get("const"), *b.get("enum", ())] for b in [schema or {}, *branches(schema)])
    return isinstance(value, bool) or any(value in offered for offered in offers)


def names_in(text: str) -> Iterator[str]:
    """The words with a capital that their place in a sentence does not explain."""
    is_label = len(text.split()) <= 3 and not text.endswith((".", "!", "?"))
    for word in _WORD.finditer(text):
        if word[0][0].isupper() and len(word[0]) > 1 and (is_label or not _starts_sentence(text, word.start())):
            yield word[0]


def names_of_run(journal: Journal, inputs: dict[str, Any]) -> set[str]:
    return {name for text in _texts_of(journal, inputs) for name in names_in(text)}


def _texts_of(journal: Journal, inputs: dict[str, Any]) -> Iterator[str]:
    """What a model may have taken a name from. Tasks and workers write sentences, with or without a full stop."""

    def texts(value: Any) -> set[str]:
        return {part for _, part, _ in parts(value) if isinstance(part, str)}

    yield from (f"{journal.request}.", *texts(inputs))
    for record in journal.real_steps:
        if record.step.goal:
            yield from (f"{text}." for text in texts(record.value))
        for each in record.calls:
            yield from texts(each.result and each.result.get("value")) - texts(each.call["args"])


def note_for(journal: Journal, inputs: list[Origin], keep: Collection[Any], failed: list[str]) -> str | None:
    """The task with its inputs, which shows a reader what the plan takes as fixed."""
    task = Tracer(inputs, (), keep, str).text(journal.request.replace("${", ESCAPE))
    lines = (task and f"The task: {task}", failed and f"(Steps that failed, and are left out: {', '.join(failed)}.)")
    return " ".join(line for line in lines if isinstance(line, str) and line) or None


def _starts_sentence(text: str, at: int) -> bool:
    return bool(_SENTENCE_START.search(text, max(0, at - 10), at))


@dataclass
class Tracer:
    """Rewrites the parts of one step."""

    origins: list[Origin]
    names: Collection[str]
    """The names that occur in the run's task and results."""
    keep: Collection[Any]
    """The values that are meant as constants."""
    follow: Callable[[Reference], str]
    """Gives a reference of the run as the new plan spells it."""
    trusted: bool = False
    """The caller wrote the step before the run, so its literals are meant."""
    faults: list[str] = field(default_factory=list)
    any_capital: bool = True
    """Whether a capital inside a sentence makes a name of a word that `names` lacks."""

    def argument(self, value: Any, schema: Schema | None, parameter: str) -> Any:
        if value in (None, "", [], {}) or self.keeps(value):
            return value
        if isinstance(value, str) and next(references(value), None):
            return self.text(value)
        key = key_of(value)
        found = likeliest([origin for origin in self.origins if origin.key == key], parameter)
        if isinstance(value, dict | list):
            return str(found[0].reference) if _is_clear(found) else self._within(value, schema, parameter)
        if is_slight(value) and not any(origin.is_named_like(parameter) for origin in found):
            found = [] if is_choice(value, schema) else [origin for origin in found if origin.is_input]
        if found:
            return self._reference(value, found) or value
        if is_choice(value, schema):
            return value
        if is_number(value):
            self.untraced(value)
            return value
        before, text = len(self.faults), self.text(value)
        if text == value and len(value.split()) == 1 and len(self.faults) == before:
            self.untraced(value)
        return text

    def _within(self, value: dict[str, Any] | list[Any], schema: Schema | None, parameter: str) -> Any:
        if isinstance(value, list):
            return [self.argument(item, schema_at(schema, ("0",)), parameter) for item in value]
        for name in value.keys() - {name for branch in branches(schema) for name in branch.get("properties", ())}:
            self.fixed(name, "a key")
        return {name: self.argument(child, schema_at(schema, (name,)), name) for name, child in value.items()}

    def fixed(self, value: Any, what: str) -> None:
        """Look over a value that stands where no reference can."""
        key = key_of(value)
        if not self.keeps(value) and not is_slight(value) and (found := [o for o in self.origins if o.key == key]):
            self.faults.append(f"{_quoted(value)} is {found[0].reference}, and {what} cannot be a reference")

    def rule(self, schema: Any, *, is_data: bool = False) -> Any:
        """A JSON Schema. It takes inputs alone: a condition that compared a result with itself would always hold."""
        if isinstance(schema, dict):
            return {key: self.rule(child, is_data=is_data or key in _BOUNDS) for key, child in schema.items()}
        if isinstance(schema, list):
            return [self.rule(child, is_data=is_data) for child in schema]
        if isinstance(schema, str) and next(references(schema), None):
            return self.text(schema, prose=False)
        if not is_data or schema in (None, 0, 1) or self.keeps(schema):
            return schema
        if found := [origin for origin in self.origins if origin.is_input and origin.key == key_of(schema)]:
            return self._reference(schema, found) or schema
        if is_number(schema) or any(self._particulars(schema)):
            self.untraced(schema)
        return schema

    def text(self, text: str, *, prose: bool = True) -> str:
        if reference := whole(text):
            return self.follow(reference)
        edits = {t.span(): t[0] if t[1] is None else self.follow(Reference.parse(t[1])) for t in TOKEN.finditer(text)}
        if prose and not self.keeps(text):
            self._trace(text, edits)
        for (start, end), new in sorted(edits.items(), reverse=True):
            text = text[:start] + new + text[end:]
        return text

    def _trace(self, text: str, edits: dict[Span, str]) -> None:
        def is_free(span: Span) -> bool:
            return all(span[1] <= start or end <= span[0] for start, end in edits)

        mentions: dict[Span, list[Origin]] = {span: [] for value in self.keep for span in spans(value, text)}
        kept = set(mentions)
        for origin in self.origins:
            if origin.is_input or not is_slight(origin.value):
                for span in spans(origin.value, text):
                    mentions.setdefault(span, []).append(origin)
        # The longest first: "Ann Lee" is the customer's name, and not the input "Ann" and a word.
        for span in sorted(mentions, key=lambda span: span[0] - span[1]):
            if is_free(span):
                said = text[slice(*span)]
                edits[span] = said if span in kept else self._reference(said, likeliest(mentions[span])) or said
        for start, end in edits:
            text = text[:start] + "…" * (end - start) + text[end:]
        for word in self._particulars(text):
            self.untraced(word[0])

    def _particulars(self, text: str) -> Iterator[re.Match[str]]:
        """The words that may belong to one run: numbers, dates, addresses and names."""
        for word in _WORD.finditer(text):
            is_name = word[0].istitle() and len(word[0]) > 1 and not _starts_sentence(text, word.start())
            if (is_name and self.any_capital) or word[0] in self.names or re.search(r"[\d@]", word[0]):
                yield word

    def keeps(self, value: Any) -> bool:
        return key_of(value) in map(key_of, self.keep)

    def _reference(self, value: Any, found: list[Origin]) -> str | None:
        if _is_clear(found):
            return str(found[0].reference)
        options = " or ".join(str(origin.reference) for origin in found[:4])
        cause = " or a constant" if len(found) == 1 else ""
        if all(origin.in_list for origin in found):
            cause = ", an item that a model picked from a list"
        self.faults.append(f"{_quoted(value)} may be {options}{cause}")
        return None

    def untraced(self, value: Any) -> None:
        if not self.trusted:
            self.faults.append(f"{_quoted(value)} is neither an input nor a field of an earlier result")


def _is_clear(found: list[Origin]) -> bool:
    if len(found) != 1 or found[0].in_list:
        return False
    # A quantity of 1 may equal a result's by chance. An id does not.
    return found[0].is_input or not is_slight(found[0].value) or found[0].is_named_like("id")


def _quoted(value: Any) -> str:
    return excerpt(value if NUMBER.fullmatch(as_text(value)) else repr(value), 80)
