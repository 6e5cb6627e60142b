"""Plans as nested calls, for a small model that decodes under a grammar.

Asked for steps in order, such a model stops early or skips a look-up. Here it names what is wanted first, and
the grammar then leads it back from each argument to the call that gives it:

    refund_order(order_id=latest_order(customer_id=find_customer(name="Ann").customer_id).order_id)

The text is parsed into ordinary steps, and never evaluated.
"""

import re
from collections.abc import Sequence
from typing import Any

from planroute.executor.spec import AgentSpec
from planroute.models.asking import Script
from planroute.nodes.script.reading import read_script
from planroute.plans.grammar.check import guesses, unlike_note
from planroute.plans.grammar.syntax import Syntax
from planroute.runtime.turn import Turn
from planroute.state.errors import Faults
from planroute.state.scope import Scope
from planroute.tools.builtin import time_window

_FULL_DATE = re.compile(r"\d{4}-\d\d-\d\d|\b\d\d?\w{0,2},? (?:[A-Z][a-z]{2,8},? )?(?:19|20)\d\d\b")


def script(agent: AgentSpec, turn: Turn, endings: Sequence[str], scope: Scope | None = None) -> Script:
    """The form of a plan, or of a revision of a scope's. `endings` are what may stand in the steps' place."""
    # Given a full date, a small model would still ask for "the year at offset 2031".
    dated = _FULL_DATE.search(turn.journal.turn["task"])
    tools = {name: tool for name, tool in agent.tools.items() if not (dated and tool.base is time_window)}
    sources = agent.sources(turn, tools, scope)
    guessed: set[tuple[str, str]] = set()

    def read(text: str) -> dict[str, Any]:
        said = read_script(text, agent.tools, [record.step.id for record in scope.ended] if scope else ())
        made_up = dict(guesses(said.get("steps", []), sources))
        unlike = [*unlike_note(said, sources)] if "steps" in said and not scope else []
        if guessed and unlike and not made_up:
            # With its guess ruled out, it found no way to do what is asked.
            missing = ", ".join(f"the {name} for {tool}" for tool, name in sorted(guessed))
            return {"question": f"I need a value that you have not given: {missing}. What is it?"}
        guessed.update(made_up)
        if faults := [*made_up.values(), *unlike]:
            raise Faults(*faults)
        return said

    return Script(lambda: Syntax(sources, turn.journal.turn["inputs"], scope is not None, guessed).lark(endings), read)
