"""Rules for any tools. A step matches a call if the verbs agree, they share a target, and no literal conflicts."""

import re
from collections.abc import Sequence
from itertools import chain

from planroute.audit.rules import FOREIGN, IN_REPLY, Fit
from planroute.audit.rules import vocabulary as known
from planroute.audit.rules.generic.calls import WORD_BREAK, ParsedAction
from planroute.audit.rules.generic.steps import NOTHING, StepClause, Words, clauses_of, object_of
from planroute.audit.rules.literals import conflict, other_of_kind, targets_of
from planroute.audit.rules.phrases import in_english, in_turn, words
from planroute.audit.rules.ticks import spans_of
from planroute.audit.trace import Action, TraceStep

_CODE = re.compile(r"[A-Z]{2,4}")
_PLACE = re.compile(r" (?:in|at) the |\d")


def rules(steps: Sequence[TraceStep], actions: Sequence[Action]) -> list[Fit | None]:
    done = [ParsedAction(action) for action in actions]
    wanted = {step: clauses_of(step) for step in steps}
    fits = _without_better_claims({want: _fitting(want, done) for want in chain(*wanted.values())}, done)
    spans = spans_of(steps, len(actions))
    found: list[Fit | None] = []
    for step, english in zip(steps, in_english([step.text for step in steps], known.VERBS), strict=True):
        wants = [want for want in wanted[step] if fits[want] or not want.mental]
        fitting = in_turn(fits[want] for want in wants)
        if step.tools and (fitting is None or (step.evidence and not step.evidence.idle)):
            fitting = fitting or _own_calls(step, wants, done)
        elif step.evidence and not step.evidence.idle:
            fitting = None
        if fitting:
            found.append(Fit(fitting))
        elif not (english or step.evidence or any(_spells(want, each) for want in wants for each in done)):
            found.append(FOREIGN)
        elif not step.evidence and {want.in_reply for want in wants if not fits[want]} == {True}:
            found.append(IN_REPLY)
        else:
            found.append(None if fitting is None else _lacking(wants, fits, done, spans.get(step)))
    return found


def _own_calls(step: TraceStep, wants: list[StepClause], done: list[ParsedAction]) -> list[int]:
    """The calls of tools that the plan gave the step. They may be named in other words, but not for another target."""
    given = (index for index, each in enumerate(done) if each.action.tool in step.tools)
    return [index for index in given if not any(_other_target(want, done[index]) for want in wants)]


def _lacking(
    wants: list[StepClause], fits: dict[StepClause, list[int]], done: list[ParsedAction], span: range | None
) -> Fit:
    """For a step that no action plainly does. `span` is when the agent says that it worked on it."""
    if not (want := next((want for want in wants if not fits[want]), None)):
        return Fit([], why="its parts were not done in their order" if wants else "none of its tools was called")
    closeness = [(len(want.words & each.words) + _same_verb(want, each), -at) for at, each in enumerate(done)]
    shared, at = max(closeness, default=(0, 0))
    possible = [index for index, each in enumerate(done) if _may_fit(want, each) and not _fits(want, each)]
    if span is not None:
        possible = [index for index in possible if index in span]
        # The rules do not know the step's verb, and the agent's own ticks tie it to a change of the same thing.
        changes = [at for at in possible if "read" not in done[at].intents and want.words & done[at].words]
        if changes and len(wants) == 1 and want.verb_unknown:
            return Fit(changes)
    why = "the nearest action has another target" if shared and _other_target(want, done[-at]) else ""
    return Fit([], possible, nearest=-at if shared else None, why=why)


def _fitting(want: StepClause, done: list[ParsedAction]) -> list[int]:
    # Most pairs end at the verb, so that test comes first and makes no call.
    cues = want.tools | want.verbs | want.intents
    return [index for index, each in enumerate(done) if not cues.isdisjoint(each.cues) and _fits(want, each)]


def _fits(want: StepClause, done: ParsedAction) -> bool:
    same_verb, shared = not want.verbs.isdisjoint(done.verbs), want.intents & done.intents
    named = done.tool in want.tools
    if not named and (want.names_tool or not (same_verb or shared)):
        return False
    if want.mental:
        # It names an action only where the agent has a tool for it.
        return named or same_verb or "compute" in shared
    return (named or _same_target(want, done, same_verb, shared)) and not _conflicts(want, done)


def _same_verb(want: StepClause, done: ParsedAction) -> bool:
    return not (want.verbs | want.intents).isdisjoint(done.cues)


