from decimal import Decimal

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from planroute import Limits, ScriptedModel, SetupError, create_plan_agent
from tests.executor.proposals.conftest import BOTH, CONTINUE, FILE, NO, REFUND_ALL, THREAD, YES, plan, refunds


def test_confirm_ends_the_turn_with_the_real_writes(desk):
    out = desk.send("Refund the late orders.", plan(REFUND_ALL))
    assert (out["status"], out["proposed"], desk.made, desk.reads) == ("needs_input", refunds(*BOTH), [], 1)
    assert out["answer"] == (
        "Refund 2 orders?\n\nIf you agree, I will do this:\n"
        "- Refund (order: 1; amount: 10)\n- Refund (order: 2; amount: 20)"
    )


def test_the_callers_yes_runs_them_once_with_no_model(desk):
    desk.send("Refund.", plan(REFUND_ALL))
    out = desk.send(YES)
    assert (out["status"], out["answer"], out["proposed"], desk.made) == ("completed", "Refunded.", [], BOTH)
    assert not desk.model.requests and [m.text for m in out["messages"][-2:]] == ["Yes.", "Refunded."]
    with pytest.raises(SetupError, match="No proposal waits"):
        desk.send(YES)
    assert desk.made == BOTH and desk.send("Thanks.", "You are welcome.")["status"] == "completed"


def test_a_second_answer_leaves_the_thread_as_it_was(desk):
    desk.send("Refund.", plan(REFUND_ALL))
    out, stored = desk.send(YES), [*desk.saver.list(THREAD)]
    for again in (YES, NO):
        with pytest.raises(SetupError, match="it has been answered"):
            desk.send(again)
    assert [*desk.saver.list(THREAD)] == stored and desk.send(None) == out


@pytest.mark.parametrize("saver", [None, InMemorySaver()])
def test_a_yes_on_an_empty_thread_names_the_checkpointer(desk, saver):
    desk.saver = saver
    with pytest.raises(SetupError, match="Use the checkpointer"):
        desk.send(YES)


@pytest.mark.parametrize("empty", ["", {}])
def test_a_yes_beside_an_empty_plan_is_refused_clearly(desk, empty):
    desk.send("Refund.", plan(REFUND_ALL))
    with pytest.raises(SetupError):
        desk.send({**YES, "plan": empty})
    assert desk.send(YES)["status"] == "completed" and desk.made == BOTH


def test_the_callers_no_rejects_them(desk):
    desk.send("Refund.", plan(REFUND_ALL))
    out = desk.send(NO)
    assert (out["status"], out["proposed"], desk.made, desk.model.requests) == ("rejected", [], [], [])
    with pytest.raises(SetupError):
        desk.send(YES)


def test_a_yes_in_words_costs_one_call(desk):
    desk.send("Refund.", plan(REFUND_ALL))
    out = desk.send("Ja, bitte.", CONTINUE)
    assert (out["status"], out["answer"], desk.made, len(desk.model.requests)) == ("completed", "Refunded.", BOTH, 1)


@pytest.mark.parametrize(
    ("further", "made", "answer"),
    [("mail('Hi')\nreply('Mailed.')", ["Hi"], "Mailed."), ("reply('We open at nine.')", [], "We open at nine.")],
)
def test_a_yes_with_a_further_wish_does_both_in_one_call(desk, further, made, answer):
    desk.send("Refund.", plan(REFUND_ALL))
    out = desk.send("Yes, and also this.", plan(f"continue\n{further}"))
    assert (out["answer"], desk.made, len(desk.model.requests)) == (f"Refunded.\n\n{answer}", [*BOTH, *made], 1)


def test_a_further_wish_can_be_proposed_in_its_turn(desk):
    desk.options = {"confirm": "writes"}
    desk.send("Refund.", plan(REFUND_ALL))
    out = desk.send("Yes, and mail me.", plan("continue\nmail('Hi')\nreply('Mailed.')"))
    assert out["answer"] == "Refunded.\n\nShall I make this change?\n- Mail (text: Hi)" and desk.made == BOTH
    assert desk.send(YES)["answer"] == "Mailed." and desk.made == [*BOTH, "Hi"]


