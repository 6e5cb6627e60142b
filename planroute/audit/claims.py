"""Whether a reply says that a change was made which the ledger does not hold. It goes by words alone."""

import re
from collections.abc import Iterable

from planroute.audit.rules.phrases import stem, stems
from planroute.audit.rules.vocabulary import VERBS
from planroute.models.history import history
from planroute.state.journal import Journal

_IRREGULAR = {"sent": "send", "paid": "pay", "told": "tell", "bought": "buy", "wrote": "write", "written": "write"}
_PAST = rf"\w{{2,}}ed|put|set|{'|'.join(_IRREGULAR)}"
_SUBJECT = r"^|[.!]\s|\b(?:I|we)(?:['\u2019]ve| have)? |\b(?:been|was|were|is now|are now|and|will be) "
_CLAIM = re.compile(rf"(?:{_SUBJECT})(?:(?:also|just|now|\w+ly) )?({_PAST})\b", re.IGNORECASE)
_DENIAL = re.compile(r"\b(?:no|not|nothing|never)\b|n['\u2019]t\b", re.IGNORECASE)
_INTENTS = {stem(verb): intents for verb, intents in VERBS.items()}


def claims_too_much(reply: str, journal: Journal, changing_tools: Iterable[str]) -> bool:
    made = _meanings(record.call["tool"] for record in journal.changes if record.outcome == "ok")
    possible = _meanings(changing_tools)
    # "It was refunded" may report what a read found.
    found = " ".join(line.text() for line in history(journal.real_steps)).lower()
    for sentence in re.split(r"(?<=[.!?])\s+", reply):
        for past in () if _DENIAL.search(sentence) else map(str.lower, _CLAIM.findall(sentence)):
            meant = _meanings([_IRREGULAR.get(past, past)])
            if meant & possible and not meant & made and not re.search(rf"\b{past}\b", found):
                return True
    return False


def _meanings(names: Iterable[str]) -> set[str]:
    """The words of these names, and the intents that they have as verbs."""
    words = {word for name in names for word in stems(name.replace("_", " "))}
    return words | {f"to {intent}" for word in words for intent in _INTENTS.get(word, ()) if intent != "read"}
