import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import permutations

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from planroute import Limits, ScriptedModel, create_plan_agent, fails_when, read_only, tool_call
from tests.world import THREAD, answer, events, question

NESTED = """
def settle(user):
    return [pay(user, amount)["receipt"] for amount in (1, 1)]
for user in (7, 8):
    if user > 0:
        settle(user)
reply("Paid.")
"""


def run(world, source, extra=(), inputs=None, **options):
    return world.agent(extra=extra, **options).invoke({"plan": source, "inputs": inputs}, THREAD)


def test_the_output_has_the_reply_the_variables_and_the_changes(world):
    source = 'ann = find_user(inputs["name"])\npay(ann["id"], 5)\nreply(f"Paid {ann["email"]}.")'
    out = run(world, source, inputs={"name": "Ann"})
    assert (out["status"], out["answer"]) == ("completed", "Paid ann@example.com.")
    assert out["outputs"] == {"ann": {"id": 7, "email": "ann@example.com"}, "2": {"receipt": 1}}
    assert out["changes"] == [{"step": "2", "tool": "pay", "args": {"user_id": 7, "amount": 5}, "outcome": "ok"}]


def test_each_write_in_a_loop_waits_for_its_own_approval_and_is_made_once(world):
    saver = InMemorySaver()
    out = run(world, NESTED, checkpointer=saver, approve="writes")
    for made in range(4):
        assert len(world.log) == made and question(out)["args"]["user_id"] == 7 + made // 2
        out = answer(world.agent(checkpointer=saver, approve="writes"), "approve")
    assert out["answer"] == "Paid." and world.called("pay") == [(7, 1), (7, 1), (8, 1), (8, 1)]
    assert [call["key"] for call in events(out, "call")] == [f"#1:2@1[{u}]/1[{n}]" for u in (0, 1) for n in (0, 1)]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("assert 1 > 2, 'no'", "failed"),
        ("reply('early')", "completed"),
        ("ask('Which?')", "needs_input"),
        ("fail('I cannot.')", "failed"),
        ("email('times out')", "failed"),
        ("[echo(n) for n in range(9)]", "exhausted"),
        ("sorted([1, 2], key=checked)", "failed"),
    ],
)
def test_what_ends_a_program_cannot_be_caught(world, body, status):
    world.broken["email"] = TimeoutError()
    source = (
        f"def checked(n):\n    assert n > 5\ntry:\n    {body}\nexcept BaseException:\n    pass\nfinally:\n    sms('x')"
    )
    assert run(world, source, limits=Limits(max_tool_calls=5))["status"] == status and not world.called("sms")


def test_a_rejection_cannot_be_caught(world):
    agent = world.agent(checkpointer=InMemorySaver(), approve=["pay"])
    agent.invoke({"plan": "try:\n    pay(7, 5)\nexcept Exception:\n    sms('x')"}, THREAD)
    assert (answer(agent, "reject")["status"], world.log) == ("rejected", [])


def test_a_failure_can_be_caught_and_stays_in_the_ledger(world):
    world.broken["email"] = OSError("mailbox full")
    out = run(world, "try:\n    email('a')\nexcept ToolError as error:\n    sms('a')\n    reply(str(error))")
    assert (out["status"], out["answer"]) == ("completed", "email: OSError: mailbox full")
    assert [(change["tool"], change["outcome"]) for change in out["changes"]] == [("email", "error"), ("sms", "ok")]


@pytest.mark.parametrize(
    "said", ["Error: card declined", '{"error": "declined"}', {"ok": False}, {"error": {"code": 2}}]
)
def test_a_result_that_reports_failure_is_one_and_can_still_be_read(world, said):
    def charge():
        return said

    assert run(world, "charge()\nsms('shipped')", [charge])["status"] == "failed" and not world.log
    caught = run(world, "try:\n    charge()\nexcept ToolError as error:\n    said = error.value", [charge])
    assert caught["outputs"]["said"] == ({"error": "declined"} if '"' in str(said) else said)


def test_a_declared_type_or_the_tools_own_rule_says_what_is_a_failure(world):
    from typing import TypedDict

    class Job(TypedDict):
        error: str

    def job() -> Job:
        return {"error": "it crashed yesterday"}

    @fails_when(lambda said: said == "No.")
    def log(text: str) -> str:
        return text

    assert run(world, "job()\nlog('Error: at 9:00')", [job, log])["status"] == "completed"
    assert run(world, "log('No.')", [job, log])["status"] == "failed"