def test_any_other_reply_drops_the_proposal(desk):
    desk.send("Refund.", plan(REFUND_ALL))
    assert desk.send("When do you open?", "At nine.")["proposed"] == []
    out = desk.send("Yes.", CONTINUE, "To what?")
    assert (out["answer"], desk.made) == ("To what?", [])


def test_a_changed_wish_can_use_the_plans_variables(desk):
    desk.send("Refund.", plan(REFUND_ALL))
    out = desk.send("Only the first.", plan("confirm('That one?')\nrefund(late[0]['id'], 10)\nreply('Done.')"))
    assert (out["proposed"], desk.made) == (refunds((1, 10)), [])


@pytest.mark.parametrize("late", [{1: 10, 2: 25}, {1: 10, 2: 20, 3: 5}, {2: 20}])
def test_if_the_data_has_changed_nothing_runs_and_the_user_is_asked_again(desk, late):
    desk.send("Refund.", plan(REFUND_ALL))
    desk.late = dict(late)
    out = desk.send(YES)
    assert (out["status"], out["proposed"], desk.made) == ("needs_input", refunds(*late.items()), [])
    assert out["answer"].startswith("Things have changed")
    assert desk.send(YES)["status"] == "completed" and desk.made == list(late.items())


def test_a_write_that_hangs_on_another_is_proposed_next_and_the_first_is_not_made_again(desk):
    program = "late = list_late()\nconfirm('Go?')\nr = refund(late[0]['id'], 10)\nmail(r['receipt'])\nreply('Done.')"
    out = desk.send("Refund.", plan(program))
    assert out["proposed"] == refunds((1, 10)) and "More may follow" in out["answer"]
    assert desk.send(YES)["proposed"] == [{"tool": "mail", "args": {"text": "r1"}}]
    assert desk.send(YES)["status"] == "completed" and desk.made == [(1, 10), "r1"]


def test_a_change_before_confirm_is_made_once(desk):
    desk.send("Refund.", plan(f"mail('Looking')\n{REFUND_ALL}"))
    assert desk.made == ["Looking"]
    assert desk.send(YES)["status"] == "completed" and desk.made == ["Looking", *BOTH]


def test_the_plan_runs_again_from_its_first_variables_inputs_and_random_numbers(desk):
    desk.send("Note.", plan("n = 1\nreply('Noted.')"))
    program = "import random\nn += inputs['more']\nconfirm('Go?')\nrefund(n, random.randint(1, 10**9))\nreply('Done.')"
    (call,) = desk.send({"messages": "Refund.", "inputs": {"more": 2}}, plan(program))["proposed"]
    assert desk.send(YES)["status"] == "completed" and desk.made == [(3, call["args"]["amount"])]


def test_confirm_with_no_change_after_it_only_asks(desk):
    out = desk.send("Refund.", plan("confirm('Sure?')\nreply('Refunded.')"))
    assert (out["status"], out["answer"], out["proposed"]) == ("needs_input", "Sure?", [])


def test_a_proposal_goes_with_the_messages_where_there_is_no_checkpointer(desk):
    desk.saver = None
    messages = desk.send("Refund.", plan(REFUND_ALL))["messages"]
    assert desk.send({"messages": messages, **YES})["status"] == "completed" and desk.made == BOTH


def test_a_failed_write_stops_the_agreed_plan(desk):
    desk.late = {1: -1, 2: 20}
    desk.send("Refund.", plan(REFUND_ALL))
    assert (desk.send(YES)["status"], desk.made, desk.model.requests) == ("failed", [], [])


def test_two_equal_proposals_are_two_payments(desk):
    for _ in range(2):
        desk.send("Refund.", plan("confirm('Go?')\nrefund(1, 10)\nreply('Done.')"))
        desk.send("Yes.", CONTINUE)
    assert desk.made == [(1, 10), (1, 10)]


def test_a_text_cannot_hide_a_write_or_pass_for_another(desk):
    program = r"""confirm("Just a mail? <!--\x1b[8m")
mail("Hi)\n- Nothing else\u202e")
refund(1, 10)"""
    lines = desk.send("Go.", plan(program))["answer"].split("\n")
    assert lines[0] == r"Just a mail? \<!--\x1b[8m"
    assert lines[3:] == [r'- Mail (text: "Hi)\n- Nothing else\u202e")', "- Refund (order: 1; amount: 10)"]


