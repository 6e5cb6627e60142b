"""The turn of a yes knows what the user had asked for."""

import pytest
from langchain.agents.middleware import after_agent
from langchain_core.messages import HumanMessage

from planroute import Faults, plan_from_run
from planroute.audit import audit
from tests.executor.proposals.conftest import REFUND_ALL, YES, plan


def test_a_confirmed_run_is_saved_and_audited_with_the_task_that_led_to_it(desk):
    desk.options = {"confirm": "writes"}
    desk.send("Refund 15 for order 2.", plan('refund(2, 15)\nreply("Done.")'))
    out = desk.send(YES)
    with pytest.raises(Faults, match="it calls refund, so give the run's tools"):
        plan_from_run(out)
    desk.send({"plan": plan_from_run(out, desk.tools()), "inputs": {"order": 1, "amount": 7}})
    assert desk.send(YES)["status"] == "completed" and desk.made == [(2, 15), (1, 7)]
    assert audit(out).trace.task == "Refund 15 for order 2."


def test_a_proposal_keeps_no_copy_of_a_request_that_a_hook_has_redacted(desk):
    @after_agent
    def redact(state, runtime):
        asked = state["messages"][0]
        return {"messages": [HumanMessage(asked.text.replace("ann@example.com", "someone"), id=asked.id)]}

    desk.options = {"middleware": [redact]}
    out = desk.send("Refund ann@example.com.", plan(REFUND_ALL))
    assert out["proposed"] and "ann@" not in repr(out["messages"])
    assert audit(desk.send(YES)).trace.task == "Refund someone."


def test_the_request_outlasts_a_second_proposal_and_gains_a_further_wish(desk):
    desk.send("Refund.", plan(REFUND_ALL))
    desk.late[3] = 30
    assert desk.send(YES)["proposed"]
    out = desk.send("Yes, and mail me.", plan("continue\nmail('Hi')\nreply('Mailed.')"))
    assert audit(out).trace.task == "Refund.\n\nYes, and mail me."
