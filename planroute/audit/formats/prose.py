"""The plan of an agent that has no to-do tool: a list in its own words. A list of facts is no plan."""

import re
from dataclasses import dataclass

from planroute.audit.formats.lists import Item, TextList, lists_in
from planroute.audit.formats.revisions import carried_over, merged
from planroute.audit.formats.sizes import check_size
from planroute.audit.trace import TraceStep

_DONE = re.compile(r"^\[x\]|^[✅✓]|[(\[](?:already )?(?:done|completed)\b|[✅✓]$", re.IGNORECASE)
_FACT = re.compile(r"\A(?:the|an?|there|it|this|we have|I have)\b|\bfacts?\b", re.IGNORECASE)
_HEADING = re.compile(r"^#", re.MULTILINE)
_WORK = re.compile(r"^[#*].*\b(?:changes|implementation|approach|tasks)\b", re.IGNORECASE)


@dataclass
class Said:
    at: int
    """The number of actions before it."""
    text: str
    is_plan: bool = False
    """The log says that this text is the plan."""
    ends_turn: bool = False
    """The user spoke next, so its "next steps" are advice."""


def plan_in_prose(texts: list[Said], total: int) -> list[TraceStep]:
    """The lists that are called the plan, each a revision of the one before; or else the first that is announced.

    Args:
        texts: What the agent wrote. What comes after its last action is an answer, and no plan.
        total: The number of actions.
    """
    ahead = [(said, lists_in(said.text)) for said in texts if said.at < total or not total]
    given = [(said.at, main) for said, lists in ahead if said.is_plan and (main := _main_list(said.text, lists))]
    ahead = [(said, [each for each in lists if not each.states_facts]) for said, lists in ahead]
    named = [(said.at, called[-1]) for said, lists in ahead if (called := [e for e in lists if e.called_plan])]
    others = ((said.at, each) for said, lists in ahead if not said.ends_turn for each in lists if each.numbered)
    announced = [(at, each) for at, each in others if each.announced or (total and _opens_with_work(each))]
    steps: list[TraceStep] = []
    for revision, (at, version) in enumerate(given or named or announced[:1]):
        check_size(len(version.items), 0)
        steps = _revised(steps, version.items, revision, at)
        check_size(len(steps), 0)
    return steps


def _opens_with_work(found: TextList) -> bool:
    """Whether it opens its message, and its first item does not read as a fact."""
    return not found.lead and found.first_number == 1 and not _FACT.search(found.items[0].text)


def _main_list(text: str, lists: list[TextList]) -> TextList | None:
    """The steps in a text that is the plan. If it has sections, its other bullets are background."""

    def rank(each: TextList) -> tuple[bool, ...]:
        return each.called_plan or each.announced, bool(_WORK.search(each.lead)), each.numbered

    best = max(lists, key=rank, default=None)
    return best if best and (any(rank(best)) or not _HEADING.search(text)) else None


def _revised(steps: list[TraceStep], items: list[Item], revision: int, at: int) -> list[TraceStep]:
    known = carried_over(steps, [item.text for item in items])
    listed = [
        known.get(place) or TraceStep(item.text, revision=revision, since=at, detail="\n".join(item.below))
        for place, item in enumerate(items)
        if place in known or not (at and _DONE.search(item.text))
    ]
    for step in steps:
        # Prose does not tell whether a step left the plan because it was done, or because it was given up.
        step.optional = step not in listed
        step.notes = ["a later plan no longer lists it"] if step.optional else []
    return merged(steps, listed)
