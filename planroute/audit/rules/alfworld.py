"""Rules for ALFWorld, in both its grammars: `put mug 1 in/on desk 1` and `move mug 1 to desk 1`."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from planroute.audit.rules.phrases import (
    READ_CHARS,
    Clause,
    clauses,
    in_turn,
    lexicon,
    listed,
    scalars,
    spelt_out,
    verb_of,
)
from planroute.audit.trace import Action, TraceStep

_VERBS = lexicon(
    go="approach bring carry go goto head navigate return travel visit walk",
    find="check explore find locate look_for look_in search",
    open="open",
    close="close shut",
    take="collect fetch get grab pick pick_up remove retrieve take",
    put="drop insert leave move place put set store",
    clean="clean rinse wash",
    heat="cook heat microwave warm",
    cool="chill cool refrigerate",
    slice="cut slice",
    use="activate switch_on toggle turn_on use",
    examine="examine inspect look look_at",
    inventory="inventory",
)
# These only lead up to the others: "find and take the mug" is done when the mug is taken.
_PREPARING = {"go", "find", "open", "close", "examine"}
_PLACES = listed(
    "armchair bathtubbasin bed cabinet cart coffeemachine coffeetable countertop desk diningtable drawer dresser "
    "fridge garbagecan handtowelholder laundryhamper microwave ottoman safe shelf sidetable sinkbasin sofa "
    "stoveburner toaster toilet toiletpaperhanger towelholder tvstand"
)
_OBJECTS = listed(
    "alarmclock apple baseballbat basketball book bowl box bread butterknife candle cd cellphone cloth creditcard "
    "cup desklamp dishsponge egg floorlamp fork glassbottle handtowel houseplant kettle keychain knife ladle laptop "
    "lettuce mug newspaper pan papertowelroll pen pencil peppershaker pillow plate plunger pot potato remotecontrol "
    "saltshaker scrubbrush soapbar soapbottle spatula spoon spraybottle statue teddybear tennisracket tissuebox "
    "toiletpaper tomato towel vase watch winebottle"
)
_NAMES = {name: name for name in (*_PLACES, *_OBJECTS)} | {
    "bathtub": "bathtubbasin",
    "clock": "alarmclock",
    "coffeemaker": "coffeemachine",
    "counter": "countertop",
    "couch": "sofa",
    "cupboard": "cabinet",
    "garbage": "garbagecan",
    "lamp": "desklamp",
    "phone": "cellphone",
    "refrigerator": "fridge",
    "remote": "remotecontrol",
    "shelve": "shelf",
    "sink": "sinkbasin",
    "sponge": "dishsponge",
    "stove": "stoveburner",
    "trash": "garbagecan",
}
# A name may be spaced or plural: "salt shakers". The longest comes first, or a desk lamp would be a desk.
_SPELLINGS = "|".join(" ?".join(name) for name in sorted(_NAMES, key=len, reverse=True))
_THING = re.compile(rf"[ (,/]({_SPELLINGS})(?:e?s)?(?![a-z])(?: ?(\d+))?")
_RANGE = re.compile(r"\d+ ?(?:-|to) ?\d+")
_PRONOUN = re.compile(r" (?:it|them)\b")
_ANOTHER = re.compile(r"\b(?:another|second|other)\b")

_Thing = tuple[str, str]
"""A kind, and its number if one is given."""


class _Command(NamedTuple):
    intent: str
    objects: list[_Thing]
    places: list[_Thing]
    another: bool = False


def rules(steps: Sequence[TraceStep], actions: Sequence[Action]) -> list[list[int] | None]:
    done = [*map(_command, actions)]
    return [in_turn(_fitting(want, done) for want in _wants(step.text)) for step in steps]


def knows(action: Action) -> bool:
    """Whether it is a command of the game, which numbers everything that it names."""
    command = _command(action)
    things = [*command.objects, *command.places]
    return bool(command.intent and things) and all(number for _, number in things)


def _command(action: Action) -> _Command:
    """The game's command, whether a tool is named for its verb or takes it whole."""
    command = _typed(spelt_out(action).replace("_", " ").lstrip("> "))
    return command if command.intent else _typed(" ".join(scalars(action.args.values())))


@lru_cache(maxsize=1 << 14)
def _typed(line: str) -> _Command:
    return _read(Clause(verb_of(line, _VERBS), line))


@lru_cache(maxsize=1 << 14)
def _wants(text: str) -> list[_Command]:
    found: list[_Command] = []
    for clause in (clause for clause in clauses(text, _VERBS) if clause.verb in _VERBS):
        want = _read(clause)
        if want.intent not in _PREPARING and _PRONOUN.match(clause.text, len(clause.verb)):
            want = _with_referent(want, found)
        found.append(want)
    # A clause with no object: what the step has named elsewhere.
    named = _read(Clause("", text)).objects[:1]
    found = [want if want.objects or want.intent in _PREPARING else want._replace(objects=named) for want in found]
    return [want for want in found if want.intent not in _PREPARING] or found[-1:]


def _with_referent(want: _Command, earlier: list[_Command]) -> _Command:
    """In "use it while holding the cd", it is what was named last. Only a lamp is used, and none is carried."""
    for other in reversed(earlier):
        if other.objects and other.objects[0][0].endswith("lamp") == (want.intent == "use"):
            return want._replace(objects=other.objects, another=other.another)
    return want


def _read(clause: Clause) -> _Command:
    text = clause.text[:READ_CHARS].lower()
    (intent,) = _VERBS.get(clause.verb, [""])
    named = _THING.findall(" " + _RANGE.sub("", text.removeprefix(clause.verb)))
    things = [(_NAMES[name.replace(" ", "")], number) for name, number in named]
    objects = [thing for thing in things if thing[0] not in _PLACES]
    places = [thing for thing in things if thing[0] in _PLACES]
    lamps = [thing for thing in objects if thing[0].endswith("lamp")] if "lamp" in text else []
    if lamps and (intent == "use" or (intent == "examine" and objects != lamps)):
        # The game has no command for looking at a thing under the lamp: one turns the lamp on.
        return _Command("use", lamps, [])
    if intent == "put" and clause.verb == "move" and not objects and text.startswith("move to"):
        intent = "go"
    if intent == "find" and "inventory" in text:
        intent = "inventory"
    # In "take a cd, noting any other cd", the word is not about the first.
    ends = (found.start() for found in _THING.finditer(text) if _NAMES[found[1].replace(" ", "")] not in _PLACES)
    return _Command(intent, objects[:1], places, bool(_ANOTHER.search(text[: next(ends, None)])))


def _fitting(want: _Command, done: list[_Command]) -> list[int]:
    intents = ("go", "open", "examine") if want.intent == "find" else (want.intent,)
    found = [index for index, command in enumerate(done) if command.intent in intents and _fits(want, command)]
    if want.intent == "take" and want.another and want.objects:
        # Picking the same one up again is not taking another.
        first = next((c.objects for c in done if c.intent == "take" and _among(want.objects, c.objects)), None)
        return [index for index in found if done[index].objects != first]
    return found


def _fits(want: _Command, done: _Command) -> bool:
    if want.intent in ("find", "go", "open", "close"):
        return _among(want.places, done.places)
    return _among(want.objects, done.objects) and (not done.places or _among(want.places, done.places))


def _among(wanted: list[_Thing], got: list[_Thing]) -> bool:
    """Whether the command has one of the things named, if any is."""
    for thing in got:
        if thing in wanted or (thing[0], "") in wanted:
            return True
    return not wanted
