"""The `report` of a turn, and the audit of its ledger."""

import copy
import json

import pytest
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from planroute import Limits, ScriptedModel, read_only, tool_call
from planroute.audit import TraceError, audit, summarize
from tests.audit import runs
from tests.audit.runs import ORDER, REFUND, STEPS, TELL, THREAD, WHO, agent, call, supplied, worker

CONTRACT = ("plan_compliance", "parameter_fidelity", "output_adherence", "fallback_share")


def figures(out, *names):
    return tuple(out["report"][name] for name in names)


def fates(out, rules="generic"):
    return [(found.step.id, found.fate) for found in audit(out, rules).steps]


def altered(out, change):
    ledger = copy.deepcopy(out["ledger"])
    change(ledger)
    return audit(ledger)


def call_of(ledger, step):
    return next(event for event in ledger if event["type"] == "call" and event["step"] == step)


@pytest.fixture(scope="module")
def faithful():
    return supplied(*STEPS)


@pytest.fixture(scope="module", params=runs.BY_MODE)
def of_each_mode(request):
    return runs.BY_MODE[request.param]()


def test_a_faithful_run_has_full_marks(faithful):
    assert figures(faithful, "structure", "order", "adherence", "all_finished") == ("kept", True, 1, True)
    assert figures(faithful, *CONTRACT) == (1, 1, 1, 0)


def test_every_mode_keeps_its_structure_and_its_saved_ledger_gives_its_report(of_each_mode):
    saved = audit(json.loads(json.dumps(of_each_mode["ledger"])))
    assert (of_each_mode["status"], saved.structure) == ("completed", "kept")
    assert saved.metrics.items() <= json.loads(json.dumps(of_each_mode["report"], allow_nan=False)).items()


def test_a_ledger_that_stops_anywhere_is_never_called_broken(of_each_mode):
    ledger = of_each_mode["ledger"]
    assert {audit(ledger[:end]).structure for end in range(1, len(ledger) + 1)} == {"unscorable", "kept"}


def test_a_ledger_with_any_event_lost_is_audited_or_refused_in_words(of_each_mode):
    ledger, refusals = of_each_mode["ledger"], []
    for lost in range(len(ledger)):
        try:
            audit({"ledger": ledger[:lost] + ledger[lost + 1 :]}).html()
        except TraceError as error:
            refusals.append(str(error))
    assert refusals
    assert all("damaged" in refusal for refusal in refusals)


def test_a_failed_step_was_tried_and_those_after_it_were_skipped():
    out = supplied(WHO, call("refund", "refund_order", order_id=1), TELL)
    assert fates(out) == [("who", "matched"), ("refund", "matched"), ("tell", "skipped")]
    assert figures(out, "structure", "order", "adherence", "plan_compliance") == ("broken", True, 1 / 3, 1 / 3)


def test_a_run_that_a_limit_cut_short_is_broken():
    out = supplied(*STEPS, limits=Limits(max_tool_calls=2))
    assert figures(out, "status", "structure", "adherence") == ("exhausted", "broken", 0.5)


def test_with_no_valid_plan_nothing_is_defined():
    out = supplied(call("a", "no_such_tool"))
    assert figures(out, "status", "structure") == ("invalid", "unscorable")
    assert figures(out, "order", "adherence", "all_finished", *CONTRACT) == (None,) * 7


def test_a_result_that_breaks_its_schema_lowers_output_adherence_for_its_tool():
    out = supplied(WHO, call("parcel", "track_parcel", order_id=7063))
    assert figures(out, "output_adherence", "plan_compliance") == (0.5, 0.5)
    fit = {tool: each["output_adherence"] for tool, each in out["report"]["by_tool"].items()}
    assert fit == {"find_customer": 1, "track_parcel": 0}


def test_a_result_counts_only_if_it_has_a_schema():
    def echo(value):
        """Give it back."""
        return value

    step = call("a", "echo", value=1)
    assert supplied(step, tools=[echo])["report"]["output_adherence"] is None
    assert supplied({**step, "expect": {"const": 1}}, tools=[echo])["report"]["output_adherence"] == 1


