"""One random history of a thread: tasks, faults, and what a user might do next. The books are checked at each move."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy

from planroute import SetupError, create_plan_agent
from tests.runtime.writes.bank import SMALL_TALK, Bank, Killed, MortalSaver, Task, planner
from tests.world import MODES, THREAD

# Each with the most chances that it lets pass.
FAULTS = {
    "refusal": 2,
    "lost request": 2,
    "lost answer": 2,
    "kill before paying": 2,
    "kill after paying": 2,
    "kill at a checkpoint": 40,
    "failed step": 0,
    "failed parent": 0,
}
SHAPES = ["file", "file", "statements", "loop", "comprehension", "function"]
PAYMENTS = [("ann", 5), ("ann", 7), ("raj", 5)]
MOST_MOVES = 40


class ParentState(MessagesState):
    mode: str | None
    plan: object
    inputs: dict | None
    status: str


class ParentFailed(Exception):
    pass


class History:
    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.bank, self.moves, self.counts = Bank(goes_by_keys=dice.random() < 0.15), [], Counter()
        self.saver = MortalSaver(self.bank)
        self.mode = MODES[seed % len(MODES)]
        self.nesting = dice.choice([None, None, None, "node", "called"])
        self.is_async = dice.random() < 0.5
        plannable = ["supplied"] * (self.mode in ("predefined", "sequential"))
        self.source = dice.choice(["declared", "forced", *plannable])
        self.approve = dice.choice([None, None, "writes"])
        self.careful = dice.random() < 0.3
        model = planner(self.bank, self.mode, careful=self.careful, knows_repeats=dice.random() < 0.5)
        saver = None if self.nesting else self.saver
        agent = create_plan_agent(model, self.bank.tools, checkpointer=saver, approve=self.approve)
        self.graph = self._parent(agent) if self.nesting else agent
        self.tasks, self.answered, self.places = [], [], []
        self.question, self.state = None, "new"

    def __str__(self):
        names = ("mode", "nesting", "is_async", "source", "approve", "careful")
        return "\n".join(
            [str({name: getattr(self, name) for name in names}), f"{self.bank.goes_by_keys=}", *self.moves]
        )

    def _parent(self, agent):
        def delivered(out):
            if self.bank.strikes("failed parent"):
                raise ParentFailed
            return {"messages": out["messages"], "status": out["status"]}

        def call(state):
            return delivered(agent.invoke(state))

        async def acall(state):
            return delivered(await agent.ainvoke(state))

        node = agent if self.nesting == "node" else acall if self.is_async else call
        tries = self.dice.choice([1, 2])
        retry = RetryPolicy(initial_interval=0, jitter=False, max_attempts=tries, retry_on=ParentFailed)
        graph = StateGraph(ParentState).add_node("before", lambda state: {}).add_node("agent", node, retry_policy=retry)
        return graph.add_edge(START, "before").add_edge("before", "agent").compile(self.saver)

    def run(self):
        for number in range(self.dice.randint(1, 2)):
            self._carry_out(self._next_task(number))
        self.counts.update(self.bank.struck)
        return self.counts + Counter(histories=1, tasks=len(self.tasks), payments=len(self.bank.receipts))

    def _next_task(self, number):
        dice = self.dice
        if self.state == "completed" and dice.random() < 0.5:
            last = self.tasks[-1]
            return Task(last.text, last.payments, last.shape, last.fresh_references)
        payments = dice.choices(PAYMENTS, k=dice.randint(1, 3))
        return Task(f"Pay the bills of month {number}.", payments, dice.choice(SHAPES), dice.random() < 0.2)

    def _carry_out(self, task):
        self.is_calm = self.state in ("new", "completed") and not self.counts["left unfinished"]
        self.tasks.append(task)
        self.bank.task, self.places, self.troubles = task, [], self.dice.randint(1, 4)
        self.moves.append(str(task))
        self.send()
        for _ in range(MOST_MOVES):
            if self.troubles and self.dice.random() < (0.7 if self.state == "completed" else 0.35):
                self.troubles, self.is_calm = self.troubles - 1, False
                trouble = self.dice.choice(self._troubles())
                self.counts[trouble.__name__.replace("_", " ")] += 1
                if trouble() == "left":
                    return
            elif self.state == "completed":
                return
            elif self.state == "paused":
                self.answer()
            elif self.state == "killed" or (self.state == "failed" and not self.nesting):
                self._invoke("resume", None)
            else:
                self.send()
        raise AssertionError("the task never completes")

    def _troubles(self):
        anytime = [self.time_travel] * bool(self.places)
        late = [self.late_answer] * bool(self.answered)
        if self.state == "completed":
            return anytime + late or [self.left_unfinished]
        paused = [self.state_update, self.double_answer, *late] * (self.state == "paused")
        return [self.sent_again, self.sent_again, self.small_talk, self.left_unfinished, *anytime, *paused]

    def send(self):
        task, given = self.bank.task, {"mode": None if self.source == "declared" else self.mode}
        if self.source == "supplied":
            given |= {"plan": task.plan(task.payments), "inputs": {"for": task.text}}
        else:
            given |= {"plan": None, "messages": task.text}
        self._invoke("send", given)

    def sent_again(self):
        self.send()

    def left_unfinished(self):
        return "left"

    def small_talk(self):
        places, given = list(self.places), {"messages": SMALL_TALK, "plan": "reply('Hello.')", "mode": None}
        self._invoke("small talk", given, is_task=False)
        while self.state == "paused":
            self._invoke("answer", Command(resume=self._decision()), is_task=False)
        self.places, self.state = places, "set aside"

    def time_travel(self):
        place = self.dice.choice(self.places)
        state = self.graph.get_state(place)
        if state.next:
            self._invoke(f"travel to step {state.metadata['step']} {state.next}", None, place)

    def state_update(self):
        self.bank.expect(None)
        self.graph.update_state(THREAD, {"messages": [("system", "Seen by Bob.")]})
        self._invoke("update and resume", None)

    def answer(self):
        question, decision = self.question, self._decision()
        self.answered.append((question.id, decision))
        self._invoke(f"answer {decision}", Command(resume=self.dice.choice([decision, {question.id: decision}])))

    def double_answer(self):
        self.answer()
        if self.state != "killed":
            self._answer_again(*self.answered[-1])

    def late_answer(self):
        question, decision = self.dice.choice(self.answered)
        other = {"approve": "reject", "done": "retry"}.get(decision.get("decision", "approve"), "done")
        self._answer_again(question, {"decision": other})

    def _answer_again(self, question, decision):
        """It may be refused or do nothing, but must not pay."""
        if self.question and self.question.id == question:
            return
        before = len(self.bank.receipts)
        self.moves.append(f"answer again {decision}")
        self.bank.expect(None)
        with suppress(SetupError):
            self._call(Command(resume={question: decision}), THREAD)
        assert len(self.bank.receipts) == before, "an answer has served a second time"

    def _decision(self):
        """As a person would who looks at the bank's books."""
        ask, bank = self.question.value, self.bank
        assert "error" not in ask, ask
        if ask["kind"] == "approval":
            whole_batch = {"decisions": [{"type": "approve"} for _ in ask["action_requests"]]}
            return self.dice.choice([{"decision": "approve"}, whole_batch])
        key = ask["idempotency_key"]
        self.counts["asked about a repeat" if "earlier" in ask else "asked about a doubt"] += 1
        assert not self.is_calm, "a question, though nothing has gone wrong"
        if "earlier" in ask:
            is_owed = (ask["args"]["to"], ask["args"]["amount"]) in bank.task.left
            return {"decision": "retry" if is_owed and not bank.has_paid(key) else "done"}
        if key in bank.receipts:
            return {"decision": "done", "result": {"receipt": bank.receipts[key]}}
        return {"decision": "retry"}

    def _call(self, given, config):
        if self.is_async:
            return asyncio.run(self.graph.ainvoke(given, config))
        return self.graph.invoke(given, config)

    def _invoke(self, move, given, config=THREAD, *, is_task=True):
        bank, dice, fault = self.bank, self.dice, None
        if is_task and self.troubles and dice.random() < 0.6:
            fault = dice.choice([*FAULTS, "kill at a checkpoint"])
        bank.expect(fault, dice.randint(0, FAULTS[fault]) if fault else 0)
        self.moves.append(f"{move}, expecting {fault} after {bank.delay}")
        self.saver.before_run[0] = before = len(self.saver.stored)
        try:
            out = self._call(given, config)
            (self.question,) = out.get("__interrupt__") or [None]
            self.state = "paused" if self.question else out["status"]
        except (Killed, ParentFailed):
            self.question, self.state = None, "killed"
        if fault and not bank.fault:
            self.troubles, self.is_calm = self.troubles - 1, False
        bank.expect(None)
        self.places += self.saver.stored[before:]
        self.moves.append(f"    {self.state} {self.question.value if self.question else ''} {dict(bank.task.made)}")
        self._check_books(is_task and self.state == "completed")

    def _check_books(self, is_completed):
        for task in self.tasks:
            assert not task.made - Counter(task.payments), "a payment too many"
        assert not self.bank.struck["key used twice"], "two payments have one key"
        assert not (is_completed and self.bank.task.left), "completed, with a payment left out"
