"""The baselines' tool loop: a worker that has the whole task, and whose word on the ending is taken."""

from typing import Any

from langchain_core.messages import BaseMessage

from planroute.executor.gate import Outcome
from planroute.executor.goal import GoalLoop
from planroute.state.plan import stored_plan
from planroute.state.values import as_text


class FlatLoop(GoalLoop):
    def _prompt(self) -> list[BaseMessage]:
        journal = self.turn.journal
        assert journal.dispatch
        return self.agent.prompter.prompt(
            self.turn,
            "react",
            mode=next(iter(journal.dispatch["ranking"]), None),
            steps=stored_plan(journal.outline).steps if journal.outline else [],
            today=self._today,
        )

    def _end(self, said: dict[str, Any]) -> Outcome | str:
        if said.get("outcome") in ("failed", "needs_input"):
            return super()._end(said)
        return Outcome(as_text(said.get("result", "")))