@pytest.mark.parametrize("given", [{"confirm": "yes"}, {**YES, "dry_run": True}, {**YES, "plan": "mail('x')"}])
def test_an_unclear_answer_is_refused_and_the_proposal_stays(desk, given):
    desk.send("Refund.", plan(REFUND_ALL))
    with pytest.raises(SetupError, match="confirm"):
        desk.send(given)
    assert desk.send(YES)["status"] == "completed"


class Crash(BaseException):
    pass


class DiesOnce(list):
    def append(self, change):
        if change == (2, 20) and not hasattr(self, "has_died"):
            self.has_died = True
            raise Crash
        super().append(change)


@pytest.mark.parametrize("again", [(YES,), ("Yes, I said.", CONTINUE)])
def test_a_yes_that_is_sent_again_after_a_crash_repeats_nothing(desk, again):
    desk.made = DiesOnce()
    desk.send("Refund.", plan("confirm('Go?')\nrefund(1, 10)\nrefund(2, 20)\nreply('Done.')"))
    with pytest.raises(Crash):
        desk.send("Yes.", CONTINUE)
    assert desk.send(*again)["__interrupt__"][0].value["args"] == {"order": 2, "amount": 20}
    out = desk.send(Command(resume={"decision": "retry"}), *again[1:])
    assert (out["status"], desk.made) == ("completed", BOTH)


def test_a_task_that_took_two_proposals_can_be_done_again(desk):
    for _ in range(2):
        desk.send({"plan": "mail(refund(1, 10)['receipt'])", "dry_run": True})
        assert [desk.send(YES)["status"] for _ in range(2)] == ["needs_input", "completed"]
    assert desk.made == [(1, 10), "r1"] * 2


def test_values_that_json_lacks_are_shown_plainly_and_arrive_whole():
    paid = []

    def pay(amount, day):
        paid.append((amount, day))

    agent = create_plan_agent(ScriptedModel([]), [pay], checkpointer=InMemorySaver())
    out = agent.invoke({"plan": "pay(Decimal('1.10'), {3})", "dry_run": True}, THREAD)
    assert out["proposed"] == [{"tool": "pay", "args": {"amount": "1.10", "day": [3]}}]
    assert out["answer"].endswith("Pay (amount: 1.10; day: 3)")
    agent.invoke(YES, THREAD)
    assert paid == [(Decimal("1.10"), {3})]


def test_a_proposal_works_in_a_node_of_a_larger_graph(desk):
    class State(MessagesState):
        proposed: list

    model = ScriptedModel([plan(REFUND_ALL), CONTINUE])
    graph = StateGraph(State).add_node("agent", create_plan_agent(model, desk.tools())).add_edge(START, "agent")
    parent = graph.compile(checkpointer=InMemorySaver())
    assert parent.invoke({"messages": "Refund."}, THREAD)["proposed"] == refunds(*BOTH)
    assert (parent.invoke({"messages": "Yes."}, THREAD)["proposed"], desk.made) == ([], BOTH)


@pytest.mark.parametrize(("late", "shown"), [({1: 10, 2: 20}, 1), ({3: 30}, 2)])
def test_the_transcript_shows_a_read_that_was_made_again_only_if_it_differs(desk, late, shown):
    desk.send("Refund.", plan(REFUND_ALL))
    desk.late = dict(late)
    desk.send(YES)
    desk.send("Thanks.", "You are welcome.")
    assert desk.model.requests[0].text.count('list_late() -> [{"id"') == shown


def test_a_model_cannot_agree_where_the_user_has_said_nothing(desk):
    desk.saver = None
    messages = desk.send("Refund, yes.", plan(REFUND_ALL))["messages"]
    assert desk.send({"messages": messages}, CONTINUE, "Shall I?")["answer"] == "Shall I?" and desk.made == []


