"""A small model's changes are shown before they are made. The model is scripted, and ignores its grammar."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from planroute import Method, ScriptedModel, create_plan_agent, tool_call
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


def test_it_is_not_asked_for_more_after_two_programs_that_changed_things():
    sent = []

    def send(to: str) -> dict:
        sent.append(to)
        return {"sent": to}

    small = Small(replan='# It asks for a change: send.\nsend(to="raj")')
    model = ScriptedModel(plan="send('ann')", reply="Both are told.")
    agent = create_plan_agent(model, [send], models={"replan": small}, method=Method(unattended=True))
    out = agent.invoke({"messages": "Tell ann and raj.", "mode": "sequential"})
    assert (out["answer"], sent, len(small.requests)) == ("Both are told.", ["ann", "raj"], 1)
