"""Rules for browser agents: the actions of WebArena, BrowserGym and Mind2Web, and tools such as `browser_click`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from planroute.audit.rules import FOREIGN, Fit
from planroute.audit.rules.phrases import READ_CHARS, by_intent, clauses, in_english, in_turn, lexicon, spelt_out, words
from planroute.audit.rules.vocabulary import VERBS
from planroute.audit.trace import Action, TraceStep

_VERBS = lexicon(
    click="accept add apply book buy cancel check choose click close confirm create delete dismiss download edit "
    "expand export filter follow go like log_in log_out login navigate open pick place post press proceed remove "
    "reserve save select send set sign_in sign_out sign_up sort submit subscribe switch tap tick toggle upload "
    "upvote view visit",
    type="change comment enter fill input look_up post reply search set type update write",
    select="change choose filter pick select set sort",
    goto="browse go goto load navigate open search view visit",
    press="hit press submit",
    scroll="scroll",
    hover="hover",
    drag="drag drop move",
    back="go_back navigate_back",
    stop="answer report stop",
)
_ACTIONS = {
    "back": r"(?:go|navigate)[ _]back|back",
    "goto": r"goto|go[ _]to(?:_url)?|navigate|open(?:_url)?|visit",
    "type": r"type|fill|input(?:_text)?|enter|search",
    "select": r"select(?:_option)?|choose",
    "click": r"(?:dbl)?click(?:_element)?|tap|check|switch_tab|tab_focus",
    "press": r"(?:keyboard_)?press(?:_key)?",
    "scroll": r"scroll",
    "hover": r"hover",
    "drag": r"drag(?:_and_drop)?",
    "stop": r"stop|send_msg_to_user|answer|done",
}
_ACTION = re.compile(rf"(?:browser_|page\.)?{by_intent(_ACTIONS)}\b", re.IGNORECASE)
_IN_A_BROWSER = re.compile(
    r"browser_|page\.|(?:click|goto|go_back|hover|scroll|select_option|fill)\b|(?:type|press|stop) ?\[", re.IGNORECASE
)
# `[button] Search -> CLICK`, `[textbox] From -> TYPE: Boston`
_MIND2WEB = re.compile(r"(.*?)\s*->\s*(CLICK|TYPE|SELECT|HOVER|ENTER)\b:?(.*)", re.DOTALL)
# How the tools of `webarena` and `miniwob` begin their result.
_ACTED_ON = re.compile(r"(?:Clicked|Filled|Selected in|Pressed in|Hovered over) (['\"].*)\.\n")
_ELEMENT_ID = re.compile(r"[a-z]?\d+")
_GESTURES = words("choose click enter fill go log navigate open press search select set sign tap type view visit")
_WIDGETS = words(
    "bar box button combobox com dropdown element field form http https icon input link menu option page searchbox "
    "section site tab text textbox website www"
)
# Their particles are all that tells these apart.
_SESSION = re.compile(r"\b(?:sign|log)[ -]?(in|out|up)\b", re.IGNORECASE)
_QUOTED = re.compile(r"(?<!\w)[\"'`]([^\"'`]{1,80})[\"'`](?!\w)")


class _Move(NamedTuple):
    intents: frozenset[str]
    words: frozenset[str]


def rules(steps: Sequence[TraceStep], actions: Sequence[Action]) -> list[Fit | list[int] | None]:
    done = [_done(spelt_out(action) + _target(action), " ".join(map(str, action.args.values()))) for action in actions]
    found: list[Fit | list[int] | None] = []
    for step, english in zip(steps, in_english([step.text for step in steps], {*_VERBS, *VERBS}), strict=True):
        fitting = [[i for i, move in enumerate(done) if _fits(want, move)] for want in _wants(step.text)]
        found.append(in_turn(fitting) if english else FOREIGN)
    return found


def knows(action: Action) -> bool:
    """Whether it is something that is done in a browser, and hardly anywhere else."""
    line = spelt_out(action)
    return bool(_MIND2WEB.fullmatch(line) or _IN_A_BROWSER.match(line))


def _wants(text: str) -> list[_Move]:
    wants = []
    for verb, clause in clauses(text, _VERBS):
        # "Check the price" is reading, which leaves no action; and many agents answer without one.
        reads = verb in ("answer", "report") or (verb == "check" and "box" not in clause)
        if verb in _VERBS and not reads:
            about = _words(" ".join(_QUOTED.findall(clause))) or _words(clause) - words(verb) - _WIDGETS
            # A button often bears the verb alone: "Upvote".
            wants.append(_Move(_VERBS[verb], about and about | (words(verb) - _GESTURES)))
    return wants


def _target(action: Action) -> str:
    named = isinstance(action.result, str) and _ACTED_ON.match(action.result, 0, READ_CHARS)
    return f" {named[1]}" if named else ""


def _done(line: str, arguments: str) -> _Move:
    if parts := _MIND2WEB.fullmatch(line):
        line = f"{parts[2].replace('ENTER', 'press enter')} {parts[1]} {parts[3]}"
    if not (verb := _ACTION.match(line) or _ACTION.match(line := arguments)):
        return _Move(frozenset(), frozenset())
    return _Move(frozenset({str(verb.lastgroup)}), _words(_ELEMENT_ID.sub("", line[verb.end() :])) - _WIDGETS)


def _words(text: str) -> frozenset[str]:
    return words(_SESSION.sub(r"log\1", text))


def _fits(want: _Move, done: _Move) -> bool:
    if not (shared := want.intents & done.intents):
        return False
    # A bare element id says nothing of its target, so the intent has to do.
    untargeted = shared & {"scroll", "back", "press", "stop"} or not want.words or not done.words
    return bool(untargeted or want.words & done.words)
