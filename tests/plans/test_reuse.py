import json
from datetime import UTC, datetime
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from planroute import Faults, ScriptedModel, Shop, create_plan_agent, plan_from_run, read_only, tool_call
from tests.world import THREAD, answer, follow, roles, script, step

TASK = "Refund Ann's last order and tell her."
WHO = step("who", "find_customer", name="Ann")
ORDER = step("order", "latest_order", customer_id="${who.customer_id}")
ORDERS = step("orders", "list_orders", customer_id="${who.customer_id}")
REFUND = step("refund", "refund_order", order_id="${order.order_id}")


def tell(text, id="tell"):
    return step(id, "send_message", customer_id="${who.customer_id}", text=text)


def ran(model, mode="predefined", task=TASK, **given):
    out = create_plan_agent(model, environment=Shop()).invoke({"messages": task, "mode": mode, **given})
    assert out["status"] == "completed", out["error"]
    return out


def revised(first, *revisions, task=TASK, **more):
    """A sequential run whose replanner writes each revision when it is asked, having seen the results."""
    left = list(revisions)

    def replan(request):
        return {"decision": "revise", "steps": left.pop(0)} if left else follow(request)

    return ran(script(*first, replan=replan, **more), "sequential", task)


def reused(run, **options):
    return json.loads(json.dumps(plan_from_run(run, environment=Shop(), **options)))


def refusal(run, **options):
    with pytest.raises(Faults) as raised:
        reused(run, **options)
    return str(raised.value)


def rerun(plan, model=None, **inputs):
    """The refunds and messages of a new shop. Without a model, any model call would raise."""
    shop = Shop()
    out = create_plan_agent(model or ScriptedModel({}), environment=shop).invoke({"plan": plan, "inputs": inputs})
    assert out["status"] == "completed", out["error"]
    refunds = [row["order_id"] for row in shop.query("SELECT * FROM refunds")]
    return refunds, [(row["customer_id"], row["text"]) for row in shop.query("SELECT * FROM messages")]


def worker(request):
    """Finds the customer that its goal names, or refunds the last order of the one it was shown."""
    last, goal = request.messages[-1], request.messages[1].text.rpartition("Your goal is only this:")[2]
    if last.type == "tool" and last.name != "latest_order":
        return tool_call("end_step", outcome="done", result=last.text)
    if last.type == "tool":
        return tool_call("refund_order", order_id=json.loads(last.text)["order_id"])
    if "find_customer" in request.tools:
        return tool_call("find_customer", name="Raj" if "Raj" in goal else "Ann")
    return tool_call("latest_order", customer_id=482 if "482" in request.text else 317)


@pytest.mark.parametrize("mode", ["predefined", "sequential", "search"])
def test_a_run_of_call_steps_runs_on_a_new_input_with_no_model(mode):
    out = ran(script(WHO, ORDER, REFUND, tell("Ann, we refunded ${refund.order_id}.")), mode)
    plan = reused(out)
    assert plan == reused(out["ledger"]) and plan["inputs"] == {"name": {"type": "string"}}
    assert rerun(plan, name="Raj") == ([7085], [(482, "Raj, we refunded 7085.")])


def test_of_a_search_only_the_winner_is_kept():
    plans = {1: [WHO, tell("no way")], 2: [WHO, ORDER, REFUND]}
    model = script(
        plan=lambda request: {"steps": plans[request.candidate]},
        judge=lambda request: {"met": [request.candidate == 2]},
    )
    assert rerun(reused(ran(model, "search")), name="Raj") == ([7085], [])


def test_a_tree_becomes_goal_steps_whose_workers_choose_anew():
    changes = ["latest_order", "refund_order"]
    tree = {
        None: [
            {"id": "a", "goal": "Look up Ann", "tools": ["find_customer"], "split": True},
            {"id": "b", "goal": "Refund the last order of ${a}", "tools": changes},
        ],
        "a": [{"id": "find", "goal": "Find the customer", "tools": ["find_customer"]}],
    }
    plan = reused(ran(script(orchestrate=lambda r: {"subgoals": tree[r.step]}, work=worker), "hierarchical"))
    assert [each["id"] for each in plan["steps"]] == ["a_find", "b"] and "Ann" not in json.dumps(plan)
    model = ScriptedModel(work=worker)
    assert rerun(plan, model, name="Raj") == ([7085], [])
    assert set(roles(model)) == {"work"}


def test_values_that_a_replanner_copied_become_references():
    copied = [
        step("refund", "refund_order", order_id=7077),
        step("tell", "send_message", customer_id=317, text="Dear Ann Lee, your kettle (#7077) is refunded."),
    ]
    plan = reused(revised([WHO, ORDER], copied))
    assert rerun(plan, name="Raj") == ([7085], [(482, "Dear Raj Patel, your mug (#7085) is refunded.")])