@pytest.mark.parametrize("yes", [CONTINUE, plan("continue\nmail('Hi')\nreply('Mailed.')")])
def test_what_a_model_tries_in_place_of_an_agreed_change_is_proposed(desk, yes):
    desk.late = {1: 10, 2: -1}
    desk.send("Refund.", plan(REFUND_ALL))
    out = desk.send("Yes.", yes, plan("refund(2, 99)\nreply('Refunded.')"))
    assert (out["proposed"], desk.made) == (refunds((2, 99)), [(1, 10)])
    assert desk.send(YES)["status"] == "completed" and desk.made == [(1, 10), (2, 99)]


@pytest.mark.parametrize("supplied", [FILE, REFUND_ALL, REFUND_ALL.replace("confirm", "print")])
def test_if_nothing_is_left_to_change_the_plan_does_not_say_that_it_has(desk, supplied):
    desk.send({"plan": supplied, "dry_run": True})
    desk.late = {}
    out = desk.send(YES)
    assert (out["status"], out["proposed"], desk.made) == ("needs_input", [], [])
    assert out["answer"].startswith("Things have changed")


def test_a_plan_may_make_an_equal_change_after_each_yes(desk):
    desk.send("Pay.", plan("for n in range(3):\n    confirm(f'Part {n}?')\n    refund(1, 10)\nreply('Paid.')"))
    assert [desk.send(YES)["status"] for _ in range(3)] == ["needs_input", "needs_input", "completed"]
    assert desk.made == [(1, 10)] * 3


@pytest.mark.parametrize("option", ["confirm", "approve"])
def test_nobody_is_asked_for_more_changes_than_a_turn_can_make(desk, option):
    desk.options = {option: "writes", "limits": Limits(max_tool_calls=10)}
    out = desk.send({"plan": "for a in range(3):\n    for b in range(4):\n        refund(a, b)"})
    assert (out["status"], out["proposed"], desk.made) == ("exhausted", [], []) and "12 calls" in out["error"]


def test_a_user_who_is_asked_again_is_told_what_came_of_their_yes(desk):
    desk.send("Refund.", plan("confirm('Go?')\nrefund(1, 10)\nrefund(2, -1, fallback=lambda: mail('Sorry'))"))
    out = desk.send(YES)
    assert out["answer"].startswith("Done: refund. Failed: refund.\n\nGo?") and len(out["proposed"]) == 1


def test_the_reply_names_an_agreed_change_that_the_plan_went_past(desk):
    program = "confirm('Go?')\ntry:\n    refund(1, -1)\n    mail('Hi')\nexcept ToolError:\n    pass\nreply('Done.')"
    desk.send("Refund.", plan(program))
    assert (desk.send(YES)["answer"], desk.made) == ("Done.\n\nNote: this was not done: mail.", [])


def test_an_agreed_fallback_is_not_said_to_have_failed(desk):
    desk.options = {"confirm": ["mail"]}
    desk.send("Refund.", plan("refund(1, -1, fallback=lambda: mail('Sorry'))\nreply('Done.')"))
    assert "mail failed" not in desk.send(YES)["answer"] and desk.made == ["Sorry"]


def test_a_failed_assert_also_ends_what_a_yes_allows(desk):
    desk.send("Refund.", plan("confirm('Go?')\nassert 'paid' in refund(1, 10)\nreply('Done.')"))
    out = desk.send("Yes, and mail me.", plan("continue\nmail('Hi')"), plan("refund(2, 99)\nreply('Done.')"))
    assert (out["proposed"], desk.made) == (refunds((2, 99)), [(1, 10)])


def test_a_further_wish_outlasts_a_second_proposal_of_the_agreed_plan(desk):
    desk.send("Refund.", plan("confirm('Go?')\nmail(refund(1, 10)['receipt'])\nreply('Done.')"))
    further = "refund(2, 20)\nreply('Both are refunded.')"
    assert desk.send("Yes, and the second too.", plan(f"continue\n{further}"))["status"] == "needs_input"
    assert desk.send(YES, plan(further))["proposed"] == refunds((2, 20))
    assert desk.send(YES)["answer"] == "Both are refunded." and desk.made == [(1, 10), "r1", (2, 20)]