def test_a_default_finishes_the_step_but_the_result_did_not_fit():
    out = supplied({**call("parcel", "track_parcel", order_id=7063), "defaults": {"state": "unknown"}})
    assert figures(out, "adherence", "output_adherence", "plan_compliance") == (1, 0, 0)


def test_a_fallback_keeps_the_structure_and_shows_in_its_share():
    out = supplied(WHO, runs.by_sms_or_message())
    assert figures(out, "structure", "adherence", "fallback_share", "plan_compliance") == ("kept", 1, 0.5, 0.5)


def test_a_step_that_passes_on_a_declared_retry_is_compliant():
    failures = [TimeoutError()]

    @read_only
    def flaky(x: int) -> int:
        """Fails once."""
        if failures:
            raise failures.pop()
        return x

    out = supplied({**call("a", "flaky", x=1), "retries": 1, "backoff_s": 0}, tools=[flaky])
    assert figures(out, "tool_calls", *CONTRACT) == (2, 1, 1, 1, 0)


def test_steps_that_the_plan_itself_rules_out_are_left_out():
    each = {**call("each", "check_stock", product="${item}"), "for_each": "${inputs.none}"}
    out = supplied(WHO, {**TELL, "when": "${inputs.no}"}, each, inputs={"no": False, "none": []})
    assert fates(out) == [("who", "matched"), ("tell", "not_due"), ("each", "not_due")]
    assert figures(out, "structure", "adherence", "plan_compliance") == ("kept", 1, 1)


def test_for_each_is_one_step_that_needs_all_its_items():
    each = {**call("each", "check_stock", product="${item}"), "for_each": "${inputs.all}"}
    out = supplied(each, inputs={"all": ["mug", "kettle"]})
    assert (audit(out).plan_length, audit(out).contract["parameter_fidelity"]) == (1, (2, 2))
    assert audit([event for event in out["ledger"] if "[1]" not in event.get("key", "")]).structure == "broken"


def test_references_to_inputs_the_clock_and_json_in_text_arrive_unchanged():
    def ask(about):
        """Gives a number as text."""
        return {"id": "317"}

    tell = call("tell", "send_message", customer_id="${who.id}", text="On ${clock.today}: ${$}{x}")
    out = supplied(call("who", "ask", about="${inputs.name}"), tell, inputs={"name": "Ann"}, tools=[ask])
    assert figures(out, "status", "parameter_fidelity") == ("completed", 1)


def test_arguments_that_middleware_changes_lower_fidelity_for_that_parameter():
    @wrap_tool_call
    def shout(request, handler):
        args = {**request.tool_call["args"], "text": "REFUNDED"}
        return handler(request.override(tool_call={**request.tool_call, "args": args}))

    out = supplied(call("tell", "send_message", customer_id=317, text="Refunded"), middleware=[shout])
    assert figures(out, "status", "structure", "parameter_fidelity") == ("completed", "broken", 0.5)
    assert out["report"]["by_tool"]["send_message"]["parameters"] == {"customer_id": 1, "text": 0}


def test_a_call_that_middleware_answers_never_happened():
    @wrap_tool_call
    def pretend(request, handler):
        return ToolMessage('{"state": "fine"}', tool_call_id=request.tool_call["id"])

    out = supplied(call("parcel", "track_parcel", order_id=1), middleware=[pretend])
    assert figures(out, "status", "structure", "adherence", "parameter_fidelity") == ("completed", "broken", 0, 0)


def test_no_argument_of_a_call_that_the_gate_stops_reaches_the_tool():
    @read_only
    def guess() -> list:
        """Gives things of no stated type."""
        return ["x"]

    each = {**call("each", "latest_order", customer_id="${item}"), "for_each": "${ids}"}
    out = supplied(call("ids", "guess"), each, tools=[guess])
    assert figures(out, "structure", "parameter_fidelity") == ("broken", 0)


