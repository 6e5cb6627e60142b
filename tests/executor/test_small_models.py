"""A small model's changes are shown before they are made. The model is scripted, and ignores its grammar."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from planroute import Method, ScriptedModel, tool_call
from tests.world import THREAD, question


class Small(ScriptedModel):
    takes_grammar: bool = True


@pytest.mark.parametrize("unattended", [False, True])
def test_its_workers_change_waits_for_a_person_unless_the_run_is_unattended(world, unattended):
    model = Small(work=[tool_call("pay", user_id=7, amount=5), "Paid."])
    agent = world.agent(model, checkpointer=InMemorySaver(), method=Method(unattended=unattended))
    out = agent.invoke({"plan": "goal('Pay user 7 the amount 5.', tools=[pay])"}, THREAD)
    assert world.called("pay") == ([(7, 5)] if unattended else [])
    assert unattended or "often gets such changes wrong" in question(out)["reason"]


def test_it_is_not_asked_for_more_after_two_programs_that_changed_things(world):
    models = {"replan": Small(replan='# It asks for a change: sms.\nsms(to="ann")')}
    model = ScriptedModel(plan="pay(7, 5)", reply="Paid and told.")
    agent = world.agent(model, models=models, method=Method(unattended=True))
    out = agent.invoke({"messages": "Pay ann and tell her by sms.", "mode": "sequential"})
    assert (out["answer"], world.called("sms")) == ("Paid and told.", [("ann",)])
