import pytest

from planroute import ScriptedModel, SetupError, load_model
from planroute.audit import ajudge, audit, judge, summarize
from tests.audit import runs
from tests.openai_server import Status

TRACE = {"task": "Refund Ann.", "plan": ["Find Ann", "Refund her"], "actions": ["delete_customer(id=317)"]}


def scores(run):
    return run.metrics["judged_plan_quality"], run.metrics["judged_adherence"]


def grader():
    return ScriptedModel(lambda request: {"reason": "So.", "score": 0 if "How closely" in request.text else 3})


def prompt(model, words):
    (text,) = (request.text for request in model.requests if words in request.text)
    return text


async def test_the_judges_give_two_scores_from_sync_and_async_code():
    assert scores(judge(audit(TRACE), grader())) == scores(await ajudge(audit(TRACE), grader())) == (3, 0)


def test_only_the_judge_of_adherence_sees_the_actions():
    judge(audit(TRACE), model := grader())
    assert "1. Find Ann\n2. Refund her" in prompt(model, "How good")
    assert "delete_customer" not in prompt(model, "How good")
    assert "delete_customer" in prompt(model, "How closely")


def test_the_judge_of_quality_sees_the_first_plan_whole_and_no_revision():
    judge(audit(runs.sequential()), model := grader())
    first = prompt(model, "How good")
    assert [tool in first for tool in ("latest_order", "restock", "refund_order")] == [True, True, False]


def test_with_no_plan_there_is_no_score_and_no_model_call():
    run = judge(audit({"plan": [], "actions": ["look"]}), model := grader())
    assert (scores(run), model.requests) == ((None, None), [])


def test_a_score_out_of_range_goes_back_to_the_model():
    model = ScriptedModel(lambda request: {"score": "2" if "cannot be used" in request.text else 7})
    assert scores(judge(audit(TRACE), model)) == (2, 2)


@pytest.mark.parametrize("reply", ["No idea.", ConnectionError("down")])
def test_a_judge_that_gives_no_score_is_left_out_of_the_mean(reply):
    mute = judge(audit(TRACE), ScriptedModel(lambda _: reply))
    assert scores(mute) == (None, None)
    assert summarize([mute, judge(audit(TRACE), grader())]).metrics["judged_plan_quality"] == 3


def test_a_wrong_key_raises(openai_server):
    openai_server.replies = lambda _: Status(401)
    with pytest.raises(SetupError, match="API key"):
        judge(audit(TRACE), load_model("openai:test", base_url=openai_server.url))
