"""`planroute chat`: a conversation on a stored thread."""

from dataclasses import replace
from typing import Any

from planroute.cli.exits import Exit
from planroute.cli.model import warm_up
from planroute.cli.questions import Question
from planroute.cli.recipe import Recipe
from planroute.cli.result import Result
from planroute.cli.run import finish, open_session, thread_id
from planroute.cli.store import opened_store
from planroute.cli.terminal import Terminal
from planroute.state.errors import SetupError
from planroute.state.inputs import checked_input

_CALL_ROWS = ("read", "write", "error", "in doubt")
_ANSWERS = {"y": True, "yes": True, "n": False, "no": False}


def chat(terminal: Terminal, db: str | None, thread: str | None, recipe: Recipe, *, verbose: bool) -> Exit:
    thread = thread_id(thread)
    with opened_store(db, create=True) as store, store.running(thread):
        if earlier := store.recipe(thread):
            recipe = recipe.over(earlier)
        # The person in the chat agrees to changes, so they are not asked again as an operator.
        recipe = replace(recipe, yes=True, confirm=[] if recipe.yes else ["writes"])
        with recipe.agent(store.saver) as (graph, model):
            warm_up(model, {})
            store.remember(thread, recipe)
            session = replace(open_session(terminal, store, graph, thread), labels=None if verbose else _CALL_ROWS)
            terminal.advice = f"Continue with:\n  {store.command('chat', '--thread', thread)}"
            terminal.tell(f"Thread {thread}. End with Ctrl-D.", "dim")
            result = store.find(thread)
            if result and result["status"] == "running" and not result["question"]:
                result = session.advance(None, result)
            while True:
                if result and Question.of(result := session.ask_all(result)):
                    return finish(terminal, store, result)
                if result:
                    terminal.say(f"\n{result['answer']}\n", "bold")
                if (given := _next_input(terminal, result)) is None:
                    terminal.tell(f"\n{terminal.advice}")
                    return Exit.OK
                result = session.advance({**given, "timezone": recipe.timezone})


def _next_input(terminal: Terminal, last: Result | None) -> dict[str, Any] | None:
    """None when the person leaves."""
    while True:
        terminal.tell("> ", "bold", end="")
        try:
            if not (typed := input().strip()):
                continue
            # A bare yes or no needs no model.
            answer = _ANSWERS.get(typed.lower().rstrip(".!")) if last and last["proposed"] else None
            return dict(checked_input({"messages": typed, "confirm": answer}))
        except EOFError:
            return None
        except SetupError as error:
            terminal.tell(str(error), "red")
