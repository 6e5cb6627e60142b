import shlex
from pathlib import Path

import pytest

from tests.cli.steps import assert_in_order, echo, pay
from tests.openai_server import Status, tagged


def printed_command(ran):
    return shlex.split(next(line for line in ran.err.splitlines() if line.startswith("  planroute ")))[1:]


def test_without_a_terminal_a_write_pauses_and_the_printed_command_continues_from_anywhere(
    cli, planned, payments, db, monkeypatch, tmp_path
):
    paused = cli("run", *planned(pay("ann")), *db)
    assert (paused.code, payments()) == (3, [])
    assert_in_order(paused.err, "pay", 'to = "ann"', "amount = 5")
    monkeypatch.chdir(tmp_path)
    assert cli(*printed_command(paused)).code == 0
    assert payments() == ["ann 5"]


def test_an_answer_serves_one_question(cli, planned, payments, db):
    approve_first = printed_command(cli("run", *planned(pay("ann"), pay("raj")), *db))
    approve_first.remove("--all")
    assert cli(*approve_first).code == 3
    again = cli(*approve_first)
    assert (again.code, payments()) == (2, ["ann 5"])
    assert "is not open" in again.err


def test_a_paused_run_reports_its_question_and_what_it_has_done(cli, planned):
    result = cli("run", *planned(echo(1), pay("ann")), "--json").json
    assert (result["status"], result["outputs"], result["report"]["tool_calls"]) == ("running", {"echo": 1}, 1)
    asked = {"kind": "approval", "step": "ann", "tool": "pay", "args": pay("ann")["args"]}
    assert result["question"]["ask"].items() >= asked.items()
    assert cli("resume", "--json").json == result


def test_a_write_can_be_edited_and_a_wrong_edit_is_asked_again(cli, planned, payments):
    cli("run", *planned(pay("ann")))
    wrong = cli("resume", "--decision", "edit", "--args", '{"to": "ann", "amount": "lots"}', "--yes")
    assert (wrong.code, payments()) == (3, [])
    assert_in_order(wrong.err, "cannot be used", "amount")
    assert cli("resume", "--decision", "edit", "--args", '{"to": "ann", "amount": 2}', "--yes").code == 0
    assert payments() == ["ann 2"]


def test_a_rejected_write_is_not_made(cli, planned, payments):
    cli("run", *planned(pay("ann")))
    ran = cli("resume", "--decision", "reject", "--reason", "Too much.", "--json")
    assert (ran.code, ran.json["status"], payments()) == (1, "rejected", [])
    assert "Too much." in ran.json["error"]


def test_a_plan_can_be_edited_and_the_run_keeps_its_yes(cli, planned, payments):
    assert "plan needs your approval" in cli("run", *planned(pay("ann")), "--approve", "plan", "--yes").err
    planned(pay("raj"))
    assert cli("resume", "--decision", "edit", "--plan", "plan.json").code == 0
    assert payments() == ["raj 5"]


def test_yes_approves_all_that_is_left(cli, planned, payments):
    cli("run", *planned(pay("ann"), pay("raj")), "--approve", "plan")
    assert cli("resume", "--yes").code == 0
    assert payments() == ["ann 5", "raj 5"]


@pytest.mark.parametrize(
    ("flags", "status", "made"),
    [(["done", "--result", '{"paid": 5}'], "completed", 1), (["retry"], "completed", 2), (["fail"], "failed", 1)],
)
def test_a_write_in_doubt_waits_for_a_decision_that_yes_does_not_make(
    cli, planned, payments, folder, flags, status, made
):
    (folder / "drop-ann").touch()
    first = cli("run", *planned(pay("ann"), answer="${ann.paid}"), "--yes")
    (folder / "drop-ann").unlink()
    assert "is in doubt" in first.err
    assert cli("resume", "--yes").code == 3
    assert cli("resume", "--decision", *flags, "--json").json["status"] == status
    assert len(payments()) == made


def test_a_tools_own_question_takes_an_answer_and_never_an_approval(cli, planned):
    assert "Which colour?" in cli("run", *planned({"id": "c", "tool": "ask_colour"}, answer="${c}"), "--yes").err
    assert cli("resume", "--yes").code == 3
    assert "--answer" in cli("resume", "--decision", "approve").err
    assert cli("resume", "--answer", "teal", "--json").json["answer"] == "teal"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--decision", "done"], "approve | edit | reject"),
        (["--answer", "yes"], "approve | edit | reject"),
        (["--decision", "edit", "--args", "{to: 1}"], "Cannot read --args"),
        (["other"], "no run 'other'"),
    ],
)
def test_a_wrong_flag_leaves_the_question_open(cli, planned, flags, cause):
    question = cli("run", *planned(pay("ann")), "--thread", "t", "--json").json["question"]
    ran = cli("resume", *flags)
    assert ran.code == 2
    assert cause in ran.err
    assert cli("show", "t", "--json").json["question"] == question


