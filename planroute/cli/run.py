"""`planroute run`, `apply` and `resume`: take a stored turn as far as it can go."""

import secrets
from dataclasses import replace
from itertools import islice
from typing import Any

from planroute.cli.exits import Exit
from planroute.cli.model import warm_up
from planroute.cli.questions import Question, Reply
from planroute.cli.recipe import Recipe
from planroute.cli.result import Result, exit_status, print_ending
from planroute.cli.session import Session
from planroute.cli.store import Store, opened_store
from planroute.cli.terminal import Terminal
from planroute.graphs.compiled import PlanAgent
from planroute.state.errors import SetupError
from planroute.state.inputs import RESUMABLE, checked_input


def run(terminal: Terminal, db: str | None, thread: str | None, recipe: Recipe, given: dict[str, Any]) -> Exit:
    if given["plan"] is None and not given["messages"]:
        raise SetupError("Give a task, or --plan FILE.")
    given, thread = checked_input({**given, "timezone": recipe.timezone}), thread_id(thread)
    with opened_store(db, create=True) as store, store.running(thread):
        if earlier := store.recipe(thread):
            recipe = recipe.over(earlier)
        given["timezone"] = recipe.timezone
        with recipe.agent(store.saver) as (graph, model):
            warm_up(model, given)
            store.remember(thread, recipe)
            session = open_session(terminal, store, graph, thread)
            return finish(terminal, store, session.ask_all(session.advance(given)))


def apply(terminal: Terminal, db: str | None, thread: str, changes: Recipe, *, agrees: bool) -> Exit:
    with opened_store(db) as store, store.running(thread):
        if not store.result(thread)["proposed"]:
            raise SetupError(f"Run {thread} has no proposed changes that wait.")
        # The person has seen these changes. Any other is proposed in its turn.
        recipe = replace(changes, yes=True, confirm=["writes"]).over(store.needed_recipe(thread))
        with recipe.agent(store.saver) as (graph, _):
            session = open_session(terminal, store, graph, thread)
            return finish(terminal, store, session.ask_all(session.advance({"confirm": agrees})))


def thread_id(given: str | None) -> str:
    if given is not None and not (given.isprintable() and given[:1].isalnum()):
        raise SetupError(f"A thread's id starts with a letter or a digit, and is printable. {given!r} is not one.")
    return given or secrets.token_hex(5)


def resume(terminal: Terminal, db: str | None, thread: str | None, changes: Recipe, reply: Reply, *, yes: bool) -> Exit:
    with opened_store(db) as store:
        thread = thread or _unfinished(store, only=yes or bool(reply.fields))
        with store.running(thread):
            result = store.result(thread)
            if result["status"] not in ("running", *RESUMABLE):
                raise SetupError(f"Run {thread} has ended as {result['status']}, so there is nothing to resume.")
            recipe = store.needed_recipe(thread)
            question = Question.of(result)
            answers = reply.to(question)
            with replace(changes, yes=recipe.yes).over(recipe).agent(store.saver) as (graph, _):
                session = open_session(terminal, store, graph, thread, yes=yes)
                if question is None:
                    result = session.advance(None, result if result["status"] == "running" else None)
                elif answers:
                    result = session.answer(result, question, answers[0])
                return finish(terminal, store, session.ask_all(result))


def _unfinished(store: Store, *, only: bool) -> str:
    """The latest unfinished run. An answer must not reach the wrong run, and so needs the `only` one."""
    results = filter(None, map(store.find, store.threads()))
    threads: list[str] = list(islice((r["thread"] for r in results if r["status"] == "running"), 2 if only else 1))
    if not threads:
        raise SetupError("No run is unfinished.")
    if len(threads) > 1:
        raise SetupError(
            f"Several runs are unfinished, so name the one to answer. `{store.command('runs')}` lists them."
        )
    return threads[0]


def open_session(terminal: Terminal, store: Store, graph: PlanAgent, thread: str, *, yes: bool = False) -> Session:
    terminal.known.update(status="running", thread=thread)
    terminal.advice = f"Continue with:\n  {store.command('resume', thread)}"
    return Session(terminal, graph, thread, yes)


def finish(terminal: Terminal, store: Store, result: Result) -> Exit:
    """Print how the turn stands, and how to go on."""
    print_ending(terminal, result)
    if question := Question.of(result):
        terminal.tell(question.advice(store.command("resume", result["thread"])))
    elif result["proposed"]:
        terminal.tell(f"Make just these changes with:\n  {store.command('apply', result['thread'])}")
    elif result["status"] == "needs_input":
        terminal.tell(f"Reply with:\n  {store.command('run', '--thread', result['thread'], 'REPLY')}")
    terminal.emit(result)
    terminal.advice = None
    return exit_status(result)
