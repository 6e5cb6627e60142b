"""Plans that are programs: their files, their questions, and how their runs are shown."""

import json
from pathlib import Path

import pytest

from planroute.cli.narrator import Narrator
from tests.cli.steps import assert_in_order
from tests.cli.test_resume import printed_command
from tests.openai_server import tagged

PAY = 'for name in ("ann", "zoë"):\n    pay(to=name, amount=inputs["amount"])\nreply("Paid.")\n'
WIDENS = [tagged("told = echo(value=1)", mode="sequential"), tagged('pay(to="eve", amount=9)\nreply("Paid.")')]


@pytest.fixture
def program(planned):
    """Writes a program, and gives the options that run it on the tools of bank.py."""
    planned()

    def write(text):
        Path("plan.py").write_text(text, encoding="utf-8")
        return ["--tools", "tools.py", "--plan", "plan.py"]

    return write


FILES = {
    "plan.py": PAY.encode(),
    "PLAN.PY": PAY.replace("\n", "\r\n").encode("utf-8-sig"),
    "wide.py": PAY.encode("utf-16"),
    "plan.json": json.dumps({"program": PAY}).encode(),
    "plan.yaml": ("program: |\n  " + PAY.replace("\n", "\n  ")).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_a_program_is_checked_and_run_however_its_file_was_saved(cli, planned, name):
    planned()
    Path(name).write_bytes(FILES[name])
    assert cli("check", name, "--tools", "tools.py").out == f"{name}: 2 steps, no faults\n"
    result = cli("run", "--plan", name, "--tools", "tools.py", "--input", "amount=3", "--yes", "--json").json
    assert result["changes"] == [
        {"step": "1", "tool": "pay", "args": {"to": to, "amount": 3}, "outcome": "ok"} for to in ("ann", "zoë")
    ]


def test_check_reports_every_fault_with_its_line_and_runs_nothing(cli, program, payments):
    program('pay(to="ann", amount=1)\nif False:\n    pai(to="raj")\npay(to="mia")\n')
    ran = cli("check", "plan.py", "--tools", "tools.py")
    assert (ran.code, payments()) == (1, [])
    assert_in_order(ran.out, "plan.py: line 3", "pai", "plan.py: line 4", "amount", "2 faults")


@pytest.mark.parametrize(
    ("content", "cause"), [(b"\n", "it is empty"), (b"x = 1\ny = '\xeb'", "line 2: it is not utf")]
)
def test_a_program_that_cannot_be_read_is_refused_with_the_cause(cli, content, cause):
    Path("plan.py").write_bytes(content)
    ran = cli("run", "--plan", "plan.py")
    assert ran.code == 2
    assert cause in ran.err


def test_a_run_shows_steps_calls_results_and_its_stop_and_show_repeats_it(cli, program):
    text = (
        'n = 2\nif n:\n    paid = pay(to="ann", amount=n)\nprint("n is", n)\nif n:\n    reply("Paid.")\necho(value=n)'
    )
    ran = cli("run", *program(text), "--yes", "--thread", "t")
    assert ran.out.partition("5 steps\n")[2].splitlines()[:11] == [
        "          1: n = 2",
        "          2: if n:",
        '                 paid = pay(to="ann", amount=n)',
        '          3: print("n is", n)',
        "          4: if n:",
        '                 reply("Paid.")',
        "          5: echo(value=n)",
        'write     2: pay(to="ann", amount=2)',
        'result    2: {"paid": 2}',
        "printed   n is 2",
        "stopped   at step 4, with a reply",
    ]
    assert cli("show", "t").out == ran.out


def test_results_of_reads_side_by_side_name_their_calls(cli, program):
    ran = cli("run", *program("both = [echo(value=n) for n in (1, 2)]"))
    assert "result    1: echo(value=1) -> 1" in ran.out


def test_a_caught_error_and_a_failed_assert_are_each_shown_once(cli, program):
    ran = cli("run", *program('try:\n    broken()\nexcept ToolError:\n    pass\nassert 1 > 2, "too " + "few"'))
    assert_in_order(ran.out, "error     1: OSError: the line", "failed    2: an assert failed: too few", "on an error")
    assert (ran.code, "mismatch" in ran.out) == (1, False)


def test_a_program_with_no_step_runs(cli, program):
    ran = cli("run", *program("# Nothing yet."))
    assert (ran.code, "at the program's end" in ran.out) == (0, True)


def test_cuts_and_summaries_are_told():
    cut = {"type": "cut", "key": "k", "shown": 2000, "characters": 33000, "variable": "log"}
    summary = {"type": "summary", "text": "Ann wants mugs.", "until": "m"}
    (_, about_cut, _), (_, about_summary, _) = (row for event in (cut, summary) for row in Narrator().rows(event))
    assert_in_order(about_cut, "2,000", "33,000", "variable log")
    assert_in_order(about_summary, "earlier turns", "Ann wants mugs.")


def test_approval_shows_all_the_source_and_an_edit_comes_from_a_file(cli, program, payments):
    text = '# Rent\nmay_change = ["ask_colour"]\nif True:\n    pay(to="ann", amount=5)\nreply("Paid.")'
    paused = cli("run", *program(text), "--approve", "plan", "--yes")
    assert_in_order(paused.err, "     # Rent\n", "  1: if True:\n         pay(", "  2: reply(", "with: ask_colour")
    program('pay(to="raj")')
    assert "cannot be used: line 1" in cli("resume", "--decision", "edit", "--plan", "plan.py").err
    program('pay(to="raj", amount=5)')
    assert cli("resume", "--decision", "edit", "--plan", "plan.py").code == 0
    assert payments() == ["raj 5"]


def test_a_loop_goes_on_after_each_approval_and_a_paused_run_lists_its_changes(cli, program, payments):
    cli("run", *program(PAY), "--input", "amount=3")
    second = cli("resume", "--decision", "approve", "--json")
    assert [change["args"]["to"] for change in second.json["changes"]] == ["ann"]
    assert 'result    1: {"paid": 3}' in second.err
    assert (cli("resume", "--yes").code, len(payments())) == (0, 2)


def test_yes_does_not_approve_a_change_that_the_turn_did_not_set_out_to_make(
    cli, planned, payments, served, openai_server
):
    planned()
    openai_server.replies = [*WIDENS]
    paused = cli("run", "Echo 1.", "--tools", "tools.py", "--yes", *served)
    assert_in_order(paused.err, 'to = "eve"', "pay is not among the tools", "--yes does not answer")
    assert (paused.code, cli("resume", "--yes").code, payments()) == (3, 3, [])
    assert (cli(*printed_command(paused)).code, payments()) == (0, ["eve 9"])


def test_nor_does_yes_approve_a_revised_plan_that_would_allow_it(cli, planned, payments, served, openai_server):
    planned()
    openai_server.replies = [*WIDENS]
    cli("run", "Echo 1.", "--tools", "tools.py", "--approve", "plan", *served)
    paused = cli("resume", "--yes")
    assert (paused.code, payments()) == (3, [])
    assert_in_order(paused.err, "This plan needs your approval", "did not set out to change things with pay")
