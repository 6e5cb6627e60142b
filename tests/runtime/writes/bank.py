"""A fake bank with faults, a checkpointer that can die, and a model that plans the payments of the current task."""

import itertools
from collections import Counter
from dataclasses import dataclass, field

from langgraph.checkpoint.memory import InMemorySaver

from planroute import IdempotencyKey, ScriptedModel, idempotent, read_only, tool_call
from tests.world import MODES, step

SMALL_TALK = "Hello?"


class Killed(BaseException):
    pass


@dataclass(eq=False)
class Task:
    text: str
    payments: list[tuple[str, int]]
    shape: str
    """How its plan is written: "file", "statements", "loop", "comprehension" or "function"."""
    fresh_references: bool
    made: Counter = field(default_factory=Counter)
    failed: set = field(default_factory=set)

    @property
    def left(self):
        return Counter(self.payments) - self.made

    def plan(self, payments):
        return self._file(payments) if self.shape == "file" else self.program(payments)

    def _file(self, payments):
        steps = []
        for n, (to, amount) in enumerate(payments):
            steps += [step(f"r{n}", "new_reference")] * self.fresh_references
            steps.append(step(f"p{n}", "pay", to=to, amount=amount, ref=f"${{r{n}}}" if self.fresh_references else ""))
        return {"steps": [*steps, step("c", "check_books")], "answer": "Paid."}

    def program(self, payments):
        ref = "new_reference()" if self.fresh_references else "''"
        body = {
            "statements": "\n".join(f"pay({to!r}, {amount}, {ref})" for to, amount in payments),
            "loop": f"for to, amount in {payments}:\n    pay(to, amount, {ref})",
            "comprehension": f"receipts = [pay(to, amount, {ref}) for to, amount in {payments}]",
            "function": f"def send(due):\n    return pay(due[0], due[1], {ref})\nfor due in {payments}:\n    send(due)",
        }
        return f"{body[self.shape]}\ncheck_books()\nreply('Paid.')"


class Bank:
    """It makes every payment that reaches it, unless it goes by keys. `fault` strikes once, after `delay` chances."""

    def __init__(self, *, goes_by_keys):
        self.goes_by_keys, self.task = goes_by_keys, None
        self.owners = {}
        """The task for which each key was first stored."""
        self.receipts = {}
        """By key."""
        self.paid = {}
        """Likewise."""
        self.struck = Counter()
        self._references = itertools.count(1)
        self.expect(None)

    def expect(self, fault, delay=0):
        self.fault, self.delay, self.is_dead = fault, delay, False

    def strikes(self, fault):
        if self.is_dead:
            raise Killed
        if fault != self.fault:
            return False
        self.delay -= 1
        if self.delay >= 0:
            return False
        self.struck[fault] += 1
        self.fault, self.is_dead = None, fault.startswith("kill")
        if self.is_dead:
            raise Killed
        return True

    def has_paid(self, key):
        """Whether the current task has its money under this key, and waits for no equal payment that failed."""
        is_own = key in self.receipts and self.owners[key] is self.task
        return is_own and not (self.paid[key] in self.task.failed and self.paid[key] in self.task.left)

    def _lose(self, key, *payment):
        # An idempotent call fails, where a write is in doubt.
        if self.goes_by_keys:
            self.owners[key].failed.add(payment)
        raise ConnectionResetError

    @property
    def tools(self):
        def pay(to: str, amount: int, ref: str, key: IdempotencyKey) -> dict:
            """Pay someone."""
            self.strikes("kill before paying")
            if self.strikes("refusal"):
                self.owners[key].failed.add((to, amount))
                raise ValueError("the bank is closed")
            if self.strikes("lost request"):
                self._lose(key, to, amount)
            if self.goes_by_keys and key in self.receipts:
                return {"receipt": self.receipts[key]}
            self.owners[key].made[to, amount] += 1
            self.paid[key] = (to, amount)
            self.struck["key used twice"] += key in self.receipts
            self.receipts[key] = f"R{len(self.receipts)}"
            self.strikes("kill after paying")
            if self.strikes("lost answer"):
                self._lose(key, to, amount)
            return {"receipt": self.receipts[key]}

        @read_only
        def new_reference() -> str:
            """A fresh reference."""
            return f"ref{next(self._references)}"

        @read_only
        def check_books() -> int:
            """Count the payments."""
            if self.strikes("failed step"):
                raise ValueError("the books are locked")
            return len(self.receipts)

        return [idempotent(pay) if self.goes_by_keys else pay, new_reference, check_books]


class MortalSaver(InMemorySaver):
    """A run can be killed at anything that it stores, once its first checkpoint shows that it has begun."""

    def __init__(self, bank):
        super().__init__()
        self.bank, self.stored = bank, []
        """The outermost graph's checkpoints."""
        self.before_run = [0]

    def _may_die(self):
        if self.bank.is_dead or len(self.stored) > self.before_run[0]:
            self.bank.strikes("kill at a checkpoint")

    def put(self, config, *args):
        self._may_die()
        address = super().put(config, *args)
        if not config["configurable"]["checkpoint_ns"]:
            self.stored.append(address)
        return address

    def put_writes(self, config, writes, *args, **more):
        self._may_die()
        for channel, value in writes:
            for row in value["rows"] if channel == "rows" else ():
                if "call" in row and "id" in row:
                    self.bank.owners.setdefault(row["id"], self.bank.task)
        super().put_writes(config, writes, *args, **more)


def planner(bank, mode, *, careful, knows_repeats):
    """A careless one plans the whole task anew after any failure. A careful one leaves out what has been paid."""

    def payments():
        task = bank.task
        is_plain = len(set(task.payments)) == len(task.payments)
        return [each for each in task.payments if each in task.left] if careful and is_plain else task.payments

    def plan(request):
        return bank.task.plan(payments())

    def declare(request):
        ranking = [mode, *(other for other in MODES if other != mode)]
        if mode in ("hierarchical", "search"):
            return {"ranking": ranking, "may_change": ["pay"]}
        return {"ranking": ranking, "plan": plan(request)}

    def replan(request):
        asked = request.messages[-1].text
        return plan(request) if "failed" in asked else "Paid."

    def orchestrate(request):
        due = payments()
        ids = [f"p{n}_{to}_{amount}" for n, (to, amount) in enumerate(due)] if bank.task.shape == "file" else []
        tools = ["pay", "new_reference", "check_books"]
        return {"subgoals": [{"id": name, "goal": f"Do {name}", "tools": tools} for name in ids or ["all"]]}

    def work(request):
        last = request.messages[-1]
        if last.type == "tool":
            return tool_call("end_step", outcome="failed" if last.status == "error" else "done", result=last.text)
        if request.step == "all":
            return bank.task.program(payments()) if bank.task.shape != "file" else tool_call("check_books")
        _, to, amount = request.step.split("_")
        return tool_call("pay", to=to, amount=int(amount), ref="")

    def repeat(request):
        earlier = request.messages[-1].text.rpartition("This was done before")[2]
        keys = [key for key, receipt in bank.receipts.items() if f'"{receipt}"' in earlier]
        return "unsure" if not (knows_repeats and keys) else "skip" if bank.has_paid(keys[0]) else "again"

    return ScriptedModel(
        declare=declare,
        plan=plan,
        replan=replan,
        orchestrate=orchestrate,
        work=work,
        repeat=repeat,
        synthesize="Paid.",
        reply="Paid.",
        propose={"approaches": ["first", "second"]},
        rubric={"criteria": [{"question": "Is it paid?", "critical": True}]},
        judge={"reason": "fine", "met": [True]},
    )