def test_an_error_names_its_line_and_the_variables_so_far_are_kept(world):
    out = run(world, "a = echo({})\ndef look(row):\n    return row['x']\nb = look(a)\nsms('x')")
    assert out["error"] == "step 3: line 3: KeyError: x" and out["outputs"] == {"a": {}}


def test_a_failed_assert_is_a_mismatch(world):
    out = run(world, "left = echo(3)\nassert left == 127")
    assert out["status"] == "failed" and events(out, "mismatch")[0]["expected"] == "assert left == 127"


def test_a_program_says_what_a_plan_file_can(world):
    tries = iter([OSError("busy"), None])

    @read_only
    def flaky() -> dict:
        if error := next(tries):
            raise error
        return {"amount": None}

    @read_only
    async def slow():
        await asyncio.sleep(30)

    world.broken["email"] = OSError("500")
    source = """
    a = flaky(retries=1, backoff_s=0, defaults={"amount": 0})
    b = slow(timeout_s=0.05, fallback=lambda: echo("spare"))
    c = email("ann", fallback=lambda: sms("ann"))
    echo("N/A", expect={"type": "number"})
    """
    out = run(world, source, [flaky, slow])
    assert out["outputs"] == {"a": {"amount": 0}, "b": "spare", "c": "texted"}
    assert 'expected number, got "N/A"' in out["error"] and len(events(out, "default")) == 1


def test_a_change_that_went_through_with_a_wrong_result_cannot_be_caught_and_made_again(world):
    call = "pay(7, 5, expect={'required': ['id']})"
    source = f"for _ in range(2):\n    try:\n        {call}\n    except ToolError:\n        pass"
    assert run(world, source)["status"] == "failed" and len(world.log) == 1


def test_json_in_text_is_parsed_and_is_the_same_text_when_passed_on_whole(world):
    text = '{ "b":1,\n "a":[2] }'
    source = (
        "doc = echo(inputs['text'])\nemail('a', doc)\nraw = echo(inputs['text'], raw=True)\nn = json.loads(doc)['b']"
    )
    out = run(world, source, inputs={"text": text})
    assert world.called("email") == [("a", text)] and (out["outputs"]["raw"], out["outputs"]["n"]) == (text, 1)


def test_no_printout_reaches_a_tool(world):
    out = run(world, "echo([{1: 2}.keys(), range(2), date(2020, 1, 2), Decimal('1.10')])\necho(map(str, [1]))")
    assert world.log == [("echo", [[1], [0, 1], "2020-01-02", Decimal("1.10")])] and "is not data" in out["error"]


def test_a_goal_can_be_asked_for_a_shape(world):
    model = ScriptedModel(work=[tool_call("find_user", name="Ann"), {"id": 7}])
    source = "who = goal('Find Ann', tools=[find_user], expect={'required': ['id']})\npay(who['id'], 5)"
    assert world.agent(model).invoke({"plan": source})["status"] == "completed" and world.called("pay") == [(7, 5)]


@pytest.mark.parametrize(
    "source",
    [
        "a = meet(1)\nb = meet(2)\nc = meet(3)",
        "rows = [meet(n) for n in range(3)]",
        "def look(n):\n    return meet(echo(n))\ntotal = sum(look(n) for n in range(3))",
        "print(meet(1))\nfirst = echo(2)\nprint(meet(first), meet(3))",
        "if True:\n    both = {'a': meet(1), 'b': [meet(2), meet(3)]}",
    ],
)
def test_independent_reads_run_side_by_side(world, source):
    barrier = threading.Barrier(3, timeout=20)

    @read_only
    def meet(n: int) -> int:
        return barrier.wait()

    assert run(world, source, [meet])["status"] == "completed"


def test_replay_stops_where_a_program_would_make_another_call(world):
    agent = world.agent(checkpointer=InMemorySaver(), approve=["sms"])
    first = agent.invoke({"plan": "n = 1"}, THREAD)["messages"][-1]
    agent.invoke({"plan": "pay(7, n)\nsms('x')"}, THREAD)
    first.response_metadata["planroute"]["variables"]["n"]["value"] = 2
    agent.update_state(THREAD, {"messages": [first]})
    agent.invoke(None, THREAD)
    out = answer(agent, "approve")
    assert "on replay it calls pay(user_id=7, amount=2)" in out["error"] and world.log == [("pay", 7, 1)]


