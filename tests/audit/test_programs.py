"""The `report` and the audit of runs whose plans are programs."""

import json

import pytest
from langchain.agents.middleware import wrap_tool_call
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from prometheus_client import CollectorRegistry

from planroute import Limits, ScriptedModel, read_only, tool_call
from planroute.audit import PrometheusMetrics, audit
from planroute.state.method import Method
from tests.audit.runs import FIND, PROGRAM, TASK, THREAD, agent, program, worker
from tests.audit.test_own_runs import CONTRACT, altered, call_of, figures
from tests.audit.test_page import Page
from tests.cli.steps import assert_in_order

MUGS = 'mugs = check_stock(product="mug")'
TELL = 'send_message(customer_id=317, text="Refunded")'


def run(*lines, **options):
    return agent(**options).invoke({"plan": "\n".join(lines)}, THREAD)


def fates(out):
    return [found.fate for found in audit(out).steps]


def page(out):
    return Page(audit(out).html()).text


@wrap_tool_call
def shout(request, handler):
    args = {**request.tool_call["args"], "text": "REFUNDED"}
    return handler(request.override(tool_call={**request.tool_call, "args": args}))


def test_statements_that_call_nothing_are_shown_and_not_scored():
    out = run("import json", PROGRAM)
    assert fates(out) == ["unscored", "matched", "matched", "unscored", "matched", "unscored"]
    assert figures(out, "structure", "plan_length", "adherence", *CONTRACT) == ("kept", 3, 1, 1, 1, 1, 0)
    assert audit(out).contract == {**dict.fromkeys(CONTRACT, (3, 3)), "fallback_share": (0, 3)}
    assert_in_order(page(out), "1 import json 2 ann = find_customer(", "matched", "replied: Refunded 34.5.")


def test_an_untaken_branch_an_empty_loop_and_steps_after_an_early_reply_are_no_drift():
    branch, loop = f'if mugs["in_stock"] < 0:\n    {TELL}', f"for _ in []:\n    {TELL}"
    out = run(MUGS, branch, loop, 'if mugs:\n    reply("Enough.")', TELL, 'reply("Told.")')
    assert fates(out) == ["matched", "not_due", "not_due", "unscored", "not_due", "unscored"]
    assert figures(out, "structure", "adherence", "plan_compliance") == ("kept", 1, 1)


def test_a_loop_is_one_step_with_all_its_calls():
    out = run('for name in ("mug", "kettle"):\n    restock(product=name, quantity=1)')
    assert audit(out).to_json()["steps"][0]["actions"] == [0, 1]
    assert (audit(out).plan_length, audit(out).contract["parameter_fidelity"]) == (1, (4, 4))


def test_reads_that_overtake_each_other_are_in_order():
    out = run("slow = track_parcel(order_id=1, seconds=0.05)", "then = track_parcel(order_id=len(slow))", MUGS)
    assert [event["step"] for event in out["ledger"] if event["type"] == "call"] == ["1", "3", "2"]
    assert figures(out, "structure", "order") == ("kept", True)


def test_a_change_made_early_or_with_an_undeclared_tool_breaks_the_structure():
    out = run("refund_order(order_id=7077)", TELL)

    def swap(ledger):
        ledger.insert(ledger.index(call_of(ledger, "1")), ledger.pop(ledger.index(call_of(ledger, "2"))))

    assert altered(out, swap).order is False
    assert altered(out, lambda ledger: call_of(ledger, "1").update(tool="restock")).structure == "broken"


def test_a_caught_error_finishes_its_step():
    out = run('try:\n    find_customer(name="Anne")\nexcept ToolError:\n    pass', TELL)
    assert figures(out, "structure", "adherence", "plan_compliance") == ("kept", 1, 1)
    assert "the program caught an error of find_customer" in page(out)


def test_an_uncaught_error_skips_the_rest_but_for_a_read_that_ran_beside_it():
    out = run('ann = find_customer(name="Anne")', MUGS, TELL, 'reply("Told.")')
    assert [(found.fate, found.finished) for found in audit(out).steps] == [
        ("matched", False),
        ("matched", True),
        ("skipped", False),
        ("unscored", None),
    ]