def _conflicts(want: StepClause, done: ParsedAction) -> bool:
    other_literal = want.literals and conflict(want.literals, done.targets) and not _numbered_service(want, done)
    return other_literal or _other_name(want, done)


def _other_target(want: StepClause, done: ParsedAction) -> bool:
    """It is the kind of call that the step asks for, on something else."""
    return (done.tool in want.tools or _same_verb(want, done)) and _conflicts(want, done)


def _spells(want: StepClause, done: ParsedAction) -> bool:
    """Whether the step begins with the tool's name, in words."""
    return bool(done.tool) and want.text.lower().startswith(f"{done.tool.replace('_', ' ')} ")


def _may_fit(want: StepClause, done: ParsedAction) -> bool:
    """Whether the action could be the step in other words: "Authenticate her" and `find_user_id`."""
    if _same_verb(want, done) and _names_by_code(want, done) and not conflict(want.literals, done.targets):
        return not want.nouns.isdisjoint(done.head.nouns)
    if want.names_tool or _conflicts(want, done) or (not done.tool and _other_object(want, done)):
        return False
    if _spells(want, done) and _PLACE.search(want.text) and done.names and done.names.isdisjoint(want.words):
        # "Switch on the lamp in the attic" is not switch_on(room="cellar").
        return False
    vague_step = want.verb_unknown or "login" in want.intents
    # `latest_order` is named for what it gives, and so changes nothing. `restock` may do anything.
    vague_action = not done.head.intents or (
        done.head.guessed and not done.phrase and not WORD_BREAK.search(done.action.tool)
    )
    return vague_step or vague_action or _same_verb(want, done)


def _names_by_code(want: StepClause, done: ParsedAction) -> bool:
    """Whether the call has codes where the step has names. There is no telling whether LIS is Lisbon."""
    codes = words(" ".join(filter(_CODE.fullmatch, targets_of(done.action))))
    return bool(want.names and done.names) and done.names <= codes and not _CODE.search(want.text)


def _numbered_service(want: StepClause, done: ParsedAction) -> bool:
    """The 2 of "EC2" is in the tool's name, and not among its arguments."""
    return done.head.numbered and not conflict(want.literals, f"{done.tool} {done.targets}")


def _other_name(want: StepClause, done: ParsedAction) -> bool:
    asked, used = want.words & known.CHANNELS, done.head.nouns & known.CHANNELS
    if asked and used and asked.isdisjoint(used):
        return True
    if any(which not in done.words and other_of_kind(kind, want.words, done.action) for kind, which in want.kinds):
        return True
    return not (want.names <= done.words or done.names <= want.words)


def _other_object(want: StepClause, done: ParsedAction) -> bool:
    """Of two phrases: "clean the pan in the sink" is not "clean plate in sink"."""
    asked, used = object_of(want.text), object_of(done.phrase)
    return bool(asked and used) and asked not in done.words and used not in want.words


def _same_target(want: StepClause, done: ParsedAction, same_verb: bool, shared: Words) -> bool:
    head = done.head
    if head.guessed and not same_verb:
        return not want.words.isdisjoint(done.words if "query" in done.action.args else head.nouns)
    if not done.tool and _other_object(want, done):
        return False
    if shared & known.SELF_EVIDENT or ("send" in shared and head.plain) or not want.nouns.isdisjoint(done.words):
        return True
    if same_verb and not known.ANYTHING.isdisjoint(head.nouns):
        return True
    if want.names & head.nouns and head.nouns - want.names - head.verbs <= known.PLAIN_NOUNS:
        # The tool is named for its service alone: "Share the link on Twitter" and `twitter_post`.
        return True
    if want.nouns and not head.plain:
        # "Book a flight to Paris" is not book_hotel("Paris").
        return False
    if not want.words.isdisjoint(done.words):
        return True
    if want.words <= known.VAGUE:
        return same_verb or head.plain
    return same_verb and (not want.nouns or done.words <= head.verbs)


def _without_better_claims(fits: dict[StepClause, list[int]], done: list[ParsedAction]) -> dict[StepClause, list[int]]:
    """With "stock of mugs" and "stock of kettles" both in the plan, check_stock("kettle") is not for the first."""
    best: dict[int, Words] = {}
    for want, indexes in fits.items():
        for index in indexes:
            best[index] = max(best.get(index, NOTHING), want.words & done[index].words, key=len)

    def outdone(want: StepClause, index: int) -> bool:
        return want.words & done[index].words < best[index] and not want.nouns <= done[index].words

    return {want: [index for index in indexes if not outdone(want, index)] for want, indexes in fits.items()}
