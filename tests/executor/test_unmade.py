"""A worker's word does not make up for a change that failed, and nor does a judge's no get past search."""

import pytest

from planroute import ScriptedModel, tool_call
from planroute.state.method import Method
from tests.world import script, step

GOAL = "Refund orders 7 and 8"
STEPS = [{"id": "g", "goal": GOAL, "tools": ["refund", "echo", "email"]}, step("tell", "sms", to="ann")]
PLANS = {
    "file": {"steps": STEPS, "answer": "done"},
    "program": f'goal("{GOAL}", tools=["refund", "echo", "email"])\nsms(to="ann")\nreply("done")',
}


def refunds(*orders):
    return [tool_call("refund", order=order) for order in orders]


def end(outcome):
    return tool_call("end_step", outcome=outcome, result="Refunded.")


@pytest.fixture
def refund():
    busy = [8]

    def refund(order: int) -> dict:
        """Order 8 is busy once, 9 works, and all others fail."""
        if order in busy:
            busy.clear()
            return {"error": "busy"}
        if order not in (8, 9):
            raise ValueError("declined")
        return {"refunded": order}

    return refund


@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
@pytest.mark.parametrize(
    "work",
    [
        [tool_call("echo", value=1), *refunds(7), "Refunded.", "Refunded."],
        [*refunds(7), end("not_needed"), end("not_needed")],
        [*refunds(7, 8, 8), end("done"), end("done")],
        [*refunds(7), tool_call("email", to="ann"), end("done"), end("done")],
        [*refunds(9, 7), end("replaced"), end("replaced")],
        [*refunds(9, "seven"), end("done"), end("done")],
    ],
    ids=["after a read", "not needed", "another item", "another tool", "replaced by nothing", "arguments that misfit"],
)
def test_a_goal_with_a_failed_change_fails_and_the_next_write_does_not_run(world, refund, plan, work):
    out = world.agent(ScriptedModel(work=work), [refund]).invoke({"plan": plan})
    assert (out["status"], world.called("sms")) == ("failed", []) and "a change has failed: refund(" in out["error"]


@pytest.mark.parametrize(
    "work",
    [
        [*refunds(8, 8), end("done")],
        [*refunds(8), end("done"), *refunds(8), end("done")],
        [*refunds(99, 9), end("done")],
        [*refunds("nine", 9), end("done")],
        [*refunds(7), tool_call("email", to="ann"), end("done"), end("replaced")],
    ],
    ids=["again", "again when told", "a made-up value corrected", "a misfit corrected", "replaced"],
)
def test_a_change_that_works_settles_the_failure(world, refund, work):
    out = world.agent(ScriptedModel(work=work), [refund]).invoke({"plan": PLANS["file"]})
    assert (out["status"], world.called("sms")) == ("completed", [("ann",)])


def test_a_subgoals_program_cannot_swallow_a_failed_change(world, refund):
    program = (
        'for n in (7, 9):\n    try:\n        refund(order=n)\n    except ToolError:\n        pass\nreply("Refunded.")'
    )
    subgoals = [STEPS[0], {"id": "tell", "goal": "Tell her", "tools": ["sms"]}]
    model = ScriptedModel(orchestrate=[{"subgoals": subgoals}, *[{"subgoals": []}] * 3], work=[program, end("done")])
    out = world.agent(model, [refund]).invoke({"messages": GOAL, "mode": "hierarchical"})
    assert (out["status"], world.log) == ("failed", []) and "refund(order=7)" in out["error"]


RUBRIC = {"criteria": [{"question": "Is it safe?", "critical": True}, {"question": "Is it short?"}]}


@pytest.mark.parametrize("verdict", [{"met": [False, True]}, {"met": [True]}, {"met": [None, True]}, "no idea"])
def test_search_commits_nothing_that_the_judge_has_not_passed(world, verdict):
    model = script(step("s", "sms", to="all"), declare={"ranking": ["search"]}, rubric=RUBRIC, judge=verdict)
    out = world.agent(model).invoke({"messages": "Tell Ann."})
    assert (out["status"], world.log) == ("failed", []) and "no candidate passed the judge" in out["error"]


def test_a_question_is_still_asked_when_no_candidate_passes(world):
    def plan(request):
        return 'sms(to="all")' if request.candidate == 1 else 'ask("Which Ann?")'

    model = script(plan=plan, rubric=RUBRIC, judge={"met": [False, False]})
    out = world.agent(model).invoke({"messages": "Tell Ann.", "mode": "search"})
    assert (out["status"], out["answer"], world.log) == ("needs_input", "Which Ann?", [])


def test_the_papers_method_commits_the_best_candidate_in_any_case(world):
    model = script(step("s", "sms", to="all"), rubric=RUBRIC, judge="no idea")
    world.agent(model, method=Method(judge_failures=True)).invoke({"messages": "Tell Ann.", "mode": "search"})
    assert world.log == [("sms", "all")]
