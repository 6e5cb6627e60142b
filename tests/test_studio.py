"""The real `langgraph dev`, on the repository's own langgraph.json."""

import shutil
from pathlib import Path

import pytest

from tests.dev_server import langgraph_dev
from tests.openai_server import OpenAIServer, all_roles, calls, tagged
from tests.world import step

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studio")
    shutil.copy(ROOT / "langgraph.json", folder)
    shutil.copytree(ROOT / "examples", folder / "examples")
    settings = {"PLANROUTE_MODEL": "openai:some-model", "PLANROUTE_APPROVE": "writes"}
    with OpenAIServer() as model:
        try:
            with langgraph_dev(folder, OPENAI_BASE_URL=model.url, **settings) as client:
                (assistant,) = client.assistants.search()
                yield client, assistant["assistant_id"], model
        finally:
            model.shutdown()


def test_studio_sees_all_four_subgraphs_with_their_inner_nodes(studio):
    client, assistant, _ = studio
    nodes = {node["id"] for node in client.assistants.get_graph(assistant, xray=True)["nodes"]}
    inner = {
        "predefined": "plan execute",
        "sequential": "plan execute replan",
        "hierarchical": "orchestrate work synthesize",
        "search": "propose candidate rubric judge commit",
    }
    assert {f"{mode}:{name}" for mode, names in inner.items() for name in names.split()} <= nodes
    assert set(client.assistants.get_subgraphs(assistant)) == set(inner)
    assert {"messages", "mode", "plan"} <= set(client.assistants.get_schemas(assistant)["input_schema"]["properties"])


def test_a_task_runs_with_an_approval_and_shows_in_the_dispatch_history(studio, mode):
    client, assistant, model = studio
    model.replies = all_roles(mode, step("more", "restock", product="mug", quantity=1))
    thread = client.threads.create()["thread_id"]
    paused = client.runs.wait(thread, assistant, input={"messages": "Restock a mug.", "timezone": "Asia/Tokyo"})
    assert paused["__interrupt__"][0]["value"]["args"] == {"product": "mug", "quantity": 1}
    edit = {"decision": "edit", "args": {"product": "mug", "quantity": 2}}
    client.runs.wait(thread, assistant, command={"resume": edit})
    state = client.threads.get_state(thread)["values"]
    assert [(each["mode"], each["chosen_by"], each["status"]) for each in state["dispatches"]] == [
        (mode, "model", "completed")
    ]
    assert [e["args"] for e in state["ledger"] if e["type"] == "call" and not e.get("fork")] == [edit["args"]]


def test_a_new_turn_on_a_paused_thread_keeps_its_record_and_a_rejection_runs_nothing(studio):
    client, assistant, _ = studio
    thread = client.threads.create()["thread_id"]
    task = {"plan": {"steps": [step("r", "refund_order", order_id=7077)], "answer": "ok"}}
    for _ in range(2):
        client.runs.wait(thread, assistant, input=task)
    out = client.runs.wait(thread, assistant, command={"resume": {"decision": "reject"}})
    kinds = [event["type"] for event in out["ledger"]]
    assert out["status"] == "rejected" and "unfinished" in kinds and "call" not in kinds


def approved_to_the_end(client, assistant, task):
    """The output, and the arguments of each call that was approved on the way."""
    thread, approved = client.threads.create()["thread_id"], []
    out = client.runs.wait(thread, assistant, input=task)
    while "__interrupt__" in out:
        approved.append(out["__interrupt__"][0]["value"]["args"])
        out = client.runs.wait(thread, assistant, command={"resume": {"decision": "approve"}})
    return out, approved


def test_the_example_program_runs_with_an_approval_for_each_write_of_its_loop(studio):
    client, assistant, model = studio
    model.requests.clear()
    inputs = {"products": ["kettle", "teapot"], "level": 1000}
    task = {"plan": (ROOT / "examples/top_up.py").read_text(), "inputs": inputs}
    out, approved = approved_to_the_end(client, assistant, task)
    assert (out["status"], out["answer"], model.requests) == ("completed", "Topped up 2 of 2 products.", [])
    assert [args["product"] for args in approved] == inputs["products"]


def test_a_models_program_runs_in_each_mode(studio, mode):
    client, assistant, model = studio
    program = """
def note(name):
    return f"{find_customer(name)['name']}, on {datetime.now():%Y}"
for number, text in enumerate([note(name) for name in ("Ann", "Ann")], 1):
    send_message(find_customer("Ann")["customer_id"], f"{number}: {text}")
reply("Sent.")
"""
    subgoal = {"id": "send", "goal": "Send them", "tools": ["find_customer", "send_message"], "needs": []}
    model.replies = all_roles(mode, step("unused", "restock")) | {
        "plan": tagged(program),
        "split": {"subgoals": [subgoal]},
        "tools": calls("run_plan", program=program),
    }
    out, approved = approved_to_the_end(client, assistant, {"messages": "Write to Ann twice.", "mode": mode})
    assert (out["status"], out["dispatches"][-1]["mode"]) == ("completed", mode), out["error"]
    assert [args["text"][:6] for args in approved] == ["1: Ann", "2: Ann"]
    assert [change["args"] for change in out["changes"]] == approved


def test_a_program_that_fails_or_does_not_compile_ends_its_own_run(studio):
    client, assistant, _ = studio
    for program, cause in (("check_stock('moon')", "moon"), ("x = 1 / 0", "line 1"), ("open('x')", "open")):
        out, _ = approved_to_the_end(client, assistant, {"plan": program})
        assert out["status"] == ("invalid" if cause == "open" else "failed") and cause in out["error"]


@pytest.mark.parametrize("kind", ["debug", "checkpoints", "tasks", "events", "updates", "values", "messages-tuple"])
def test_a_run_completes_under_each_stream_mode(studio, kind):
    client, assistant, _ = studio
    thread, task = client.threads.create()["thread_id"], {"plan": "check_stock('mug')\nreply('Looked.')"}
    parts = [*client.runs.stream(thread, assistant, input=task, stream_mode=kind, stream_subgraphs=True)]
    assert not [part for part in parts if part.event == "error"]
    assert client.threads.get_state(thread)["values"]["answer"] == "Looked."