def test_a_paused_turn_has_no_verdict_and_a_persons_edit_amends_the_plan():
    graph = agent(checkpointer=InMemorySaver(), approve="writes")
    paused = audit(graph.invoke({"plan": {"steps": [WHO, ORDER, REFUND], "answer": "Done."}}, THREAD))
    assert (paused.structure, paused.adherence, paused.steps[-1].fate) == ("unscorable", None, "pending")
    out = graph.invoke(Command(resume={"decision": "edit", "args": {"order_id": 7041}}), THREAD)
    assert figures(out, "structure", "parameter_fidelity", "plan_compliance") == ("kept", 2 / 3, 2 / 3)


def test_a_new_turn_is_not_charged_with_the_steps_of_an_unfinished_one():
    graph = agent(checkpointer=InMemorySaver(), approve=["send_message"])
    graph.invoke({"plan": {"steps": STEPS, "answer": "Done."}}, THREAD)
    out = graph.invoke({"plan": {"steps": [WHO], "answer": "Done."}}, THREAD)
    assert "unfinished" in [event["type"] for event in out["ledger"]]
    assert fates(out) == [("who", "matched")]


def test_a_revision_replaces_what_had_not_run_and_the_failure_stays():
    out = runs.sequential()
    assert fates(out) == [("who", "matched"), ("stock", "dropped"), *((step["id"], "matched") for step in STEPS)]
    assert figures(out, "structure", "adherence", "dropped_steps") == ("kept", 4 / 5, 1)


def test_after_a_switch_of_mode_the_first_modes_failure_still_counts():
    model = ScriptedModel(
        declare={"ranking": ["predefined", "sequential"]},
        plan=[
            {
                "steps": [
                    call("wrong", "find_customer", name="Anne"),
                    call("tell", "send_message", customer_id=317, text="Hi"),
                ]
            },
            {"steps": [WHO]},
        ],
        replan={"decision": "finish", "answer": "Done."},
    )
    out = agent(model).invoke({"messages": "Refund it."})
    assert fates(out) == [("wrong", "matched"), ("tell", "dropped"), ("who", "matched")]
    assert figures(out, "mode", "status", "adherence") == ("sequential", "completed", 0.5)


def test_a_reused_write_counts_as_made():
    refund = call("refund", "refund_order", order_id=7077)
    again = {"decision": "revise", "steps": [{**refund, "id": "again"}]}
    model = ScriptedModel(plan={"steps": [refund]}, replan=[again, {"decision": "finish", "answer": "Done."}])
    out = agent(model).invoke({"messages": "Refund it.", "mode": "sequential"})
    assert figures(out, "tool_calls", "plan_length", "structure", "plan_compliance") == (1, 2, "kept", 1)


def test_a_tree_is_measured_by_its_leaves():
    assert fates(runs.hierarchical()) == [("facts/who", "matched"), ("facts/parcel", "matched"), ("refund", "matched")]


def test_search_is_measured_on_the_real_calls_of_its_winner_and_has_no_order():
    out = runs.search()
    assert [action.tool for action in audit(out).trace.actions] == [step["tool"] for step in STEPS]
    assert figures(out, "tool_calls", "plan_length", "order") == (11, 4, None)


def goal_run(goal, tools, *calls, extra=()):
    model = ScriptedModel(work=worker(job=calls))
    return supplied({"id": "job", "goal": goal, "tools": tools}, model=model, tools=extra)


def test_a_worker_that_says_done_without_making_the_change_breaks_the_structure():
    tools, looks = ["latest_order", "refund_order"], tool_call("latest_order", customer_id=317)
    idle = goal_run("Refund the order", tools, looks)
    assert figures(idle, "status", "structure", "adherence") == ("completed", "broken", 0)
    assert goal_run("Find the latest order", tools, looks)["report"]["structure"] == "kept"