def test_an_answer_needs_an_id_when_several_runs_are_unfinished(cli, planned, payments):
    for name in ("ann", "raj"):
        cli("run", *planned(pay(name)), "--thread", name)
    assert "Several runs" in cli("resume", "--decision", "approve").err
    assert cli("resume", "--json").json["thread"] == "raj"
    assert payments() == []


def test_a_failed_run_is_resumed_by_its_id_and_pays_nobody_twice(cli, planned, payments):
    options = [*planned(pay("ann"), {"id": "b", "tool": "broken"}, pay("raj")), "--yes", "--thread", "t"]
    assert cli("run", *options).code == 1
    tools = Path("tools.py")
    tools.write_text(tools.read_text().replace('raise OSError("the line is down")', 'return "up"'))
    assert "No run is unfinished" in cli("resume").err
    ran = cli("resume", "t")
    assert (ran.code, payments()) == (0, ["ann 5", "raj 5"]) and "was made before" in ran.out
    assert [run["thread"] for run in cli("runs", "--json").json["runs"]] == ["t"]
    Path("run.json").write_text(cli("show", "t", "--json").out)
    assert cli("audit", "run.json").code == 0


@pytest.mark.parametrize(("decision", "made"), [("done", 1), ("retry", 2)])
def test_a_write_that_looks_like_an_earlier_one_is_asked_about_as_such(cli, planned, payments, decision, made):
    cli("run", *planned(pay("ann"), {"id": "b", "tool": "broken"}), "--yes", "--thread", "t")
    asked = cli("run", *planned(pay("ann")), "--yes", "--thread", "t")
    assert_in_order(asked.err, "may repeat a write", "was made before", "done skips it", "retry to make it again")
    assert cli("resume", "--decision", decision, "--yes").code == 0 and len(payments()) == made


def test_a_completed_run_is_not_resumed(cli, planned):
    cli("run", *planned(echo(1)), "--thread", "t")
    assert "has ended as completed" in cli("resume", "t").err
    assert "No run is unfinished" in cli("resume").err


def test_a_run_that_a_refused_key_stopped_goes_on_with_its_model(cli, planned, payments, served, openai_server):
    openai_server.replies = [Status(401), "Ann has her money."]
    stopped = cli("run", "Pay Ann.", *planned(pay("ann"), answer=None), "--yes", *served)
    assert stopped.code == 2
    assert "unfinished" in cli("runs").out
    assert cli(*printed_command(stopped), "--json").json["answer"] == "Ann has her money."
    assert payments() == ["ann 5"]


def test_no_key_is_stored(cli, planned, openai_server, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2-in-the-environment")
    url = openai_server.url.replace("//", "//ann:hunter2@")
    openai_server.replies = [tagged('pay(to="ann", amount=5)'), "Paid."]
    planned()
    options = ["--tools", "tools.py", "--mode", "predefined", "--model", "openai:test", "--base-url", url]
    assert cli("run", "Pay Ann.", *options).code == 3
    assert "--base-url again" in cli("resume", "--yes").err
    assert cli("resume", "--yes", "--base-url", url).code == 0
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").rglob("runs.sqlite*") if path.is_file())
    assert b"Pay Ann." in stored
    assert b"hunter2" not in stored


@pytest.mark.slow
def test_the_printed_command_holds_no_database_password(cli, planned, postgres_url):
    ran = cli("run", *planned(pay("ann")), "--db", postgres_url.replace("@", ":hunter2@"))
    assert postgres_url in printed_command(ran)
    assert "hunter2" not in ran.out + ran.err


def test_runs_and_show_need_no_tools(cli, planned, folder, db):
    done = cli("run", "Echo \x1b[31m.", *planned(echo("hello")), "--thread", "one", *db, "--json").json
    cli("run", *planned(pay("ann")), "--thread", "two", *db)
    (folder / "tools.py").unlink()
    assert_in_order(cli("runs", *db).out, "two", "paused", "one", "completed", "predefined", r"Echo \x1b[31m.")
    assert [(run["thread"], run["status"]) for run in cli("runs", *db, "--last", 1, "--json").json["runs"]] == [
        ("two", "running")
    ]
    assert cli("show", "one", *db, "--json").json == done
    assert_in_order(cli("show", "one", *db).out, "task", "mode", "echo: hello", "Done.", "completed")
    assert_in_order(cli("show", "two", *db).out, "paused", "needs your approval", "planroute resume two")


def test_reading_does_not_create_a_misspelt_database(cli, folder):
    assert "no database typo.db" in cli("runs", "--db", "typo.db").err
    assert list(folder.iterdir()) == []