def test_a_greeting_that_a_tool_echoes_is_no_name():
    assert rerun(reused(ran(script(WHO, tell("Hi Ann")))), name="Raj")[1] == [(482, "Hi Raj")]


def test_an_amount_is_traced_in_any_spelling():
    plan = reused(revised([WHO, ORDER], [tell("You get $34.50 back.")]))
    assert rerun(plan, name="Raj")[1] == [(482, "You get $48.0 back.")]


def test_an_id_in_a_goal_becomes_a_reference():
    goal = {"id": "g", "goal": "Refund the last order of customer 317", "tools": ["latest_order", "refund_order"]}
    plan = reused(revised([WHO], [goal], work=worker))
    assert plan["steps"][1]["goal"].startswith("Refund the last order of customer ${who.customer_id}\n")


@pytest.mark.parametrize(
    ("first", "then", "said"),
    [
        ([WHO, ORDERS], step("r", "refund_order", order_id=7077), "7077 may be ${orders.1.order_id}, an item"),
        ([WHO, ORDERS], step("r", "refund_order", order_id="${orders.1.order_id}"), "picked from this run's list"),
        ([WHO, ORDER], tell("We owe you 69."), "69 is neither an input nor"),
        ([WHO, ORDER], tell("Dear Ms Lee, sorry."), "'Lee' is neither"),
        ([WHO, ORDER], tell("Lee, sorry."), "'Lee' is neither"),
        ([WHO, ORDER], tell("It comes by 2031-05-04."), "'2031-05-04' is neither"),
        ([WHO, ORDER, step("s", "check_stock", product="${order.product}")], tell("It was 34.5."), "or ${s.price}"),
        ([WHO, ORDER], tell("订单7077退款69元"), "69"),
        ([WHO, ORDER], step("s", "restock", product="${order.product}", quantity=1), "${order.quantity} or a constant"),
        ([WHO], step("s", "check_stock", product="teapot"), "'teapot' is neither"),
        ([WHO, ORDER], {**tell("all is well"), "when": "${order.total}", "defaults": {"x": 7077}}, "a default cannot"),
    ],
)
def test_a_value_that_cannot_be_traced_is_refused_by_name(first, then, said):
    assert said in refusal(revised(first, [then]))


def test_an_id_that_only_a_worker_saw_is_refused():
    goal = {"id": "g", "goal": "Find the order", "tools": ["latest_order"]}
    work = [tool_call("latest_order", customer_id=317), "It is order 7077."]
    assert "step r: 7077 is neither" in refusal(revised([goal], [step("r", "refund_order", order_id=7077)], work=work))


def test_a_person_names_inputs_and_keeps_constants():
    out = ran(script(WHO, tell("Use code SAVE20 within 14 days.")))
    assert "'SAVE20'" in refusal(out) and "14 is" in refusal(out)
    plan = reused(out, inputs={"customer": "Ann", "code": "SAVE20"}, keep=[14])
    assert rerun(plan, customer="Mia", code="HELLO")[1] == [(659, "Use code HELLO within 14 days.")]
    assert "input code: no step holds 'SAVE21'" in refusal(out, inputs={"code": "SAVE21"}, keep=[14, "SAVE20"])


def test_equal_numbers_in_the_task_stay_two_inputs(world):
    out = world.agent(script(step("p", "pay", user_id=5, amount=5))).invoke({"messages": "Pay 5 to user 5."})
    world.agent().invoke({"plan": plan_from_run(out, world.tools), "inputs": {"user_id": 8, "amount": 2.5}})
    assert world.called("pay") == [(5, 5), (8, 2.5)]


def test_a_small_id_that_equals_a_number_of_the_task_is_not_taken_for_it(world):
    model = script(step("who", "find_user", name="Ann"), step("p", "pay", user_id=7, amount=7))
    out = world.agent(model).invoke({"messages": "Pay Ann 7."})
    with pytest.raises(Faults, match=r"or \$\{who.id\}"):
        plan_from_run(out, world.tools)
    plan = plan_from_run(out, world.tools, inputs={"amount": 7})
    assert plan["steps"][1]["args"] == {"user_id": "${who.id}", "amount": "${inputs.amount}"}


def test_the_old_reference_time_is_not_kept():
    today = datetime.now(UTC).date().isoformat()
    window = step("w", "time_window", unit="week", offset=-1)
    plan = reused(ran(script(WHO, window, tell(f"As of {today}, since ${{w.start}}."))))
    assert not plan.keys() & {"now", "timezone"}
    (_, text), *_ = rerun({**plan, "now": "2020-01-15T12:00:00Z"}, name="Ann")[1]
    assert text == "As of 2020-01-15, since 2020-01-06T00:00:00+00:00."


