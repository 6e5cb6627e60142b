"""What a tool leaves lazy is run to its end inside the call."""

import asyncio
import functools
import itertools
import sqlite3
import threading
from collections.abc import AsyncIterator, Iterator

import pytest
from langchain_core.tools import tool

from planroute import Limits, read_only
from tests.tools.relay import FORMS, call, run
from tests.world import events, step


def pages(fails):
    yield 1
    if fails:
        raise ValueError("page 2 is gone")
    yield 2


def generator(fails: bool) -> Iterator[int]:
    yield from pages(fails)


def iterator(fails: bool):
    return map(int, pages(fails))


async def async_generator(fails: bool) -> AsyncIterator[int]:
    for page in pages(fails):
        await asyncio.sleep(0)
        yield page


async def returns_generator(fails: bool):
    return pages(fails)


async def returns_async_generator(fails: bool):
    return async_generator(fails)


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@logged
async def decorated(fails: bool) -> list[int]:
    await asyncio.sleep(0)
    return list(pages(fails))


@tool(response_format="content_and_artifact")
def artifact(fails: bool):
    """Pages."""
    return "two pages", pages(fails)


LAZY = [generator, iterator, async_generator, returns_generator, returns_async_generator, decorated, artifact]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("lazy", LAZY)
def test_it_gives_all_its_items_or_its_error(lazy, form):
    assert call(lazy, form, fails=False)["outputs"]["a"] == [1, 2]
    out = call(lazy, form, fails=True)
    assert out["status"] == "failed" and "page 2 is gone" in out["error"]
    assert [each["outcome"] for each in events(out, "result")] == ["error"]


def test_so_does_one_inside_a_record():
    def nested(fails: bool):
        return {"sync": pages(False), "async": async_generator(fails)}

    assert call(nested, "program", fails=False)["outputs"]["a"] == {"sync": [1, 2], "async": [1, 2]}
    assert "page 2 is gone" in call(nested, "program", fails=True)["error"]


def cursor():
    return sqlite3.connect(":memory:").execute("select 1, 2")


async def async_cursor():
    return cursor()


@pytest.mark.parametrize("query", [cursor, async_cursor])
def test_a_cursor_is_read_on_the_thread_that_made_it(query):
    assert call(query, "program")["outputs"]["a"] == [[1, 2]]


def test_an_iterator_without_an_end_stops_at_the_size_limit():
    def endless():
        return itertools.count()

    assert "limit of 1,000" in run("endless()", endless, limits=Limits(max_result_bytes=1000))["error"]


def test_the_time_limit_cancels_a_coroutine_behind_a_decorator():
    cancelled = threading.Event()

    @read_only
    @logged
    async def slow():
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    assert "timed out" in run([{**step("a", "slow"), "timeout_s": 0.5}], slow)["error"]
    assert cancelled.wait(10)
