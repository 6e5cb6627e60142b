import pytest

from tests.cli.steps import assert_in_order
from tests.openai_server import Status, calls, tagged

PROGRAM = """who = find_customer(name="Ann")
order = latest_order(customer_id=who["customer_id"])
refund = refund_order(order_id=order["order_id"])
reply(f"Refunded {refund['amount']}.")"""
PLAN = tagged(PROGRAM)
WIDENS = [tagged('who = find_customer(name="Ann")', mode="sequential"), PLAN]


def test_the_demo_shows_mode_plan_steps_answer_and_the_changed_rows(cli, served, openai_server, tmp_path):
    openai_server.replies = [tagged(PROGRAM, mode="predefined", reason="The steps are known.")]
    ran = cli("demo", *served)
    assert ran.code == 0
    assert_in_order(
        ran.out,
        "Refund Ann's last order and tell her.",
        "predefined, declared by the model: The steps are known.",
        '3: refund = refund_order(order_id=order["order_id"])',
        "3: refund_order(order_id=7077)",
        "Refunded 34.5.",
        "completed 3 tool calls, 1 model call, 110 tokens",
        "orders 7077: status delivered -> refunded",
        "refunds: added",
    )
    assert not (tmp_path / "data").exists()


def test_json_holds_the_result_and_the_changed_rows(cli, served, openai_server):
    openai_server.replies = [PLAN]
    result = cli("demo", "Refund Ann.", "--mode", "predefined", "--json", *served).json
    assert (result["status"], result["answer"], result["question"]) == ("completed", "Refunded 34.5.", None)
    assert result["ledger"][0]["task"] == "Refund Ann."
    assert result["outputs"]["order"]["order_id"] == 7077
    assert result["dispatches"][0]["chosen_by"] == "caller"
    assert [change["tool"] for change in result["changing_calls"]] == ["refund_order"]
    assert result["changes"][-1] == {
        "table": "refunds",
        "before": None,
        "after": {"refund_id": 1, "order_id": 7077, "amount": 34.5},
    }


def test_sequential_shows_repairs_failures_and_revisions(cli, served, openai_server):
    openai_server.replies = [
        tagged('find_client(name="Ann")'),
        tagged('find_customer(name="Anne")'),
        tagged('find_customer(name="Ann")'),
        "Found her.",
    ]
    ran = cli("demo", "--mode", "sequential", *served)
    assert_in_order(ran.out, "repair", "find_client", "failed", "revision 1", "2: find_customer(", "nothing changed")


def test_without_a_terminal_a_change_that_needs_a_yes_is_shown_and_not_made(cli, served, openai_server):
    openai_server.replies = [*WIDENS]
    ran = cli("demo", "--json", *served)
    assert (ran.code, ran.json["changes"], ran.json["question"]["ask"]["tool"]) == (3, [], "refund_order")
    assert_in_order(ran.err, "order_id = 7077", "is not among the tools", "at a terminal")


def test_hierarchical_shows_subgoals_and_their_calls(cli, served, openai_server):
    subgoal = {"id": "a", "goal": "Refund Ann", "tools": ["refund_order"], "needs": [], "split": True}
    openai_server.replies = {
        "split": [{"subgoals": [subgoal]}, {"subgoals": [{**subgoal, "id": "b", "goal": "Pay", "split": False}]}],
        "tools": [calls("refund_order", order_id=7077), "Paid."],
        "text": "All done.",
    }
    ran = cli("demo", "--mode", "hierarchical", *served)
    assert_in_order(ran.out, "a: Refund Ann", "subgoals  of a", "a/b: Pay", "a/b: refund_order(", "completed")


def test_search_shows_candidates_scores_and_the_winner(cli, served, openai_server):
    openai_server.replies = {
        "proposal": {"approaches": ["By name", "By email"]},
        "rubric": {"criteria": [{"question": "Is it refunded?", "critical": True}]},
        "plan": PLAN,
        "verdict": {"reason": "It is.", "met": [True]},
    }
    ran = cli("demo", "--mode", "search", *served)
    assert "Is it refunded? (critical)" in ran.out
    assert_in_order(ran.out, "2: By email", "[2] 3: refund", "(on a copy)", "candidate 2: 1 of 1", "winner", "for real")


def test_a_turn_that_does_not_complete_exits_with_1(cli, served, openai_server):
    openai_server.replies = [tagged('ask("Which order?")')]
    ran = cli("demo", "--mode", "predefined", *served)
    assert ran.code == 1
    assert_in_order(ran.out, "Which order?", "needs_input")


def test_markup_and_escape_sequences_stay_text(cli, served, openai_server):
    text = "[bold]x[/nothing] :smile: \x1b[2J\x9b\u202e"
    openai_server.replies = [
        tagged(f"print({text!r})\nreply({text!r})", mode="predefined", reason=f"{text}\ncompleted")
    ]
    ran = cli("demo", text, *served)
    assert ran.out.count(r"[bold]x[/nothing] :smile: \x1b[2J\x9b\u202e") >= 3
    assert not {"\x1b", "\x9b", "\u202e"} & set(ran.out)
    assert ran.out.count("\ncompleted") == 1


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--mode", "quick"], "Unknown mode 'quick'"),
        ([" "], "The task is empty"),
        (["--model", "gpt"], "names no model"),
        (["--model", "openai:gpt"], "OPENAI_API_KEY"),
        (["--base-url", "http://127.0.0.1:1/v1"], "--model openai:NAME"),
    ],
)
def test_a_mistake_in_the_set_up_is_one_line(cli, args, cause):
    ran = cli("demo", "--json", *args)
    assert ran.code == 2
    assert cause in ran.json["error"]
    assert ran.err == f"planroute: {ran.json['error']}\n"


def test_a_refused_key_is_not_printed(cli, served, openai_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2-hunter2")
    openai_server.replies = lambda request: Status(401, "Incorrect key hunter2-hunter2")
    ran = cli("demo", *served)
    assert ran.code == 2
    assert "hunter2" not in ran.out + ran.err
