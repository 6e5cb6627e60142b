"""What needs a process of its own: signals, locks and a terminal."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pexpect
import pytest

from tests.cli.steps import pay
from tests.cli.test_demo import WIDENS

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "planroute"]


@pytest.fixture
def paying(planned, payments, folder, db):
    """A process that is in the middle of the second of three writes."""
    (folder / "hang-raj").touch()
    options = [*planned(pay("ann"), pay("raj"), pay("mia")), "--thread", "t", "--yes", "--json", *db]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "run", *options], text=True, **pipes) as process:
        while len(payments()) < 2:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        yield process
        process.kill()


@pytest.fixture
def at_terminal():
    children = []

    def spawn(*args):
        children.append(pexpect.spawn(COMMAND[0], [*COMMAND[1:], *args], encoding="utf-8", timeout=120))
        return children[-1]

    yield spawn
    for child in children:
        child.close(force=True)


def converse(child, *exchanges):
    """Wait for each prompt and type its reply. Returns the exit status."""
    for prompt, reply in exchanges:
        child.expect_exact(prompt)
        child.send(reply)
    child.expect(pexpect.EOF)
    return child.wait()


def test_ctrl_c_stops_at_once_and_leaves_a_run_that_resumes(cli, paying, payments, db):
    paying.send_signal(signal.SIGINT)
    out, err = paying.communicate(timeout=60)
    assert (paying.returncode, json.loads(out)["thread"]) == (130, "t")
    assert "planroute resume t" in err
    assert "Traceback" not in err
    assert "ann: pay(" in cli("show", "t", *db).out
    assert cli("resume", *db, "--json").json["question"]["ask"]["kind"] == "in_doubt"
    assert cli("resume", *db, "--decision", "done").code == 0
    assert payments() == ["ann 5", "raj 5", "mia 5"]


def test_one_process_runs_a_thread_and_its_lock_dies_with_it(cli, paying, db):
    for second in (["resume", "t"], ["run", "--plan", "plan.json", "--thread", "t"]):
        ran = cli(*second, *db)
        assert ran.code == 2
        assert "Another process is running t" in ran.err
    assert cli("run", "--plan", "plan.json", "--tools", "tools.py", *db).code == 3
    paying.kill()
    paying.wait()
    assert cli("resume", "t", *db).code == 3


def test_a_person_approves_edits_and_rejects_writes(at_terminal, planned, payments):
    child = at_terminal("run", *planned(pay("ann"), pay("raj"), pay("mia")))
    menu = "approve / edit / reject"
    edits = [(menu, "e\n"), ("Enter to keep", ""), ("to:", "42\n"), ("amount:", "\n")]
    assert converse(child, ("all / each / none", "e\n"), (menu, "\n"), (menu, "a\n"), *edits, (menu, "reject\n")) == 1
    assert payments() == ["ann 5", "42 5"]


def test_a_person_edits_a_plan_in_their_editor(at_terminal, planned, payments, monkeypatch):
    monkeypatch.setenv("VISUAL", "sed -i.old s/ann/raj/")
    child = at_terminal("run", *planned(pay("ann")), "--approve", "plan", "--yes")
    assert converse(child, ("approve / edit / reject", "edit\n")) == 0
    assert payments() == ["raj 5"]


def test_a_person_edits_a_program_as_python(at_terminal, planned, payments, folder, monkeypatch):
    planned()
    (folder / "plan.py").write_text('pay(to="ann", amount=5)')
    monkeypatch.setenv("VISUAL", """sh -c 'case $0 in *.py) sed -i.old /^pay/s/ann/raj/ "$0";; esac'""")
    child = at_terminal("run", "--tools", "tools.py", "--plan", "plan.py", "--approve", "plan", "--yes")
    assert converse(child, ("approve / edit / reject", "edit\n")) == 0
    assert payments() == ["raj 5"]


def test_the_demo_asks_about_a_change_that_needs_a_yes(at_terminal, served, openai_server):
    openai_server.replies = [*WIDENS]
    exchanges = [("is not among the tools", ""), ("approve / edit / reject", "a\n"), ("delivered -> refunded", "")]
    assert converse(at_terminal("demo", *served), *exchanges) == 0


def test_a_person_settles_a_doubt_and_answers_a_tool(at_terminal, planned, folder, cli):
    (folder / "drop-ann").touch()
    options = planned(pay("ann"), {"id": "c", "tool": "ask_colour"}, answer="${ann.paid} ${c}")
    child = at_terminal("run", *options, "--yes", "--thread", "t")
    exchanges = [("done / retry / fail", "d\n"), ("what it returned", '{"paid": 4}\n'), ("answer:", "teal\n")]
    assert converse(child, *exchanges) == 0
    assert cli("show", "t", "--json").json["answer"] == "4 teal"


@pytest.mark.parametrize(("key", "status"), [("\x03", 130), ("\x04", 3)])
def test_leaving_a_prompt_leaves_its_question_open(at_terminal, planned, payments, cli, key, status):
    child = at_terminal("run", *planned(pay("ann")))
    assert converse(child, ("approve / edit / reject", key), ("planroute resume", "")) == status
    assert payments() == []
    assert cli("resume", "--decision", "approve").code == 0


def test_an_mcp_server_keeps_its_state_across_approvals(at_terminal, planned, folder, cli):
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"counter": server}}))
    steps = ({"id": name, "tool": "add", "args": {"amount": amount}} for name, amount in (("a", 2), ("b", "${a}")))
    options = planned(*steps, answer="${b}")
    assert cli("check", "plan.json", "--mcp", "mcp.json").code == 0
    child = at_terminal("run", *options, "--mcp", "mcp.json", "--thread", "t")
    assert converse(child, *[("approve / edit / reject", "a\n")] * 2) == 0
    assert cli("show", "t", "--json").json["answer"] == "4"
