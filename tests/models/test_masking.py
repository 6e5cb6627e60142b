"""Secrets and exceptions stay out of prompts, replies and reports, and tools get the real values."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, SecretStr

from planroute import ScriptedModel, read_only
from planroute.audit import audit
from planroute.runtime.secrets import MASK
from tests.world import THREAD, script, step

SECRET = "q7Hd02LmXv9RtB4n"


class Login(BaseModel):
    host: str
    phrase: SecretStr


@pytest.fixture
def tools(world):
    @read_only
    def vault() -> dict:
        return {"entry": SECRET}

    @read_only
    def settings() -> dict:
        return {"password": SECRET}

    def connect(phrase: SecretStr) -> dict:
        world.log.append(("connect", phrase.get_secret_value()))
        return {"open": True}

    def sign_in(login: Login) -> dict:
        raise ValueError(f"{login.host} does not take {login.phrase.get_secret_value()}")

    return [vault, settings, connect, sign_in]


def prompts(model):
    return "\n".join(request.text for request in model.requests)


def test_a_secret_of_the_environment_reaches_no_prompt_in_any_mode(world, tools, mode, monkeypatch):
    monkeypatch.setenv("VAULT_TOKEN", SECRET)
    model = script(step("v", "vault"))
    out = world.agent(model, tools).invoke({"messages": "Look.", "mode": mode, "inputs": {"given": SECRET}})
    assert out["status"] == "completed" and MASK in prompts(model)
    assert SECRET not in prompts(model) + out["answer"] + audit(out).html()


def test_a_models_key_is_known(world, tools):
    class WithKey(ScriptedModel):
        key: SecretStr = SecretStr(SECRET)

    out = world.agent(WithKey({}), tools).invoke({"plan": "reply(vault()['entry'])"})
    assert out["answer"] == MASK


@pytest.mark.parametrize(
    "program", ["x = vault()['entry']\nconnect(phrase=x)", "x = settings()['password']\necho(value=x)"]
)
def test_a_secret_goes_to_its_tool_and_nowhere_else_in_this_turn_or_the_next(world, tools, program):
    model = ScriptedModel(plan=[f"{program}\nreply(f'It is {{x}}.')", "print('it is', x)"], replan="reply(x)")
    agent = world.agent(model, tools, checkpointer=InMemorySaver())
    outs = [agent.invoke({"messages": "Go.", "mode": "sequential"}, THREAD) for _ in range(2)]
    assert world.log[0][1] == outs[0]["outputs"]["x"] == SECRET
    assert [out["answer"] for out in outs] == [f"It is {MASK}.", MASK]
    assert SECRET not in prompts(model) + audit(outs[0]).html()


def test_a_secret_inside_an_argument_is_known_and_its_neighbours_are_not(world, tools):
    out = world.run(step("s", "sign_in", login={"host": "db-main-1", "phrase": SECRET}), extra=tools)
    assert "db-main-1 does not take [redacted]" in out["error"]


def test_what_has_been_sent_stays_as_it_was_when_a_value_turns_out_to_be_secret(world, tools):
    model = ScriptedModel(plan="x = vault()", replan=["connect(phrase=x['entry'])", "Done."])
    world.agent(model, tools).invoke({"messages": "Go.", "mode": "sequential"})
    before, after = (request.text for request in model.requests[-2:])
    assert after.startswith(before) and SECRET not in after.removeprefix(before)


def test_a_proposal_does_not_show_a_secret_argument(world, tools):
    agent = world.agent(ScriptedModel(plan="connect(phrase=vault()['entry'])"), tools, confirm="writes")
    out = agent.invoke({"messages": "Connect."})
    assert MASK in out["answer"] and SECRET not in out["answer"]
    assert out["proposed"] == [{"tool": "connect", "args": {"phrase": SECRET}}]


def test_the_users_own_message_is_left_alone(world, tools):
    model = ScriptedModel(plan=f"connect(phrase='{SECRET}')", replan="Done.")
    task = f"Connect with password={SECRET}"
    out = world.agent(model, tools).invoke({"messages": task, "mode": "sequential"})
    assert all(task in request.text for request in model.requests) and out["messages"][0].text == task
    assert world.called("connect") == [(SECRET,)]


@pytest.mark.parametrize(
    "call", [f"email(to='ann', body='password={MASK}')", "connect(phrase='[redacted]')", "connect(phrase='*' * 10)"]
)
def test_a_mask_is_never_written_in_the_place_of_a_value(world, tools, call):
    out = world.agent(extra=tools).invoke({"plan": call})
    assert "holds a mask" in out["error"] and not world.log


@pytest.mark.parametrize(("body", "sent"), [("'db://me:[redacted]@db'", False), ("str(error)", True)])
def test_a_redacted_error_can_be_passed_on_only_whole(world, body, sent):
    world.broken["echo"] = OSError(f"no route to db://me:{SECRET}@db")
    world.agent().invoke({"plan": f"try:\n    echo(1)\nexcept ToolError as error:\n    email('ann', {body})"})
    assert bool(world.called("email")) == sent


def test_a_document_may_say_redacted(world):
    assert world.run(step("e", "email", to="ann", body="Mr [redacted] called."))["status"] == "completed"


@pytest.mark.parametrize(
    "given",
    [
        {"plan": "echo(1)"},
        {"plan": {"steps": [step("e", "echo", value=1)]}, "messages": "Go."},
        {"plan": "try:\n    echo(1)\nexcept ToolError as error:\n    reply(f'Sorry: {error}')", "messages": "Go."},
    ],
)
def test_exception_text_goes_to_the_ledger_and_not_to_the_reply(world, given):
    world.broken["echo"] = KeyError("table users_v2")
    out = world.agent().invoke(given)
    assert "users_v2" in repr(out["ledger"]) and "users_v2" not in out["answer"] and "KeyError" not in out["answer"]


def test_a_model_that_quotes_an_exception_does_not_get_it_through(world):
    world.broken["echo"] = OSError("disk sda1 is full")
    model = ScriptedModel(plan="echo(1)", replan="It failed: OSError: disk sda1 is full")
    chunks = world.agent(model).stream({"messages": "Go.", "mode": "sequential"}, stream_mode="messages")
    assert "".join(message.text for message, _ in chunks) == "It failed: an error occurred"


def test_the_report_on_another_agents_run_is_masked():
    report = audit({"plan": ["Log in"], "actions": [f"login password={SECRET}"]})
    assert report.to_json()["actions"] == [f"login password={MASK}"]
