"""A paused run's question: how it is shown, and how flags answer it."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from planroute.cli.documents import from_json, read_plan
from planroute.cli.listing import numbered_source
from planroute.cli.result import Result
from planroute.cli.tables import call_tables
from planroute.state.errors import SetupError
from planroute.state.journal import Journal
from planroute.state.proposals import Call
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
    def batch(self) -> list[Call]:
        """The calls, if an approval is for several."""
        actions = self.ask.get("action_requests", ()) if self.about == "call" else ()
        return [Call(tool=each["name"], args=each["args"]) for each in actions] if len(actions) > 1 else []

    def to_all(self, decision: str, reason: str | None = None) -> dict[str, Any]:
        if not self.batch:
            return {"decision": decision, **({"reason": reason} if reason else {})}
        each = {"type": decision, **({"message": reason} if reason and decision == "reject" else {})}
        return {"decisions": [each] * len(self.batch)}

    @property
    def is_routine(self) -> bool:
        """Whether --yes may answer it. It stands for no warning that the person has yet to read."""
        return "approve" in self.decisions and not self.ask.keys() & {"error", "reason"}

    @property
    def is_repeat(self) -> bool:
        """Whether it is about a write that looks like an earlier one."""
        return self.about == "in_doubt" and "earlier" in self.ask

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
        if batch := self.batch:
            return [*refused, f"These {len(batch):,} calls need your approval:", *call_tables(batch), *why]
        if self.about == "call":
            head = f"Step {ask['step']} needs your approval to call {ask['tool']}"
        elif self.is_repeat:
            head = f"Step {ask['step']} may repeat a write: {ask['cause']}. Decide whether to call {ask['tool']} again"
            why = ["done skips it and uses the earlier result, retry makes it again, and fail ends the turn."]
        else:
            head = f"Step {ask['step']} is in doubt ({ask['cause']}). Find out whether {ask['tool']} took effect"
        args = [f"  {name} = {json.dumps(value, ensure_ascii=False)}" for name, value in ask["args"].items()]
        return [*refused, head + (":" if args else "."), *args, *why]

    def advice(self, resume: str) -> str:
        """The command that answers this question, and no later one."""
        command = f"  {resume} --question {shlex.quote(self.id)}"
        if self.about == "tool":
            return f"Answer with:\n{command} --answer VALUE"
        if self.is_repeat:
            others = "--decision retry to make it again, or --decision fail"
        elif self.about == "in_doubt":
            others = "--decision retry, or --decision fail. With done, --result JSON gives what the tool returned"
        else:
            others = f"--decision reject, or --decision edit {_EDIT[self.about]}"
        not_yes = " --yes does not answer this question." if "reason" in self.ask else ""
        if self.batch:
            return (
                f"Answer with:\n{command} --decision approve --all\n"
                f"Without --all, the answer is for the first call alone. It can also be {others}.{not_yes}"
            )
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
    to_all: bool = False

    @classmethod
    def of(cls, question: str | None, plan: Path | None, *, to_all: bool = False, **flags: str | None) -> "Reply":
        fields: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
        if "args" in fields:
            try:
                fields["args"] = from_json(fields["args"])
            except ValueError as error:
                raise SetupError(f"Cannot read --args: {error}.") from None
        fields.update({name: parsed(fields[name]) for name in ("result", "answer") if name in fields})
        if to_all and (
            plan or fields.keys() - {"decision", "reason"} or fields.get("decision") not in ("approve", "reject")
        ):
            raise SetupError("--all goes with --decision approve or --decision reject.")
        return cls(question, {**fields, "plan": read_plan(plan)} if plan else fields, to_all)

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
        return [question.to_all(**self.fields) if self.to_all else self.fields]
