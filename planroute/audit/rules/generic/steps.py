"""A step in English, read as verbs and targets."""

import re
from dataclasses import dataclass
from functools import lru_cache

from planroute.audit.rules import vocabulary as known
from planroute.audit.rules.literals import Literals, kinds_in, literals_in, names_in
from planroute.audit.rules.phrases import SMALL, Clause, clauses, stem, stems
from planroute.audit.trace import TraceStep

Words = frozenset[str]

NOTHING: Words = frozenset()
_IDENTIFIER = re.compile(r"\b[a-z]+(?:_\w+|[A-Z]\w+)\b(?!\.\w)")
_ARTICLE = re.compile(r" (?:the|an?|it|them|his|her|their|all)\b")
_PRONOUN = re.compile(r"\b(?:it|its|them|their|him|her|his)\b")


@dataclass(slots=True, eq=False)
class StepClause:
    """One clause of a step."""

    verbs: Words
    intents: Words
    words: Words
    nouns: Words
    """The words that are neither vague nor names."""
    names: Words
    kinds: list[tuple[str, str]]
    literals: Literals
    text: str
    tools: Words
    """Identifiers, which may be tools' names."""
    names_tool: bool
    mental: bool
    in_reply: bool
    """The agent's reply may have done it: "Write the introduction", "Let the customer know"."""

    @property
    def verb_unknown(self) -> bool:
        return not self.intents or self.intents is known.UNKNOWN


def clauses_of(step: TraceStep) -> tuple[StepClause, ...]:
    found = [_want(clause, step.text) for clause in clauses(step.text, known.VERBS)]
    if found[1:] and found[0].text.lower().split() == ["write", "and"]:
        # In "Write and run the query", the call holds what was written.
        del found[0]
    real = [want for want in found if not want.mental]
    # Beside a change, looking is a means or a check: "find and delete the file", "save it and verify".
    changes = [want for want in real if not want.intents & {"read", "go"}]
    return tuple(changes or real[:1] or [want for want in found if want.intents & known.MENTAL][-1:])


def _want(clause: Clause, whole: str) -> StepClause:
    verb, text = clause
    said = plain_words(verb)
    words = plain_words(text) - said
    if words <= known.VAGUE or _PRONOUN.search(text):
        text, words = whole, plain_words(whole) - said
    names = names_in(text)
    following = [word for word in stems(clause.text)[1:] if word not in SMALL] if verb in known.LIGHT_VERBS else []
    verbs, intents = verb_meaning(verb, *following[:2])
    if not intents and verb not in known.LIGHT_VERBS and _ARTICLE.match(clause.text, len(verb)):
        intents = known.UNKNOWN
    nouns = frozenset(word for word in words - known.VAGUE - names if not word.isdigit())
    mental = (
        bool(intents & known.MENTAL)
        or (verb in known.LOOKING and words <= known.VAGUE)
        or (verb in known.TELLING and "user" in words and not words & known.CHANNELS)
        or (verb in known.WRITING and bool(words - known.VAGUE) and words <= known.REPLIES | {"user"})
    )
    tools = frozenset(name.lower() for name in _IDENTIFIER.findall(clause.text))
    names_tool = verb in tools or (bool(tools) and verb in ("call", "invoke"))
    kinds, literals = kinds_in(text), literals_in(text)
    in_reply = may_be_in_reply(verb, clause.text)
    return StepClause(
        verbs, intents, words, nouns, names, kinds, literals, clause.text, tools, names_tool, mental, in_reply
    )


def may_be_in_reply(verb: str, text: str) -> bool:
    words = plain_words(text)
    if words & known.CHANNELS or "file" in words or literals_in(text):
        return False
    if verb in known.TELLING or verb == "let":
        return bool(words & known.READERS)
    return verb in known.WRITING and object_of(text) in known.TEXTS


@lru_cache(maxsize=4096)
def verb_meaning(verb: str, *following: str) -> tuple[Words, Words]:
    """A verb's stem and intents, or after a light verb also those of the noun that says what is done."""
    verbs = [verb]
    if verb in known.LIGHT_VERBS:
        verbs += [known.NOUN_VERBS[word] for word in following if word in known.NOUN_VERBS]
    intents = NOTHING.union(*(known.VERBS.get(each, ()) for each in verbs))
    return frozenset(map(stem, verbs)), intents - known.MENTAL if verbs[1:] else intents


@lru_cache(maxsize=4096)
def object_of(phrase: str) -> str:
    """The first word after the verb that says something."""
    found = (known.SYNONYMS.get(word, word) for word in stems(phrase)[1:] if word.isalpha() and word not in SMALL)
    return next((word for word in found if word not in known.VAGUE and word not in known.NOUN_VERBS), "")


def plain_words(text: str) -> Words:
    return frozenset([known.SYNONYMS.get(word, word) for word in stems(text) if word not in SMALL])
