import json
import socket
import stat
import subprocess
import sys

import pytest

from tests.cli.steps import assert_in_order, echo, pay
from tests.openai_server import tagged


# Typer itself loads pydantic for a command's defaults.
@pytest.mark.parametrize(("command", "allowed"), [([], set()), (["demo"], {b"pydantic"})])
def test_help_imports_nothing_heavy(command, allowed):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "planroute", *command, "--help"], capture_output=True
    )
    imported = {line.rpartition(b"|")[2].strip() for line in done.stderr.splitlines()}
    assert b"Usage" in done.stdout
    assert b"typer" in imported
    assert imported & {b"langgraph", b"langchain_core", b"pydantic", b"pydantic_monty", b"rich"} <= allowed


def test_a_supplied_plan_runs_with_no_model(cli, planned, payments):
    options = planned(pay("ann", "${inputs.amount}"), answer="Paid ${ann.paid}.")
    ran = cli("run", *options, "--input", "amount=7", "--yes")
    assert ran.code == 0
    assert_in_order(ran.out, 'ann: pay(to="ann", amount=7)', "Paid 7.", "completed 1 tool call, 0 model calls")
    assert payments() == ["ann 7"]


def test_inputs_are_json_or_else_text(cli, planned):
    given = ["a=007", 'b="12"', "c=[1, true]", "d=x=y", "e="]
    ran = cli("run", *planned(echo("${inputs}")), *(f"--input={pair}" for pair in given), "--json")
    assert ran.json["outputs"]["echo"] == {"a": "007", "b": "12", "c": [1, True], "d": "x=y", "e": ""}


def test_json_is_all_of_stdout_whatever_a_tool_prints_or_streams(cli, planned):
    ran = cli("run", *planned({"id": "c", "tool": "chatter"}), "--json")
    keys = [
        "status",
        "answer",
        "error",
        "outputs",
        "changes",
        "proposed",
        "dispatches",
        "ledger",
        "report",
        "thread",
        "question",
    ]
    assert list(ran.json) == keys
    assert ran.json["outputs"] == {"c": "said"}
    assert all(f"from {source}" in ran.err for source in ("print", "the descriptor", "a child"))


def test_fallbacks_and_mismatches_are_shown(cli, planned):
    fallback = {"id": "mail", "tool": "broken", "fallback": {"tool": "echo", "args": {"value": "sms"}}}
    ran = cli("run", *planned(fallback, {**echo("${mail}"), "expect": {"const": "email"}}))
    assert ran.code == 1
    assert_in_order(ran.out, "the line is down", "fallback  mail: echo", "by echo: sms", "mismatch  echo:", "failed")


def test_a_faulty_plan_runs_nothing(cli, planned, payments):
    ran = cli("run", *planned(pay("ann"), pay("raj", "five")), "--yes", "--json")
    assert (ran.code, ran.json["status"], payments()) == (1, "invalid", [])


def test_a_tool_that_exits_does_not_pass_for_success(cli, planned):
    ran = cli("run", *planned({"id": "x", "tool": "leave"}), "--json")
    assert ran.code != 0
    assert ran.json["status"] != "completed"


def test_a_limit_holds(cli, planned, payments):
    ran = cli("run", *planned(pay("ann"), pay("raj")), "--yes", "--limit", "max_tool_calls=1", "--json")
    assert (ran.code, ran.json["status"], payments()) == (1, "exhausted", ["ann 5"])


def test_a_further_turn_keeps_the_conversation_and_the_options_but_not_yes(cli, planned, served, openai_server):
    first = ["Remember 41.", *planned(echo(41)), "--timezone", "Asia/Shanghai", "--yes", *served]
    thread = cli("run", *first, "--json").json["thread"]
    openai_server.replies = [tagged('pay(to="ann", amount=5)')]
    ran = cli("run", "Pay Ann.", "--thread", thread, "--mode", "predefined", "--json")
    assert ran.json["question"]["ask"]["tool"] == "pay"
    assert ran.json["ledger"][0]["timezone"] == "Asia/Shanghai"
    assert len(ran.json["dispatches"]) == 2
    assert "Remember 41." in json.dumps(openai_server.requests[0])


def test_a_key_in_the_environment_picks_no_model(cli, planned, openai_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-loopback-server")
    monkeypatch.setenv("OPENAI_BASE_URL", openai_server.url)
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    ran = cli("run", "Say hello.")
    assert "`local` extra" in ran.err
    assert openai_server.requests == []


def test_runs_are_private_to_the_user(cli, planned, tmp_path):
    cli("run", *planned(echo(1)))
    data = tmp_path / "data" / "planroute"
    assert (data / "runs.sqlite").exists()
    assert {stat.S_IMODE(path.stat().st_mode) for path in [data, *data.rglob("*")]} == {0o700, 0o600}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "Give a task"),
        (["--plan", "none.json"], "Cannot read none.json: No such file"),
        (["x", "--input", "amount"], "--input takes NAME=VALUE"),
        (["x", "--input", "a=1", "--input", "a=2"], "given twice"),
        (["x", "--limit", "steps=3"], "max_steps"),
        (["x", "--limit", "max_steps=many"], "a whole number"),
        (["x", "--timezone", "Mars/Olympus"], "not a time zone"),
        (["x", "--approve", "plans"], "'plans'"),
        (["x", "--thread", ""], "thread's id"),
        (["x", "--db", "mysql://ann:hunter2@127.0.0.1/x"], "postgresql://"),
        (["x", "--db", "tools.py"], "not a database"),
        (["x", "--mcp", "plan.json"], "mcpServers"),
    ],
)
def test_a_mistake_in_the_options_is_one_line_and_stores_no_run(cli, planned, served, args, cause):
    planned()
    ran = cli("run", *args, *served)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert cause in ran.err
    assert cli("runs", "--json").json == {"runs": []}


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@127.0.0.1:{port}/x",
        "postgresql://ann:hunter2%zz@127.0.0.1:{port}/x",
        "postgresql://ann:x@hunter2@127.0.0.1:{port}/x",
        "postgresql://ann:hunter2/x@127.0.0.1:{port}/x",
        "postgres://127.0.0.1:{port}/x?password=hunter2&user=ann",
    ],
)
def test_a_database_that_cannot_be_opened_is_named_without_its_password(cli, url, closed_port):
    ran = cli("runs", "--db", url.format(port=closed_port))
    assert ran.code == 2
    assert f"127.0.0.1:{closed_port}/x" in ran.err
    assert "hunter2" not in ran.err


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_postgres_without_its_extra_names_the_extra(cli, monkeypatch, closed_port):
    monkeypatch.setitem(sys.modules, "langgraph.checkpoint.postgres", None)
    assert "`postgres` extra" in cli("runs", "--db", f"postgresql://127.0.0.1:{closed_port}/x").err
