"""Which locks guard a checkpointer's threads. Checkpointers take none themselves."""

import asyncio
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from planroute.internals import postgres_cursor
from planroute.runtime.locks import AdvisoryLocks, FileLocks, Locks
from planroute.state.errors import SetupError

# The last column says where the checkpoints are: in which file, or in which schema.
_WHERE = {
    "sqlite": "PRAGMA database_list",
    "postgres": """
        SELECT coalesce(min(nspname), current_schema())::text AS schema
        FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE pg_class.oid = to_regclass('checkpoints')
    """,
}

_mutex = threading.RLock()
_by_place: WeakValueDictionary[tuple[Any, ...], Locks] = WeakValueDictionary()
# By the checkpointer's own mutex, which LangGraph's copies of it share.
_by_saver: WeakKeyDictionary[Any, Locks] = WeakKeyDictionary()


def refuse_own_loop(saver: Any) -> None:
    """A sync run would block the loop on which an async checkpointer works."""
    with suppress(RuntimeError):
        if asyncio.get_running_loop() is getattr(saver, "loop", None):
            raise SetupError(f"With {type(saver).__name__}, await ainvoke() or use astream(): invoke() would hang.")


def locks_of(saver: Any) -> Locks:
    if locks := _known(saver):
        return locks
    if _is_async(saver):
        return asyncio.run_coroutine_threadsafe(alocks_of(saver), saver.loop).result()
    if _kind(saver) == "sqlite":
        with saver.cursor(transaction=False) as cursor:
            return _in_sqlite(saver, cursor.execute(_WHERE["sqlite"]).fetchall())
    with postgres_cursor(saver) as cursor:
        return _in_postgres(saver, cursor, cursor.execute(_WHERE["postgres"]).fetchone())


async def alocks_of(saver: Any) -> Locks:
    if _known(saver) or not _is_async(saver):
        return locks_of(saver)
    if _kind(saver) == "sqlite":
        await saver.setup()
        return _in_sqlite(saver, await saver.conn.execute_fetchall(_WHERE["sqlite"]))
    async with postgres_cursor(saver) as cursor:
        await cursor.execute(_WHERE["postgres"])
        return _in_postgres(saver, cursor, await cursor.fetchone())


def _is_async(saver: Any) -> bool:
    return hasattr(saver, "loop")


def _kind(saver: Any) -> str | None:
    # By name, since PostgreSQL's classes come with an extra. `__class__` sees through a proxy.
    modules = [base.__module__ for base in saver.__class__.__mro__]
    return next((kind for kind in _WHERE for name in modules if name.startswith(f"langgraph.checkpoint.{kind}")), None)


def _known(saver: Any) -> Locks | None:
    """The locks, if the database need not be asked for them."""
    if _kind(saver) is None:
        return _shared(Locks, str(id(getattr(saver, "storage", saver))))
    locks = _by_saver.get(saver.lock)
    return None if locks and locks.stale else locks


def _in_sqlite(saver: Any, rows: Any) -> Locks:
    file = Path(rows[0][-1])
    # A database in memory may have a name too.
    on_disk = file.is_absolute() and file.is_file()
    locks = _by_saver[saver.lock] = _shared(FileLocks, str(file)) if on_disk else _shared(Locks, str(id(saver.conn)))
    return locks


def _in_postgres(saver: Any, cursor: Any, row: Any) -> Locks:
    login = cursor.connection.info
    locks = _by_saver[saver.lock] = _shared(AdvisoryLocks, login.dsn, login.password, row["schema"])
    return locks


def _shared(kind: type[Locks], *place: str) -> Locks:
    with _mutex:
        locks = _by_place[kind, *place] = _by_place.get((kind, *place)) or kind(*place)
        return locks


def _forget() -> None:
    """A forked child holds none of its parent's locks."""
    global _mutex
    _mutex = threading.RLock()
    _by_place.clear()
    _by_saver.clear()


if os.name == "posix":
    os.register_at_fork(after_in_child=_forget)
