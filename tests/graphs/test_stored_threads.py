"""Threads that earlier versions stored open whole, and go on where they stopped."""

import lzma
import sqlite3
from pathlib import Path

import pytest
from langgraph.types import Command

from planroute.state.events import LEDGER_VERSION
from tests.fixtures.store_threads import PAGE, agent_on, thread
from tests.world import answer, question


def opened(version, world):
    database = sqlite3.connect(":memory:", check_same_thread=False)
    stored = Path(__file__).parents[1] / "fixtures" / f"threads-v{version}.sqlite.xz"
    database.deserialize(lzma.decompress(stored.read_bytes()))
    return agent_on(database, world)


@pytest.fixture(params=range(1, LEDGER_VERSION + 1))
def agent(request, world):
    return opened(request.param, world)


def test_a_paused_thread_resumes(agent, world, mode):
    out = answer(agent, "approve", thread(mode, "paused"))
    assert (out["status"], list(out["outputs"])) == ("completed", ["who", "paid", "tell"])
    assert world.log == [("sms", "ann")]


def test_a_crashed_thread_resumes_with_its_write_in_doubt(agent, world, mode):
    assert question(agent.invoke(None, thread(mode, "crashed")))["kind"] == "in_doubt"
    assert answer(agent, "done", thread(mode, "crashed"))["status"] == "completed" and not world.log


def test_a_completed_thread_is_whole_and_takes_another_turn(agent, mode):
    state = agent.get_state(thread(mode, "completed")).values
    assert (state["answer"], state["report"]["mode"]) == ("done", mode)
    assert [e["tool"] for e in state["ledger"] if e["type"] == "call" and e["effect"] == "write"] == ["pay", "sms"]
    out = agent.invoke({"messages": "Again."}, thread(mode, "completed"))
    assert [entry["status"] for entry in out["dispatches"]] == ["completed", "running"] and len(out["messages"]) == 3


@pytest.mark.parametrize("version", range(2, LEDGER_VERSION + 1))
def test_stored_programs_proposals_and_variables_go_on(version, world):
    agent = opened(version, world)
    both = Command(resume={"decisions": [{"type": "approve"}] * 2})
    assert agent.invoke(both, thread("program", "paused"))["answer"] == "Paid."
    agent.invoke({"confirm": True}, thread("program", "proposed"))
    assert answer(agent, "approve", thread("program", "proposed"))["answer"] == "Paid."
    assert world.called("pay") == [(7, 2), (7, 3), (7, 4)]
    assert agent.invoke({"plan": "reply(max(kept) * 2)"}, thread("program", "completed"))["answer"] == "2.20"


@pytest.mark.parametrize("version", range(2, LEDGER_VERSION + 1))
def test_stored_references_to_large_results_are_followed(version, world):
    agent, large = opened(version, world), thread("program", "large")
    assert agent.get_state(large).values["outputs"] == {"page": PAGE, "parsed": [PAGE], "both": [PAGE, [PAGE]]}
    assert agent.invoke({"plan": "kept = [page, parsed, both]"}, large)["outputs"]["kept"] == [
        PAGE,
        [PAGE],
        [PAGE, [PAGE]],
    ]
