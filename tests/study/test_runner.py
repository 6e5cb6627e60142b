"""Running a study, and going on with one."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planroute import FittedRouter, SetupError, run_study, tool_call
from planroute.audit import audit
from planroute.study.benchmark import Task
from planroute.study.conditions import CONDITIONS
from planroute.study.sampling import chosen_tasks
from tests.openai_server import Status, all_roles, tagged
from tests.study.counting import Counter, Counting
from tests.world import MODES, script, step

ADD = step("add", "add", amount=1)


def adds_one(**overrides):
    def work(request):
        if request.messages[-1].type == "tool":
            return tool_call("end_step", outcome="done", result="Added.")
        return tool_call("add", amount=1)

    return script(ADD, **{"work": work, **overrides})


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def study(out, conditions="predefined", env=None, **options):
    options.setdefault("model", adds_one())
    return run_study(env or Counting(), out, conditions=conditions, quiet=True, **options)


@pytest.fixture
def served(openai_server):
    openai_server.replies = all_roles("predefined", ADD)
    return {"model": "openai:test", "model_settings": {"base_url": openai_server.url, "max_retries": 0}}


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_every_condition_gives_a_row_and_a_ledger(tmp_path):
    conditions = [name for name in CONDITIONS if name != "few_shot"]
    rows = study(tmp_path, conditions)
    assert sorted(lines(tmp_path / "results.jsonl"), key=rows.index) == rows
    expected = {"reference": [True, True], "idle": [False, False], "declaration": [None, None]}
    for name in conditions:
        own = sorted((row for row in rows if row["condition"] == name), key=lambda row: row["task"])
        assert [row["success"] for row in own] == expected.get(name, [True, False]), name
    declarers = {row["condition"] for row in rows if row.get("declared") == "predefined"}
    assert declarers == {"plan_react", "routed", "switch", "retry", "declaration"}
    assert all(row["cost"] > 0 for row in rows if row["condition"] not in ("reference", "idle"))
    assert {row["model_calls"] for row in rows if row["condition"] == "declaration"} == {1}
    assert {row["distance"] for row in rows if row["condition"] == "idle"} == {1, 2}
    (record,) = (tmp_path / "episodes" / "search-7").glob("t1-*.json")
    assert audit(json.loads(record.read_text())).structure == "kept"


def test_the_agent_is_told_the_briefing_and_the_reference_has_no_budget_of_calls(tmp_path):
    model = adds_one()
    rows = study(tmp_path, "predefined,reference", Counting(30), tasks=["t30"], model=model)
    assert "The counter is at 0." in model.requests[0].text
    assert (rows[0]["condition"], rows[0]["success"], rows[0]["tool_calls"]) == ("reference", True, 30)


def test_a_flat_loop_ends_after_24_calls(tmp_path):
    (row,) = study(tmp_path, "react", limit=1, model=adds_one(work=tool_call("look")))
    assert (row["status"], row["tool_calls"], row["success"]) == ("exhausted", 24, False)


def test_routed_stays_in_its_mode_switch_takes_the_next_and_retry_the_same(tmp_path):
    model = adds_one(plan={"steps": [step("a", "no_such_tool")]}, declare={"ranking": ["predefined", "hierarchical"]})
    rows = study(tmp_path, "routed,switch,retry", tasks=["t1"], model=model)
    assert [(row["mode"], row["dispatches"], row["success"]) for row in rows] == [
        ("predefined", 1, False),
        ("hierarchical", 2, True),
        ("predefined", 2, False),
    ]


def test_a_router_chooses_in_the_models_place_and_is_one_of_the_settings(tmp_path):
    (row,) = study(tmp_path, "routed", limit=1, router=FittedRouter(base={"search": 1}))
    assert (row["mode"], row["chosen_by"], row.get("declared")) == ("search", "router", None)
    with pytest.raises(SetupError, match="router was"):
        study(tmp_path, "routed")


def test_a_router_of_ones_own_is_known_by_what_it_holds(tmp_path):
    class Always:
        def __init__(self, mode):
            self.mode, self.lock = mode, threading.Lock()

        def rank(self, text):
            return [self.mode]

    routers = [Always("predefined"), Always("predefined"), Always("search")]
    assert [len(study(tmp_path, "routed", limit=n, router=routers[n - 1])) for n in (1, 2)] == [1, 2]
    with pytest.raises(SetupError, match="router was"):
        study(tmp_path, "routed", router=routers[2])


def test_other_instructions_are_refused_once_a_model_has_had_them(tmp_path):
    terse = Counting()
    terse.instructions = "Be terse."
    study(tmp_path, "idle", terse)
    study(tmp_path, limit=1)
    with pytest.raises(SetupError, match="instructions was"):
        study(tmp_path, env=terse)


def test_few_shot_is_shown_examples_from_the_forced_results_and_leaves_their_tasks_out(tmp_path):
    def only_hierarchical(_):
        return {"steps": [step("look", "look")]}

    model = adds_one(plan=only_hierarchical)
    rows = study(tmp_path, [*MODES, "few_shot"], seeds=[7, 13], model=model)
    assert [row["task"] for row in rows if row["condition"] == "few_shot"] == ["t2", "t2"]
    assert rows.missing == 0 and "- Reach 1. -> hierarchical" in model.requests[-1].text


def test_a_world_that_cannot_fork_is_changed_by_the_winner_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(Counter, "fork", None)
    assert [row["success"] for row in study(tmp_path, "search,react_judged", tasks=["t1"])] == [True, True]


def test_a_judge_adds_its_scores_and_no_cost(tmp_path):
    judge = script(judge={"reason": "Fine.", "score": 2})
    (plain,), (judged,) = study(tmp_path / "a", limit=1), study(tmp_path / "b", limit=1, judge=judge)
    assert (judged["judged_plan_quality"], judged["cost"]) == (2, plain["cost"])


def test_a_second_run_plays_only_what_is_new(tmp_path):
    study(tmp_path, limit=1)
    model = adds_one()
    assert len(study(tmp_path, seeds=[7, 13], model=model)) == len(lines(tmp_path / "results.jsonl")) == 4
    assert sum(request.role == "plan" for request in model.requests) == 3


@pytest.mark.parametrize("cut", [1, 40])
def test_a_row_that_was_cut_short_is_played_again_and_one_without_its_newline_is_kept(tmp_path, cut):
    study(tmp_path)
    results, model = tmp_path / "results.jsonl", adds_one()
    results.write_bytes(results.read_bytes()[:-cut])
    study(tmp_path, "predefined,idle", model=model)
    assert len({(row["task"], row["condition"]) for row in lines(results)}) == len(lines(results)) == 4
    assert bool(model.requests) is (cut > 1)


def test_a_killed_study_goes_on_where_it_was(tmp_path):
    code = "import planroute, sys, tests.study.counting as c; "
    code += "planroute.run_study(c.Killing(6), sys.argv[1], conditions=['reference'], concurrency=1)"
    assert subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True).returncode == -9
    before = lines(tmp_path / "results.jsonl")
    study(tmp_path, "reference", Counting(6))
    after = lines(tmp_path / "results.jsonl")
    assert 0 < len(before) < 6 and after[: len(before)] == before
    assert sorted(row["task"] for row in after) == [f"t{n}" for n in range(1, 7)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "openai:other"}, 'models.default.name was "openai:test", and is now "openai:other"'),
        ({"models": {"judge": "openai:big"}}, "models.judge was null"),
        ({"preset": "paper"}, "budgets.max_steps was 200, and is now 8"),
        ({"budgets": {"max_trajectory_calls": 5}}, "budgets"),
    ],
)
def test_other_settings_are_refused_and_the_folder_stays_as_it_was(tmp_path, served, change, cause):
    study(tmp_path, limit=1, **served)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.json*")}
    with pytest.raises(SetupError, match=cause):
        study(tmp_path, **served | change)
    assert before == {path: path.read_bytes() for path in tmp_path.glob("*.json*")}


def test_settings_reach_the_server_and_no_key_or_address_is_stored(tmp_path, served, openai_server):
    served["model_settings"] |= {"api_key": "sk-secret", "temperature": 0.5, "extra_body": {"top_k": 20}}
    study(tmp_path, limit=1, seeds=[13], models={"reply": "openai:small"}, **served)
    sent = [(each["model"], each["seed"], each["temperature"], each["top_k"]) for each in openai_server.requests]
    assert sent == [("test", 13, 0.5, 20), ("small", 13, 0.5, 20)]
    stored = "".join(path.read_text() for path in tmp_path.rglob("*.json*"))
    assert "top_k" in stored and "sk-secret" not in stored and openai_server.url not in stored


@pytest.mark.parametrize(
    "settings",
    [
        {"openai_api_key": "hush-hush"},
        {"extra_body": {"fallbacks": [{"api_key": "hush-hush"}]}},
        {"model_kwargs": {"extra_headers": {"X-Pass": "hush-hush"}}},
    ],
)
def test_a_key_under_another_name_is_not_stored(tmp_path, served, settings):
    served["model_settings"] |= {"max_tokens": 99, **settings}
    study(tmp_path, limit=1, **served)
    stored = (tmp_path / "settings.json").read_text()
    assert "max_tokens" in stored and "hush-hush" not in stored


def test_a_mistyped_model_does_not_spoil_a_folder_of_controls(tmp_path, served, openai_server):
    plan, openai_server.replies["plan"] = openai_server.replies["plan"], Status(404)
    study(tmp_path, "idle")
    with pytest.raises(SetupError, match="no such model"):
        study(tmp_path, **served | {"model": "openai:tset"})
    openai_server.replies["plan"] = plan
    assert len(study(tmp_path, **served)) == 2


def test_few_shot_alone_in_a_new_folder_keeps_the_other_settings(tmp_path):
    forced = [
        {"task": "x", "text": "Go.", "seed": seed, "condition": mode, "success": mode == "search"}
        for seed in (7, 13)
        for mode in MODES
    ]
    assert len(study(tmp_path, "few_shot", examples=forced, tasks="t1")) == 1
    with pytest.raises(SetupError, match="other settings"):
        study(tmp_path, "few_shot", preset="paper")


def test_few_shot_without_forced_results_says_what_it_needs(tmp_path):
    with pytest.raises(SetupError, match="at two seeds"):
        study(tmp_path, "few_shot")


@pytest.mark.parametrize("condition", ["declaration", "routed", "plan_react"])
def test_an_outage_is_no_declaration(tmp_path, served, openai_server, condition):
    openai_server.replies = dict.fromkeys(openai_server.replies, Status(503))
    assert study(tmp_path, condition, limit=1, **served).missing == 1
    assert [lost["kind"] for lost in lines(tmp_path / "errors.jsonl")] == ["outage"]


def test_another_programs_settings_are_not_overwritten(tmp_path):
    (tmp_path / "settings.json").write_text('{"theme": "dark"}')
    with pytest.raises(SetupError, match="not a study's"):
        study(tmp_path, "idle")
    assert (tmp_path / "settings.json").read_text() == '{"theme": "dark"}'


def test_a_crash_is_no_failure_and_is_tried_again(tmp_path):
    rows = study(tmp_path, env=Counting(broken=["t1"]))
    assert ([row["task"] for row in rows], rows.missing) == (["t2"], 1)
    (lost,) = lines(tmp_path / "errors.jsonl")
    assert (lost["task"], lost["kind"]) == ("t1", "crash") and "jammed" in lost["error"]
    assert study(tmp_path).missing == 0


@pytest.mark.parametrize("asked", ["plan", "text", "verdict"])
def test_an_outage_at_any_call_is_no_failure(tmp_path, served, openai_server, asked):
    openai_server.replies[asked] = Status(503)
    assert study(tmp_path, "search", limit=1, **served).missing == 1
    assert [lost["kind"] for lost in lines(tmp_path / "errors.jsonl")] == ["outage"]


def test_a_prompt_that_is_too_long_is_the_agents_failure(tmp_path, served, openai_server):
    openai_server.replies["plan"] = Status(400, "context_length_exceeded")
    assert [row["success"] for row in study(tmp_path, limit=1, **served)] == [False]


def test_a_dead_server_ends_the_study_early_and_a_wrong_key_at_once(tmp_path, served, openai_server):
    openai_server.replies["plan"] = Status(503)
    assert study(tmp_path, env=Counting(100), **served).missing == 100
    assert len(openai_server.requests) < 40
    openai_server.replies["plan"] = Status(401)
    with pytest.raises(SetupError, match="API key"):
        study(tmp_path, **served)


def test_episodes_run_side_by_side_and_a_second_study_in_the_folder_is_refused(tmp_path):
    (tmp_path / "hold").touch()
    with ThreadPoolExecutor() as threads:
        first = threads.submit(study, tmp_path / "out", "idle", Counting(4, tmp_path))
        try:
            until(lambda: len([*tmp_path.glob("t*.*")]) == 4)
            with pytest.raises(SetupError, match="Another study"):
                study(tmp_path / "out", "idle")
        finally:
            (tmp_path / "hold").unlink()
        assert len(first.result()) == 4


def test_ctrl_c_stops_the_episodes_at_their_next_call_and_records_none(tmp_path, monkeypatch):
    begun, model = threading.Event(), adds_one(work=lambda _: begun.set() or time.sleep(0.05) or tool_call("look"))

    def interrupted(*_, **__):
        begun.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr("planroute.study.workers.wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        study(tmp_path, "react", limit=1, model=model)
    assert len(model.requests) < 24 and not [*tmp_path.glob("*.jsonl")]


@pytest.mark.slow
def test_on_two_dask_workers_no_episode_is_lost_or_doubled_when_one_is_killed(tmp_path, served, openai_server):
    from distributed import Client, LocalCluster

    program = "while look() < 2:\n    add(1)\nreply('It is at 2.')"
    openai_server.replies["plan"] = tagged(program)
    (tmp_path / "hold").touch()
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster,
        ThreadPoolExecutor() as threads,
    ):
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        workers = [subprocess.Popen([*command, "--nthreads", "2", "--no-nanny", "--no-dashboard"]) for _ in range(2)]
        try:
            with Client(address) as client:
                client.wait_for_workers(2, timeout=120)
            env = Counting(12, tmp_path)
            running = threads.submit(study, tmp_path / "out", "predefined,reference", env, scheduler=address, **served)
            until(lambda: running.done() or all([*tmp_path.glob(f"t*.{worker.pid}")] for worker in workers))
            workers[0].kill()
            (tmp_path / "hold").unlink()
            assert running.result(120).missing == 0
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    rows = lines(tmp_path / "out" / "results.jsonl")
    assert len({(row["task"], row["condition"]) for row in rows}) == len(rows) == 24
    assert sum(row["success"] for row in rows) == 12 + 1
    played = [row for row in rows if row["condition"] == "predefined"]
    assert {(row["status"], row["tool_calls"]) for row in played} == {("completed", 5)}


@pytest.mark.slow
def test_when_the_scheduler_dies_the_study_stops_and_blames_no_episode(tmp_path):
    from distributed import LocalCluster

    code = "import planroute, sys, tests.study.counting as c; "
    code += "planroute.run_study(c.Counting(20), sys.argv[1], conditions=['idle'], scheduler=sys.argv[2])"
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        client = subprocess.Popen(
            [sys.executable, "-c", code, tmp_path, cluster.scheduler_address], stderr=subprocess.PIPE, text=True
        )
        try:
            until(lambda: len(cluster.scheduler.tasks) == 8)
            cluster.close()
            assert "The Dask scheduler is gone" in client.communicate(timeout=120)[1]
        finally:
            client.kill()
            client.communicate()
    assert not [*tmp_path.glob("*.jsonl")]


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=30), st.integers(1, 30))
def test_a_limit_takes_the_types_in_turn_and_a_larger_one_keeps_what_a_smaller_took(types, limit):
    tasks = [Task(str(number), "Go.", kind) for number, kind in enumerate(types)]
    chosen = chosen_tasks(tasks, None, limit)
    taken = {kind: sum(task.type == kind for task in chosen) for kind in types}
    assert len(chosen) == min(limit, len(tasks)) and chosen == chosen_tasks(tasks[::-1], None, limit + 1)[:limit]
    assert all(count == types.count(kind) or count >= max(taken.values()) - 1 for kind, count in taken.items())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"conditions": "reakt"}, "Unknown condition 'reakt'"),
        ({"seeds": []}, "seeds must"),
        ({"limit": 0}, "limit must"),
        ({"tasks": ["t9"]}, "no task 't9'"),
        ({"preset": "papers"}, "Unknown preset"),
        ({"budgets": {"steps": 3}}, "no budget 'steps'"),
        ({"budgets": {"max_trajectory_calls": "x"}}, "whole number"),
        ({"models": {"boss": "local"}}, "Unknown role"),
        ({"model": "local", "model_settings": {"top_p": 1}}, "no setting 'top_p'"),
        ({"model_settings": {"temperature": 1}}, "given by name"),
        ({"router": FittedRouter(base={"search": 1})}, "A router serves"),
        ({"conditions": "routed", "router": "router.json"}, "load_router reads a file"),
        ({"examples": "elsewhere"}, "Examples serve"),
        ({"conditions": "idle,few_shot", "examples": "elsewhere"}, "Cannot read elsewhere"),
        ({"options": {"count": 3}}, "given by name"),
        ({"env": "shoop"}, "Unknown environment"),
        ({"env": "shop", "options": {"size": 3}}, "no option 'size'"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, options, cause):
    with pytest.raises(SetupError, match=cause):
        study(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
