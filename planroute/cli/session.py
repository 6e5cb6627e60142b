"""One turn of a thread, taken from question to question."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from langgraph.types import Command

from planroute.cli.live import watch
from planroute.cli.prompts import asked
from planroute.cli.questions import Question
from planroute.cli.result import Result, last_turn, thread_config
from planroute.cli.terminal import Terminal
from planroute.graphs.compiled import PlanAgent


@dataclass
class Session:
    terminal: Terminal
    graph: PlanAgent
    thread: str
    yes: bool = False
    labels: Collection[str] | None = None
    """Of the live rows to show, if not all."""

    def advance(self, given: Any, paused: Result | None = None) -> Result:
        watch(
            self.terminal,
            self.graph,
            given,
            thread_config(self.thread),
            paused["ledger"] if paused else (),
            self.labels,
        )
        result = last_turn(self.graph, self.thread)
        assert result
        return result

    def answer(self, paused: Result, question: Question, answer: Any) -> Result:
        # By id, so that the answer serves this question and no later one.
        return self.advance(Command(resume={question.id: answer}), paused)

    def ask_all(self, result: Result) -> Result:
        """Put each question to the person, until the turn ends or nobody answers."""
        terminal = self.terminal
        while question := Question.of(result):
            terminal.known["question"] = result["question"]
            if self.yes and question.is_routine:
                answer = question.to_all("approve")
            else:
                terminal.tell("\n".join(["", *question.lines()]), "yellow")
                if not terminal.attended:
                    break
                try:
                    answer = asked(terminal, question)
                except EOFError:
                    break
            terminal.known["question"] = None
            result = self.answer(result, question, answer)
        return result