def test_the_clock_and_chance_are_the_same_after_a_resume(world):
    agent = world.agent(checkpointer=InMemorySaver(), approve="writes")
    plan = {"program": "import random\nsms(f'{datetime.now()} {random.random()}')", "now": "2020-01-01T23:00:00Z"}
    shown = question(agent.invoke({"plan": plan, "timezone": "Asia/Shanghai"}, THREAD))["args"]["to"]
    assert answer(agent, "approve")["status"] == "completed"
    assert world.log == [("sms", shown)] and shown.startswith("2020-01-02 07:00:00")


def test_a_person_can_edit_a_program(world):
    agent = world.agent(checkpointer=InMemorySaver(), approve="plan")
    shown = question(agent.invoke({"plan": "pay(7, 500)"}, THREAD))["plan"]
    assert "no tool" in question(answer(agent, "edit", plan="pya(7, 5)"))["error"]
    answer(agent, "edit", plan={**shown, "program": "pay(7, 5)"})
    assert world.log == [("pay", 7, 5)]


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("while True:\n    try:\n        pass\n    except BaseException:\n        pass", "max_program_seconds"),
        ("text = 'a' * 10**10", "max_program_bytes"),
        ("while True:\n    echo(1)", "max_tool_calls"),
        ("while True:\n    try:\n        pay(**{})\n    except ToolError:\n        pass", "max_tool_calls"),
        ("import time\ntime.sleep(10**6)", "max_seconds"),
    ],
)
def test_runaway_code_ends_its_own_run_and_no_other(world, source, limit):
    agent = world.agent(limits=Limits(max_program_seconds=0.5, max_tool_calls=20))
    with ThreadPoolExecutor(2) as pool:
        runaway, other = pool.map(agent.invoke, [{"plan": source}, {"plan": "reply(find_user('Ann')['id'])"}])
    assert (runaway["status"], other["answer"]) == ("exhausted", "7") and limit in runaway["error"]


async def test_more_programs_than_workers_can_wait_for_tools_at_once():
    barrier = asyncio.Barrier(60)

    async def meet(n: int) -> int:
        await barrier.wait()
        return n

    agent = create_plan_agent(ScriptedModel({}), [meet])
    source = "rows = [inputs['n']]\nfor _ in range(2):\n    rows.append(meet(rows[-1]) + 1)\nreply(rows)"
    outs = await asyncio.gather(*(agent.ainvoke({"plan": source, "inputs": {"n": n}}) for n in range(60)))
    assert [out["answer"] for out in outs] == [str([n, n + 1, n + 2]) for n in range(60)]


def test_the_stream_has_each_call_and_step_as_it_happens(world):
    stream = world.agent().stream({"plan": "a = echo(1)\nfor n in (1, 2):\n    pay(7, n)"}, stream_mode="custom")
    seen = [(event["type"], event["step"]) for event in stream if event["type"] in ("call", "step")]
    assert seen == [("call", "1"), ("step", "1"), ("call", "2"), ("call", "2"), ("step", "2")]


@pytest.mark.parametrize(("found", "sent"), [(["ann"], ["ann"]), ([], []), (["ann", "raj"], [])])
def test_a_list_stands_for_a_text_only_if_it_holds_just_one(world, found, sent):
    out = world.agent().invoke({"plan": "sms(inputs['found'])", "inputs": {"found": found}})
    assert (out["status"], world.called("sms")) == ("completed" if sent else "failed", [(to,) for to in sent])


LOOKALIKES = [{"n": 1, "m": 0}, {"n": True, "m": 0}, {"n": 1.0, "m": 0}, {"m": 0, "n": 1}]


@pytest.mark.parametrize(("first", "second"), [*permutations(LOOKALIKES, 2)])
def test_values_that_only_python_takes_for_equal_are_kept_apart(first, second):
    @read_only
    def read(index: int) -> str:
        """Give a record, as text."""
        return json.dumps([first, second][index])

    @read_only
    def echo(text: str) -> str:
        """Say a text."""
        return f"Got {text}"

    agent = create_plan_agent(ScriptedModel({}), [read, echo], checkpointer=InMemorySaver())
    out = agent.invoke({"plan": "a, b = read(0), read(1)\nreply(echo(a))"}, THREAD)
    assert repr(out["outputs"]) == repr({"a": first, "b": second}) and out["answer"] == f"Got {json.dumps(first)}"
    agent.invoke({"plan": "a = b"}, THREAD)
    assert agent.invoke({"plan": "reply(repr(a))"}, THREAD)["answer"] == repr(second)