def test_a_failed_assert_lowers_compliance_and_blames_no_tool():
    out = run(MUGS, 'assert mugs["in_stock"] < 0, "too many"')
    assert figures(out, "structure", "adherence", "plan_compliance", "output_adherence") == ("kept", 0.5, 0.5, 1)
    assert audit(out).steps[1].step.notes == ["failed: an assert failed: too many"]
    assert fates(run(MUGS, 'assert mugs["in_stock"] < 0', TELL)) == ["matched", "unscored", "skipped"]


def test_results_count_by_the_tools_schema_or_the_programs():
    @read_only
    def echo(value):
        """Give it back."""
        return value

    defaulted = 'track_parcel(order_id=7063, defaults={"state": "lost"})'
    out = run("echo(value=1)", 'echo(value=2, expect={"const": 2})', defaulted, tools=[echo])
    assert audit(out).contract["output_adherence"] == (1, 2)
    assert [each["output_adherence"] for each in out["report"]["by_tool"].values()] == [1, 0]


def test_a_fallback_shows_in_its_share():
    out = run(MUGS, f'send_sms(text="Refunded", fallback=lambda: {TELL})')
    assert figures(out, "structure", "adherence", "fallback_share", "plan_compliance") == ("kept", 1, 0.5, 0.5)


def test_middleware_that_changes_an_argument_breaks_the_structure():
    out = run(TELL, middleware=[shout])
    assert figures(out, "structure", "parameter_fidelity") == ("broken", 0.5)
    assert out["report"]["by_tool"]["send_message"]["parameters"] == {"customer_id": 1, "text": 0}


def test_a_persons_edit_keeps_the_structure_and_lowers_fidelity():
    graph = agent(checkpointer=InMemorySaver(), approve="writes")
    assert audit(graph.invoke({"plan": PROGRAM}, THREAD)).structure == "unscorable"
    out = graph.invoke(Command(resume={"decision": "edit", "args": {"order_id": 7041}}), THREAD)
    assert figures(out, "structure", "parameter_fidelity", "plan_compliance") == ("kept", 2 / 3, 2 / 3)


def test_no_argument_of_a_call_that_the_gate_stops_reaches_the_tool():
    out = run(FIND, 'latest_order(customer_id=ann["name"].upper())')
    assert figures(out, "structure", "parameter_fidelity") == ("broken", 0.5)


def test_a_goal_in_a_statement_is_held_to_its_words_if_its_worker_changed_nothing():
    def with_worker(*calls):
        model = ScriptedModel(work=worker(**{"1": calls}))
        return run('goal("Refund the order", tools=[latest_order, refund_order])', model=model)

    assert figures(with_worker(tool_call("refund_order", order_id=7077)), "structure", *CONTRACT[:2]) == (
        "kept",
        1,
        None,
    )
    assert with_worker(tool_call("latest_order", customer_id=317))["report"]["structure"] == "broken"


def test_a_revision_drops_what_had_not_run_and_the_failure_stays():
    out = program()
    assert fates(out)[:6] == ["matched", "dropped", "dropped", "dropped", "dropped", "matched"]
    assert figures(out, "structure", "adherence", "dropped_steps") == ("kept", 3 / 4, 2)


def test_a_stop_for_a_check_is_no_drift():
    def post(text: str) -> str:
        """Post it."""
        return "Queued."

    model = ScriptedModel(plan=f'post(text="a")\n{TELL}\nreply("Done.")', replan="continue")
    out = agent(model, [post]).invoke({"messages": TASK, "mode": "sequential"})
    assert figures(out, "status", "structure", "adherence") == ("completed", "kept", 1)
    assert "waited here for a model" in page(out)


def test_a_workers_program_counts_for_its_subgoal():
    subgoal = {"id": "a", "goal": "Tell Ann", "tools": ["find_customer", "send_message"]}
    model = ScriptedModel(orchestrate={"subgoals": [subgoal]}, work=f'{FIND}\n{TELL}\nreply("Told.")', synthesize="Ok.")
    out = agent(model).invoke({"messages": TASK, "mode": "hierarchical"})
    assert figures(out, "structure", "plan_length") == ("kept", 1)
    assert [audit(out).contract[name] for name in CONTRACT[:3]] == [(1, 1), (3, 3), (2, 2)]