def test_a_condition_is_not_compared_with_itself():
    late = {**REFUND, "when": {"value": "${order.status}", "fits": {"const": "delivered"}}}
    plan = reused(revised([WHO, ORDER], [late]))
    assert (rerun(plan, name="Ann")[0], rerun(plan, name="Raj")[0]) == ([7077], [])


def test_a_write_that_a_revision_listed_again_is_made_once():
    again = [{**tell("all is well"), "id": "again"}, tell("that was ${again.message_id}", "after")]
    plan = reused(revised([WHO, tell("all is well"), ORDER], again))
    assert rerun(plan, name="Raj")[1] == [(482, "all is well"), (482, "that was 1")]


def test_a_run_that_switched_modes_gives_the_steps_of_both_and_no_failed_one():
    first = [WHO, ORDER, REFUND, step("bad", "check_stock", product="Ann")]
    model = script(plan=[{"steps": first}, {"steps": [WHO, ORDER, REFUND, tell("refunded ${refund.order_id}")]}])
    out = ran(model, None)
    assert len(out["dispatches"]) == 2
    plan = reused(out)
    assert "left out: bad" in plan["note"]
    assert rerun(plan, name="Raj") == ([7085], [(482, "refunded 7085")])


def test_a_change_by_a_step_that_failed_is_not_dropped_in_silence():
    goal = {"id": "g", "goal": "Refund it", "tools": ["refund_order"]}
    work = [tool_call("refund_order", order_id=7077), tool_call("end_step", outcome="failed", result="stuck")]
    assert "it made refund_order(order_id=7077) and did not finish" in refusal(revised([goal], [WHO], work=work))


def test_what_a_person_edited_is_what_is_kept():
    model = script(WHO, tell("too bad"))
    agent = create_plan_agent(model, environment=Shop(), checkpointer=InMemorySaver(), approve="writes")
    agent.invoke({"messages": TASK}, THREAD)
    out = answer(agent, "edit", args={"customer_id": 317, "text": "Sorry, Ann."})
    assert rerun(reused(out), name="Raj")[1] == [(482, "Sorry, Raj.")]


def test_a_callers_plan_keeps_its_constants_and_its_inputs():
    steps = [step("who", "find_customer", name="${inputs.who}"), tell("Gate 12 opens on Monday, Ann.")]
    given = {"steps": steps, "answer": "ok", "now": "2020-01-01T00:00:00Z"}
    plan = reused(ran(ScriptedModel({}), task=[], plan=given, inputs={"who": "Ann"}))
    assert plan["steps"] == steps and list(plan["inputs"]) == ["who"] and "now" not in plan


def test_a_run_that_did_not_complete_is_refused(world):
    assert "this one is invalid" in refusal(world.run(step("a", "nope")))


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({}, "input name: expected string, got nothing"),
        ({"name": 5}, "input name: expected string, got 5"),
        ({"name": "Raj", "amount": 5}, "input amount: expected no such field"),
    ],
)
def test_inputs_must_be_the_declared_ones(inputs, said):
    plan = reused(ran(script(WHO)))
    out = create_plan_agent(ScriptedModel({}), environment=Shop()).invoke({"plan": plan, "inputs": inputs})
    assert out["status"] == "invalid" and said in out["error"]


def test_the_check_says_how_tools_have_changed_before_anything_runs(world):
    steps = [step("who", "find_user", name="Ann"), step("tell", "sms", to="${who.email}")]
    plan = plan_from_run(world.agent(script(*steps)).invoke({"messages": "Text Ann."}), world.tools)
    calls = []

    class User(TypedDict):
        id: str
        mail: str

    def find_user(name: str, exact: bool = False) -> User:
        calls.append(name)

    out = create_plan_agent(ScriptedModel({}), [find_user]).invoke({"plan": plan, "inputs": {"name": "Bo"}})
    assert (out["status"], calls) == ("invalid", [])
    for change in (
        "find_user has changed: effect was read, and is now write",
        "result.id was integer, and is now string",
        "result.email is gone",
        "args.exact is new (boolean = false)",
        "there is no tool 'sms'",
    ):
        assert change in out["error"]


def test_a_new_description_is_no_change(world):
    plan = plan_from_run(world.run(step("a", "echo", value=1)), world.tools)

    @read_only
    def echo(value):
        """Quite other words."""
        return value

    assert create_plan_agent(ScriptedModel({}), [echo]).invoke({"plan": plan})["status"] == "completed"