def test_a_worker_that_reaches_for_another_tool_is_not_compliant():
    calls = tool_call("refund_order", order_id=7077), tool_call("find_customer", name="Ann")
    assert figures(goal_run("Find Ann", ["find_customer"], *calls), "structure", "plan_compliance") == ("kept", 0)


def test_a_benchmarks_rules_read_what_a_worker_did_with_its_one_tool():
    def act(command: str) -> str:
        """Play."""
        return "OK"

    def verdict(command):
        out = goal_run("Take the mug", ["act"], tool_call("act", command=command), extra=[act])
        return audit(out, "alfworld").structure

    assert (verdict("take mug 1 from desk 1"), verdict("go to desk 1")) == ("kept", "broken")


def test_reads_that_overtake_each_other_are_in_order():
    slow = call("slow", "track_parcel", order_id=1, seconds=0.05)
    out = supplied(slow, call("then", "check_stock", product="mug") | {"when": "${slow}"}, WHO)
    assert [event["step"] for event in out["ledger"] if event["type"] == "call"] == ["slow", "who", "then"]
    assert figures(out, "structure", "order") == ("kept", True)


@pytest.mark.parametrize(("early", "late"), [("tell", "refund"), ("order", "who")])
def test_a_change_made_early_or_a_read_ahead_of_its_input_is_out_of_order(faithful, early, late):
    def swap(ledger):
        ledger.insert(ledger.index(call_of(ledger, late)), ledger.pop(ledger.index(call_of(ledger, early))))

    found = altered(faithful, swap)
    assert (found.structure, found.order) == ("broken", False)


@pytest.mark.parametrize("change", [{"tool": "restock"}, {"args": {"order_id": 7041}}])
def test_a_call_other_than_the_planned_one_does_not_count_whatever_the_step_says(faithful, change):
    found = altered(faithful, lambda ledger: call_of(ledger, "refund").update(change))
    assert (found.structure, found.adherence, found.contract["parameter_fidelity"]) == ("broken", 0.75, (4, 5))


def test_calls_made_in_no_steps_name_are_matched_by_the_rules(faithful):
    def flatten(ledger):
        ledger[:] = [event for event in ledger if event["type"] != "step"]
        for step in STEPS:
            call_of(ledger, step["id"]).update(plan="loop", step="loop")
        [*(event for event in ledger if event["type"] == "call")][2]["tool"] = "restock"

    assert [each.fate for each in altered(faithful, flatten).steps] == ["matched", "matched", "skipped", "matched"]


def test_a_ledger_of_a_newer_version_asks_for_an_upgrade(faithful):
    with pytest.raises(TraceError, match="Upgrade planroute"):
        altered(faithful, lambda ledger: (ledger[0].update(version=99), ledger.append({"type": "novel"})))


def test_many_runs_pool_their_counts_and_leave_undefined_ones_out(faithful):
    failed, invalid = supplied(call("refund", "refund_order", order_id=1), WHO), supplied(call("a", "no_such_tool"))
    found = summarize(map(audit, [faithful, failed, invalid])).metrics
    assert found["verdicts"] == {"kept": 1, "broken": 1, "unscorable": 1}
    assert (found["kept"], found["adherence"], found["plan_compliance"]) == (0.5, 0.5, 4 / 6)
    assert found["by_mode"] == {"predefined": {"kept": 0.5, "runs": 2}}
    assert [each["kept"] for each in found["by_length"].values()] == [0, 1, None, None, None]


def test_a_plan_that_a_person_rejects_before_any_call_is_not_held_against_the_agent(world):
    asking = world.agent(checkpointer=InMemorySaver(), approve="plan")
    asking.invoke({"plan": {"steps": [call("tell", "sms", to="x")]}}, THREAD)
    out = asking.invoke(Command(resume={"decision": "reject"}), THREAD)
    assert figures(out, "status", "structure", "plan_compliance") == ("rejected", "unscorable", None)
    assert "rejected" in audit(out).html()
