import pytest

from planroute import ScriptedModel
from planroute.planner.agreement import is_bare_yes


@pytest.mark.parametrize(("text", "agrees"), [("Yes!", True), (" ok. ", True), ("ok?", False), ("y?", False)])
def test_a_question_is_no_bare_yes(text, agrees):
    assert is_bare_yes(text) == agrees


def test_a_replanner_cannot_add_a_kind_of_write_to_a_supplied_plan(world):
    model = ScriptedModel(replan="pay(7, 5)\nreply('Paid.')")
    out = world.agent(model).invoke({"plan": "ann = find_user('Ann')", "mode": "sequential"})
    assert (out["status"], world.called("pay")) == ("needs_input", [])
