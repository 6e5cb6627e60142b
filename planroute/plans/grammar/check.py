"""What a grammar cannot rule out in a script: a value that is made up, and a plan for another task."""

import re
from collections.abc import Iterator
from typing import Any

from planroute.plans.grammar.sources import Sources
from planroute.plans.names import functions
from planroute.plans.references import references

# Enough of a word to know it in another form, as "kettle" in "kettles".
_STEM = 4
_FACT = re.compile(r"\bfact(?: in the \w+)?: (\w+),")
_DATE = re.compile(r"\d{4}-\d\d|\d\d?:\d\d")


def guesses(steps: list[dict[str, Any]], sources: Sources) -> Iterator[tuple[tuple[str, str], str]]:
    """Each tool and parameter, with a fault, whose text has no word that was shown, where other calls depend on it."""
    shown, used = _stems(sources.shown), {reference.root for reference, _, _ in references(steps)}
    for step in steps:
        for name, value in step.get("args", {}).items():
            tool, lookups = sources.tools[step["tool"]], sources.lookups(name)
            if not isinstance(value, str) or "${" in value or _DATE.match(value) or not (words := _stems(value)):
                continue
            free = "enum" not in str(tool.parameters["properties"][name])
            matters = step["id"] in used if tool.effect == "read" else len(words) < 4 and lookups
            if free and matters and not words & shown:
                yield (tool.name, name), f"{name}={value!r} in {tool.name} is made up: the task does not say it"


def unlike_note(said: dict[str, Any], sources: Sources) -> Iterator[str]:
    """The note names what the task asks for. The script must get those facts, and make those changes and no other."""
    note, made = said["note"], {step.get("tool") for step in said["steps"]}
    changes = [name for name, tool in sources.tools.items() if tool.effect != "read"]
    words = functions(sources.tools)
    asked = {name for name in changes if re.search(rf"\b{words[name]}\b", note)}
    for name in changes:
        if name in made and name not in asked and (asked or "change" not in note):
            yield f"it calls {name}, which changes things and is not among what the task asks for"
        elif name in asked and name not in made:
            yield f"the task asks for {name}, and the script does not call it"
    for fact in _FACT.findall(note):
        givers = [field.tool.name for field in sources.lookups(fact)]
        if givers and made.isdisjoint(field.tool.name for field in sources.named(fact)):
            yield f"the task asks for {fact}, which comes from {' or '.join(givers)}, and the script does not call it"


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM] for word in re.findall(r"[^\W_]+", text.casefold())}
