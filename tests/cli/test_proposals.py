"""Dry runs, batches and the chat."""

import io
from pathlib import Path

import pytest

from planroute.cli.terminal import Terminal
from tests.cli.steps import assert_in_order
from tests.cli.test_resume import printed_command
from tests.openai_server import tagged

PAY = 'for name, amount in (("ann", 3), ("zoë", 250)):\n    pay(name, amount)\nreply("Paid.")\n'
BOTH = ["ann 3", "zoë 250"]


@pytest.fixture
def program(planned):
    planned()
    Path("plan.py").write_text(PAY, encoding="utf-8")
    return ["--tools", "tools.py", "--plan", "plan.py", "--thread", "t"]


@pytest.fixture
def typed(monkeypatch):
    def type_in(*lines):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        monkeypatch.setattr(Terminal, "attended", True)

    return type_in


def test_a_dry_run_prints_a_table_and_apply_makes_just_that_once(cli, program, payments, db):
    ran = cli("run", *program, "--dry-run", *db)
    assert (ran.code, payments()) == (0, [])
    assert 'pay, 2 calls\n  #  to     amount\n  1  "ann"  3\n  2  "zoë"  250\n' in ran.out
    command = printed_command(ran)
    Path("plan.py").write_text('pay("eve", 9)')
    assert (cli(*command).code, payments()) == (0, BOTH)
    again = cli(*command)
    assert (again.code, payments()) == (2, BOTH) and "no proposed changes" in again.err


def test_a_proposal_can_be_rejected(cli, program, payments):
    assert len(cli("run", *program, "--dry-run", "--yes", "--json").json["proposed"]) == 2
    assert (cli("apply", "t", "--reject", "--json").json["status"], payments()) == ("rejected", [])


def test_the_printed_command_approves_a_whole_batch(cli, program, payments):
    ran = cli("run", *program)
    assert ran.code == 3 and "These 2 calls need your approval" in ran.err
    assert (cli(*printed_command(ran)).code, payments()) == (0, BOTH)


@pytest.mark.parametrize(
    ("lines", "paid"),
    [(["", "all"], BOTH), (["none"], []), (["each", "reject", "edit", "", "5"], ["zoë 5"])],
)
def test_a_batch_at_the_terminal(cli, program, payments, typed, lines, paid):
    typed(*lines)
    cli("run", *program)
    assert payments() == paid


def test_a_chat_proposes_and_goes_on_in_another_process(cli, program, payments, typed, served, openai_server):
    Path("policy.md").write_text("Be brief.", encoding="utf-8-sig")
    openai_server.replies += ["Hello.", tagged(PAY)]
    typed("Hi", "", "Pay them.")
    ran = cli("chat", "--tools", "tools.py", "--system", "policy.md", *served)
    assert (ran.code, payments()) == (0, [])
    assert_in_order(ran.out, "Hello.", "Shall I make these 2 changes?", "Pay (to: zoë; amount: 250)")
    openai_server.replies += ["Bye."]
    typed("Yes!", "Thanks.")
    assert_in_order(cli(*printed_command(ran)).out, "Shall I make", "write", "Paid.", "Bye.")
    assert payments() == BOTH
    assert [request["messages"][0]["content"][:9] for request in openai_server.requests] == ["Be brief."] * 3


def test_a_chat_asks_for_an_approval(cli, program, payments, typed, served, openai_server):
    openai_server.replies += [tagged('pay("ann", 3)\nreply("Paid.")')]
    typed("Pay Ann.", "approve")
    ran = cli("chat", "--tools", "tools.py", "--yes", "--approve", "pay", *served)
    assert "needs your approval" in ran.err and "Paid." in ran.out and payments() == ["ann 3"]


def test_an_applied_run_is_listed_with_its_task_and_not_with_its_yes(cli, program, payments):
    cli("run", "Pay both.", *program, "--dry-run")
    cli("apply", "t")
    assert [each["task"] for each in cli("runs", "--json").json["runs"]] == ["Pay both."] and payments() == BOTH
