"""The stored runs. A run is a thread's checkpoints, and the recipe of its agent."""

import json
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property

from planroute.cli.databases import Database, opened_database
from planroute.cli.recipe import Recipe
from planroute.cli.result import Result, last_turn
from planroute.graphs.compiled import PlanAgent
from planroute.graphs.create import create_plan_agent
from planroute.state.errors import SetupError

_TABLE = """
CREATE TABLE IF NOT EXISTS planroute_runs (
    thread TEXT PRIMARY KEY, recipe TEXT NOT NULL, started DOUBLE PRECISION NOT NULL
)
"""


class Store:
    def __init__(self, database: Database, *, is_default: bool) -> None:
        self.saver = database.saver
        self._database = database
        self._option = [] if is_default else ["--db", database.address]

    def command(self, *words: str) -> str:
        """A command on this store, as a person would type it."""
        return shlex.join(["planroute", *words, *self._option])

    def threads(self) -> dict[str, float]:
        """When each thread's last turn started, the latest first."""
        rows = self._database.query("SELECT thread, started FROM planroute_runs ORDER BY started DESC", ())
        return {row["thread"]: row["started"] for row in rows}

    def recipe(self, thread: str) -> Recipe | None:
        rows = self._database.query("SELECT recipe FROM planroute_runs WHERE thread = ?", [thread])
        return Recipe(**json.loads(rows[0]["recipe"])) if rows else None

    def needed_recipe(self, thread: str) -> Recipe:
        if (found := self.recipe(thread)) is None:
            raise SetupError(f"Thread {thread} was not started by `planroute run`, so its tools are unknown.")
        return found

    def remember(self, thread: str, recipe: Recipe) -> None:
        self._database.query(
            "INSERT INTO planroute_runs VALUES (?, ?, ?) "
            "ON CONFLICT (thread) DO UPDATE SET recipe = excluded.recipe, started = excluded.started",
            [thread, json.dumps(asdict(recipe.storable())), time.time()],
        )

    @contextmanager
    def running(self, thread: str) -> Iterator[None]:
        """Hold a thread for a whole command. The agent's own lock covers neither the recipe nor a prompt."""
        with self._database.try_lock(f"thread {thread}") as held:
            if not held:
                raise SetupError(f"Another process is running {thread}. Wait for it to end, or stop it.")
            yield

    def find(self, thread: str) -> Result | None:
        """The last turn of a thread, ended or not."""
        return last_turn(self._reader, thread)

    def result(self, thread: str) -> Result:
        if (found := self.find(thread)) is None:
            raise SetupError(f"There is no run {thread!r}. `{self.command('runs')}` lists them.")
        return found

    @cached_property
    def _reader(self) -> PlanAgent:
        # Any agent reads any thread. This one runs none of the user's code, and never loads its model.
        return create_plan_agent(checkpointer=self.saver)


@contextmanager
def opened_store(address: str | None, *, create: bool = False) -> Iterator[Store]:
    with opened_database(address, create=create) as database:
        with database.locked("setup"):
            database.saver.setup()
            database.query(_TABLE, ())
        yield Store(database, is_default=address is None)