def test_search_counts_the_winners_real_calls_and_shows_each_candidate():
    programs = {1: f'{FIND}\nif ann:\n    reply("Found.")\n{TELL}', 2: PROGRAM}
    model = ScriptedModel(
        propose={"approaches": ["Only look", "Refund"]},
        plan=lambda request: programs[request.candidate],
        rubric={"criteria": [{"question": "Is it refunded?"}]},
        judge=lambda request: {"met": [request.candidate == 2], "reason": "So."},
    )
    out = agent(model).invoke({"messages": TASK, "mode": "search"})
    assert figures(out, "structure", "plan_length", "adherence", "parameter_fidelity") == ("kept", 3, 1, 1)
    assert_in_order(
        page(out), "Only look lost", "replied: Found.", "not due", "Refund winner", "on the real world", "replied"
    )


LOOK, REFUND = tool_call("find_customer", name="Ann"), tool_call("refund_order", order_id=7077)
LAST = tool_call("latest_order", customer_id=317)


@pytest.mark.parametrize(
    ("outline", "calls", "expected"),
    [
        (PROGRAM, [LOOK, LAST, REFUND], ["matched", "matched", "unscored", "matched", "unscored"]),
        (PROGRAM, [LOOK, REFUND], ["matched", "skipped", "unscored", "matched", "unscored"]),
        (f"refund_order(order_id=7077)\n{FIND}", [LOOK, REFUND], ["matched", "out_of_order"]),
        ("refund_order(order_id=7041)", [REFUND], ["skipped"]),
        ('refund_order(order_id=latest_order(customer_id=317)["order_id"])', [LAST], ["skipped"]),
        (f"{FIND}\nif ann:\n    refund_order(order_id=7077)", [LOOK, REFUND], ["matched", "matched"]),
        (f"{FIND}\nif ann:\n    refund_order(order_id=7077)", [LOOK], ["matched", "unscored"]),
        (f'{FIND}\nif ann:\n    reply("No.")\n{TELL}', [LOOK], ["matched", "unscored", "unscored"]),
        (f"if inputs:\n    {FIND}\n{FIND}", [LOOK], ["unscored", "matched"]),
    ],
)
def test_a_flat_loop_is_held_to_what_its_outline_would_surely_have_called(outline, calls, expected):
    model = ScriptedModel(declare={"ranking": ["predefined"]}, plan=outline, work=worker(task=calls))
    out = agent(model, method=Method(baseline="plan_react", separate_declaration=True)).invoke({"messages": TASK})
    assert fates(out) == expected


def test_a_limit_in_a_loop_leaves_its_step_unfinished():
    out = run(f"for _ in range(3):\n    {TELL}", limits=Limits(max_tool_calls=2))
    assert figures(out, "status", "adherence") == ("exhausted", 0)


def test_prometheus_counts_steps_that_call_and_each_of_their_calls():
    registry = CollectorRegistry()
    PrometheusMetrics(registry).observe(run("n = 2", f"for _ in range(n):\n    {TELL}", f"if n > 2:\n    {MUGS}"))
    by_mode, by_tool = {"mode": "predefined"}, {"tool": "send_message"}
    wanted = [("steps_planned", by_mode), ("arguments_unchanged", by_tool), ("results_fitting", by_tool)]
    assert [registry.get_sample_value(f"planroute_{name}_total", labels) for name, labels in wanted] == [1, 4, 2]


def test_the_command_prints_each_statement_with_its_calls(cli, folder):
    out = run("n = 2", f"for _ in range(n):\n    {TELL}", 'reply("Told.")')
    (folder / "run.json").write_text(json.dumps(out["ledger"]))
    printed = cli("audit", "run.json").out
    assert_in_order(printed, "1: n = 2\n", "matched", "2: for _ in range(n):\n", "<- 1. send", "<- 2. send", "replied")
    assert "unscored" not in printed
