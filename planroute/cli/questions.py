"""A paused run's question: how it is shown, and how flags answer it."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from planroute.cli.documents import from_json, read_plan
from planroute.cli.listing import numbered_source
from planroute.cli.result import Result
from planroute.state.errors import SetupError
from planroute.state.journal import Journal
from planroute.state.values import as_text, parsed

_APPROVAL = ("approve", "edit", "reject")
_DECISIONS = {"plan": _APPROVAL, "call": _APPROVAL, "in_doubt": ("done", "retry", "fail"), "tool": ()}
_EDIT = {"plan": "--plan FILE", "call": "--args JSON"}


@dataclass(frozen=True)
class Question:
    id: str
    about: str
    ask: Any

    @classmethod
    def of(cls, result: Result) -> "Question | None":
        if not (pending := result["question"]):
            return None
        # From the ledger: a tool's own interrupt may look just like an approval.
        asked = next(iter(Journal(result["ledger"]).questions.values()))
        return cls(pending["id"], asked["about"], pending["ask"])

    @property
    def decisions(self) -> tuple[str, ...]:
        return _DECISIONS[self.about]

    @property
    def is_routine(self) -> bool:
        """Whether --yes may answer it. It stands for no warning that the person has yet to read."""
        return "approve" in self.decisions and not self.ask.keys() & {"error", "reason"}

    def lines(self) -> list[str]:
        """Nothing is cut short: a person approves what they have seen."""
        ask = self.ask
        if self.about == "tool":
            return [f"A tool asks: {as_text(ask)}"]
        refused = [f"That answer cannot be used: {ask['error']}"] if "error" in ask else []
        why = [f"Check it with care: {ask['reason']}."] if "reason" in ask else []
        if self.about == "plan":
            parts = (f"  {line}" for line in _plan_lines(ask["plan"]))
            return [*refused, "This plan needs your approval:", *parts, *why]
        if self.about == "call":
            head = f"Step {ask['step']} needs your approval to call {ask['tool']}"
        else:
            head = f"Step {ask['step']} is in doubt ({ask['cause']}). Find out whether {ask['tool']} took effect"
        args = [f"  {name} = {json.dumps(value, ensure_ascii=False)}" for name, value in ask["args"].items()]
        return [*refused, head + (":" if args else "."), *args, *why]

    def advice(self, resume: str) -> str:
        """The command that answers this question, and no later one."""
        command = f"  {resume} --question {shlex.quote(self.id)}"
        if self.about == "tool":
            return f"Answer with:\n{command} --answer VALUE"
        if self.about == "in_doubt":
            others = "--decision retry, or --decision fail. With done, --result JSON gives what the tool returned"
        else:
            others = f"--decision reject, or --decision edit {_EDIT[self.about]}"
        not_yes = " --yes does not answer this question." if "reason" in self.ask else ""
        return f"Answer with:\n{command} --decision {self.decisions[0]}\nOr with {others}.{not_yes}"


def _plan_lines(plan: dict[str, Any]) -> list[str]:
    steps = numbered_source(plan) if "program" in plan else map(as_text, plan["steps"])
    answer = [as_text({"answer": plan["answer"]})] if plan.get("answer") else []
    allowed = [f"Later plans may change things with: {', '.join(plan['may_change'])}"] if plan.get("may_change") else []
    return [*steps, *answer, *allowed]


@dataclass(frozen=True)
class Reply:
    """What the flags of `resume` say."""

    question: str | None
    fields: dict[str, Any]

    @classmethod
    def of(cls, question: str | None, plan: Path | None, **flags: str | None) -> "Reply":
        fields: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
        if "args" in fields:
            try:
                fields["args"] = from_json(fields["args"])
            except ValueError as error:
                raise SetupError(f"Cannot read --args: {error}.") from None
        fields.update({name: parsed(fields[name]) for name in ("result", "answer") if name in fields})
        return cls(question, {**fields, "plan": read_plan(plan)} if plan else fields)

    def to(self, question: Question | None) -> list[Any]:
        """The answer, if the flags give one. Any answer is a value, null too, and so it comes in a list."""
        if question is None:
            if self.fields or self.question:
                raise SetupError("This run has no open question. Resume it without an answer.")
            return []
        if self.question not in (None, question.id):
            raise SetupError(f"Question {self.question} is not open. Resume without an answer to see the one that is.")
        if not self.fields:
            return []
        if question.about == "tool":
            if self.fields.keys() != {"answer"}:
                raise SetupError("The open question is a tool's own, and takes just --answer VALUE.")
            return [self.fields["answer"]]
        if self.fields.get("decision") not in question.decisions:
            raise SetupError(f"The open question takes --decision {' | '.join(question.decisions)}.")
        return [self.fields]
