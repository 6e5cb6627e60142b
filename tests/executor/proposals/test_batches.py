import pytest
from langgraph.types import Command

from tests.executor.proposals.conftest import FILE, REFUND_ALL, plan

PROGRAM = "for o in list_late():\n    refund(o['id'], o['amount'])"
APPROVE, REJECT = {"type": "approve"}, {"type": "reject", "message": "too much"}


@pytest.fixture(params=[PROGRAM, FILE], ids=["program", "file"])
def asked(desk, request):
    desk.options, desk.late = {"approve": "writes"}, {1: 10, 2: 20, 3: 30}
    return desk.send({"plan": request.param})["__interrupt__"][0].value


def decide(desk, *decisions):
    return desk.send(Command(resume={"decisions": list(decisions)}))


def edit(**args):
    return {"type": "edit", "edited_action": {"name": "refund", "args": args}}


def test_a_batch_is_one_question_in_langchains_shape(desk, asked):
    assert [(a["name"], a["args"]["order"]) for a in asked["action_requests"]] == [("refund", n) for n in (1, 2, 3)]
    assert [c["allowed_decisions"] for c in asked["review_configs"]] == [["approve", "edit", "reject"]]
    assert (asked["tool"], asked["args"]) == ("refund", {"order": 1, "amount": 10})
    out = decide(desk, APPROVE, edit(order=2, amount=5), APPROVE)
    assert (out["status"], desk.made) == ("completed", [(1, 10), (2, 5), (3, 30)])


@pytest.mark.parametrize("rejected", [{1}, {2}, {3}, {1, 2}, {1, 3}, {1, 2, 3}])
def test_the_approved_calls_are_made_and_the_rejected_are_not(desk, asked, rejected):
    out = decide(desk, *(REJECT if n in rejected else APPROVE for n in (1, 2, 3)))
    assert (out["status"], desk.made) == ("rejected", [(n, 10 * n) for n in (1, 2, 3) if n not in rejected])
    assert "too much" in out["error"]


def test_a_single_decision_means_the_first_call_alone(desk, asked):
    out = desk.send(Command(resume={"decision": "approve"}))
    assert desk.made == [(1, 10)] and len(out["__interrupt__"][0].value["action_requests"]) == 2


@pytest.mark.parametrize(
    "decisions",
    [
        [APPROVE],
        [APPROVE, APPROVE, "yes"],
        [APPROVE, APPROVE, edit(order="x")],
        [APPROVE, APPROVE, {**APPROVE, "args": {}}],
    ],
)
def test_an_answer_with_a_fault_decides_nothing(desk, asked, decisions):
    assert "error" in decide(desk, *decisions)["__interrupt__"][0].value and desk.made == []
    assert decide(desk, *[APPROVE] * 3)["status"] == "completed"


def test_only_the_calls_that_need_approval_are_listed(desk):
    desk.options = {"approve": ["refund"]}
    out = desk.send({"plan": "refund(1, 1)\nmail('Hi')\nrefund(2, 1)"})
    assert len(out["__interrupt__"][0].value["action_requests"]) == 2
    assert decide(desk, APPROVE, APPROVE)["status"] == "completed" and desk.made == [(1, 1), "Hi", (2, 1)]


def test_an_approval_serves_only_the_call_that_was_shown(desk):
    desk.options = {"approve": "writes"}
    # The preview cannot see that `alias` is `rows`.
    program = "rows = []\nalias = rows\nalias += refund(3, 1)\nrefund(4, len(rows))"
    desk.send({"plan": program})
    out = decide(desk, APPROVE, APPROVE)
    assert desk.made == [(3, 1)] and out["__interrupt__"][0].value["args"] == {"order": 4, "amount": 1}
    assert decide(desk, APPROVE)["status"] == "completed" and desk.made == [(3, 1), (4, 1)]


def test_an_operator_cannot_edit_what_the_user_has_agreed_to(desk):
    desk.options = {"approve": "writes"}
    desk.send("Refund.", plan(REFUND_ALL))
    desk.send({"confirm": True})
    assert "agreed" in decide(desk, APPROVE, edit(order=2, amount=99))["__interrupt__"][0].value["error"]
    assert decide(desk, APPROVE, APPROVE)["status"] == "completed" and desk.made == [(1, 10), (2, 20)]


def test_a_batch_ends_before_a_call_that_the_user_has_yet_to_agree_to(desk):
    desk.options = {"approve": "writes", "confirm": ["refund"]}
    out = desk.send({"plan": "mail('Hi')\nrefund(1, 1)\nrefund(2, 1)"})
    assert [each["name"] for each in out["__interrupt__"][0].value["action_requests"]] == ["mail"]
    assert len(decide(desk, APPROVE)["proposed"]) == 2
    desk.send({"confirm": True})
    assert decide(desk, APPROVE, APPROVE)["status"] == "completed" and desk.made == ["Hi", (1, 1), (2, 1)]
