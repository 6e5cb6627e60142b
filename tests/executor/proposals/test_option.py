"""The option `confirm`, which has changes proposed whatever the model writes."""

import pytest

from planroute import ScriptedModel, SetupError, create_plan_agent, tool_call
from tests.executor.proposals.conftest import CONTINUE, YES, plan, refunds


@pytest.mark.parametrize("rule", ["writes", ["refund"], lambda call: call["args"].get("amount", 0) > 5])
def test_the_option_holds_whatever_the_model_writes(desk, rule):
    desk.options = {"confirm": rule}
    program = plan("refund(1, 10)\nreply('Refunded.')")
    assert desk.send("Refund.", program)["answer"] == "Shall I make this change?\n- Refund (order: 1; amount: 10)"
    assert desk.send("Yes.", plan("refund(1, 99)\nreply('Refunded.')"))["proposed"] == refunds((1, 99))
    assert desk.made == [] and desk.send("Yes.", CONTINUE)["answer"] == "Refunded." and desk.made == [(1, 99)]


def test_the_option_leaves_other_calls_alone(desk):
    desk.options = {"confirm": ["refund"]}
    assert desk.send("Mail.", plan("mail('Hi')\nreply('Sent.')"))["status"] == "completed"


WORKER = {"work": tool_call("refund", order=1, amount=10)}


SCRIPTS = {
    "predefined": {"plan": "goal('Refund it.', tools=[refund])\nreply('Done.')", **WORKER},
    "sequential": {"plan": "x = list_late()", "replan": "refund(1, 10)\nreply('Done.')"},
    "hierarchical": {"orchestrate": {"subgoals": [{"id": "a", "goal": "Refund it.", "tools": ["refund"]}]}, **WORKER},
    "search": {
        "propose": {"approaches": ["a", "b"]},
        "plan": "refund(1, 10)\nreply('Done.')",
        "rubric": {"criteria": [{"question": "Done?", "critical": True}]},
        "judge": {"met": [True]},
    },
}


@pytest.mark.parametrize("mode", SCRIPTS)
def test_the_option_holds_in_every_mode_and_in_goals(desk, mode):
    desk.options = {"confirm": "writes"}
    out = desk.send({"messages": "Refund.", "mode": mode}, **SCRIPTS[mode])
    assert (out["status"], out["proposed"], desk.made) == ("needs_input", refunds((1, 10)), [])
    out = desk.send(YES, "Done.")
    assert (out["status"], out["answer"], desk.made) == ("completed", "Done.", [(1, 10)])


@pytest.mark.parametrize("rule", ["plan", "list_late", "refnud"])
def test_the_option_takes_only_changes(desk, rule):
    with pytest.raises(SetupError, match="confirm takes"):
        create_plan_agent(ScriptedModel([]), desk.tools(), confirm=rule)


def test_a_mistyped_tool_to_confirm_is_refused_with_the_nearest_name(desk):
    with pytest.raises(SetupError, match="did you mean 'refund'"):
        create_plan_agent(ScriptedModel({}), desk.tools(), confirm=["refnd"])
