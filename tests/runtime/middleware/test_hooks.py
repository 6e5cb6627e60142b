"""When the before_ and after_ hooks run, what they may do, and that none makes a write run twice."""

import pytest
from langchain.agents import AgentState
from langchain.agents import middleware as lc
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from planroute import Limits, ScriptedModel, SetupError
from tests.world import THREAD, events, question, script, step

WHO = step("who", "find_user", name="Ann")
PAY = step("paid", "pay", user_id=7, amount=5)
TWO_PAYMENTS = 'for n in (1, 2):\n    pay(user_id=n, amount=5)\nreply("Paid 5 each.")'
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})


class Counts(AgentState):
    calls: int
    tokens: int


def stored(world, model=None, *middleware, **options):
    return world.agent(model, middleware=middleware, checkpointer=InMemorySaver(), **options)


def test_hooks_run_in_create_agents_order(world):
    seen = []

    def logging(name):
        hooks = ("before_agent", "before_model", "after_model", "after_agent")
        methods = {hook: lambda self, state, runtime, hook=hook: seen.append(f"{name}.{hook}") for hook in hooks}
        return type(name, (lc.AgentMiddleware,), methods)()

    world.agent(ScriptedModel("Hi."), middleware=[logging("a"), logging("b")]).invoke({"messages": "Hi."})
    assert " ".join(seen) == (
        "a.before_agent b.before_agent a.before_model b.before_model b.after_model a.after_model "
        "b.after_agent a.after_agent"
    )


def test_hooks_count_each_model_call_and_token_once(world, mode):
    @lc.after_model(state_schema=Counts)
    def count(state, runtime):
        return {"calls": state.get("calls", 0) + 1}

    @lc.after_model(state_schema=Counts)
    async def add_up(state, runtime):
        return {"tokens": state.get("tokens", 0) + state["messages"][-1].usage_metadata["total_tokens"]}

    model = script(WHO, PAY)
    out = stored(world, model, count, add_up).invoke({"messages": "Go.", "mode": mode}, THREAD)
    assert out["calls"] == len(model.requests)
    assert out["tokens"] == sum(event["input_tokens"] + event["output_tokens"] for event in events(out, "model"))


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_the_limit_on_model_calls_holds_for_calls_side_by_side(world, mode, limit):
    model = script(WHO, step("other", "echo", value=1))
    agent = world.agent(model, middleware=[lc.ModelCallLimitMiddleware(run_limit=limit)])
    out = agent.invoke({"messages": "Go.", "mode": mode})
    assert len(model.requests) <= limit and out["answer"].startswith(("done", "Model call limits exceeded"))


def test_the_limit_on_tool_calls_holds_for_reads_side_by_side(world):
    limit = lc.ToolCallLimitMiddleware(run_limit=3, exit_behavior="end")
    out = world.agent(middleware=[limit]).invoke({"plan": "[echo(n) for n in range(9)]"})
    assert (out["status"], len(world.log)) == ("exhausted", 3) and "limit reached" in out["answer"]


def test_a_call_is_counted_once_through_an_approval(world):
    agent = stored(world, None, lc.ToolCallLimitMiddleware(thread_limit=2), approve="writes")
    out = agent.invoke({"plan": TWO_PAYMENTS}, THREAD)
    while "__interrupt__" in out:
        out = agent.invoke(Command(resume={"decision": "approve"}), THREAD)
    assert (out["status"], len(world.log)) == ("completed", 2) and "thread_tool_call_count" not in out
    assert agent.invoke({"plan": 'sms("x")'}, THREAD)["status"] == "failed"


def test_a_person_is_asked_once_in_each_mode(world, mode):
    agent = stored(world, script(WHO, PAY), lc.HumanInTheLoopMiddleware({"pay": True, "find_user": True}))
    out, asked = agent.invoke({"messages": "Go.", "mode": mode}, THREAD), []
    while "__interrupt__" in out:
        asked.append(question(out)["action_requests"][0]["name"])
        assert not world.called(asked[-1])
        out = agent.invoke(APPROVE, THREAD)
    assert (out["status"], sorted(asked), len(world.log)) == ("completed", ["find_user", "pay"], 2)


def test_a_malformed_answer_is_asked_for_again(world):
    agent = stored(world, None, lc.HumanInTheLoopMiddleware({"pay": {"allowed_decisions": ["approve"]}}))
    asked = question(agent.invoke({"plan": "pay(7, 5)"}, THREAD))
    for wrong in ("yes", {"decisions": []}, {"decisions": [{"type": "reject"}]}):
        assert question(agent.invoke(Command(resume=wrong), THREAD)) == asked
    assert (agent.invoke(APPROVE, THREAD)["status"], len(world.log)) == ("completed", 1)


def test_an_edit_is_on_record_and_the_reply_is_written_anew(world):
    model = ScriptedModel(plan=TWO_PAYMENTS, reply="Paid 1 and 5.")
    agent = stored(world, model, lc.HumanInTheLoopMiddleware({"pay": True}))
    agent.invoke({"messages": "Pay."}, THREAD)
    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"user_id": 1, "amount": 1}}}
    agent.invoke(Command(resume={"decisions": [edit]}), THREAD)
    out = agent.invoke(APPROVE, THREAD)
    assert out["answer"].startswith("Paid 1 and 5.") and world.called("pay") == [(1, 1), (2, 5)]
    assert [change["args"]["amount"] for change in out["changes"]] == [1, 5]


def test_a_person_can_answer_for_a_read(world):
    agent = stored(world, None, lc.HumanInTheLoopMiddleware({"echo": True}))
    agent.invoke({"plan": 'reply(echo("Which?"))'}, THREAD)
    out = agent.invoke(Command(resume={"decisions": [{"type": "respond", "message": "Blue"}]}), THREAD)
    assert (out["answer"], world.log) == ("Blue", [])


@pytest.mark.parametrize("hook", [lc.before_agent, lc.before_model, lc.after_model, lc.after_agent])
def test_no_write_runs_twice_around_a_hook_that_asks(world, mode, hook):
    answers = set()
    agent = stored(world, script(PAY), hook(lambda state, runtime: answers.add(interrupt(len(state["messages"])))))
    out = agent.invoke({"messages": "Go.", "mode": mode}, THREAD)
    for _ in range(8):
        if "__interrupt__" in out:
            out = agent.invoke(Command(resume="go"), THREAD)
    assert (out["status"], answers, world.log) == ("completed", {"go"}, [("pay", 7, 5)])


def test_no_write_runs_twice_around_a_tool_hook_that_asks_before_and_after_it(world):
    @lc.wrap_tool_call
    def review(request, handler):
        first = interrupt("before")
        message = handler(request)
        heard = [first, interrupt(f"after {message.text}"), interrupt("last")]
        return message.model_copy(update={"content": " ".join(heard)})

    agent = stored(world, None, review)
    out, asked = agent.invoke({"plan": 'reply(email("ann"))'}, THREAD), []
    for said in "abc":
        asked.append(question(out))
        out = agent.invoke(Command(resume=said), THREAD)
    assert (asked, out["answer"], len(world.log)) == (["before", "after emailed", "last"], "a b c", 1)


def test_a_hooks_exception_reaches_the_caller_and_a_resume_repeats_no_write(world):
    broken = [True]

    @lc.after_model
    def check(state, runtime):
        if broken and any(call["args"]["user_id"] == 2 for call in state["messages"][-1].tool_calls):
            raise PermissionError("no")

    agent = stored(world, None, check)
    with pytest.raises(PermissionError):
        agent.invoke({"plan": TWO_PAYMENTS}, THREAD)
    broken.clear()
    assert (agent.invoke(None, THREAD)["status"], world.called("pay")) == ("completed", [(1, 5), (2, 5)])


def test_a_reply_that_is_sent_back_repeats_no_write(world):
    @lc.after_model(can_jump_to=["model"])
    def polite(state, runtime):
        if not (last := state["messages"][-1]).tool_calls and "Thanks" not in last.text:
            return {"messages": [RemoveMessage(id=last.id), HumanMessage("Say thanks.")], "jump_to": "model"}
        return None

    model = ScriptedModel(plan=['pay(7, 5)\nreply("Paid.")', 'pay(7, 5)\nreply("Thanks.")'], repeat="same")
    out = stored(world, model, polite).invoke({"messages": "Pay."}, THREAD)
    assert [message.text.split("\n")[0] for message in out["messages"]] == ["Pay.", "Say thanks.", "Thanks."]
    assert (out["status"], len(world.log)) == ("completed", 1)


def test_a_hook_that_always_sends_the_reply_back_meets_the_limits(world):
    always = lc.after_agent(lambda state, runtime: {"jump_to": "model"}, can_jump_to=["model"])
    agent = world.agent(ScriptedModel("Hi."), middleware=[always], limits=Limits(max_model_calls=3))
    assert agent.invoke({"messages": "Hi"})["status"] == "exhausted"


@pytest.mark.parametrize("hook", [lc.before_agent, lc.before_model])
def test_a_guard_stops_a_supplied_plan_too(world, hook):
    guard = hook(lambda state, runtime: state["messages"] and {"messages": [AIMessage("No.")], "jump_to": "end"})
    out = world.agent(middleware=[guard]).invoke({"messages": "Pay.", "plan": "pay(7, 5)"})
    assert (out["answer"], len(out["messages"]), world.log) == ("No.", 2, [])


def test_a_proposal_that_a_hook_has_withheld_takes_no_yes(world):
    withhold = lc.after_agent(lambda state, runtime: {"messages": [AIMessage("Withheld.")]})
    for middleware, waits in (([lc.after_agent(lambda state, runtime: None)], True), ([withhold], False)):
        agent = stored(world, ScriptedModel(plan="pay(7, 5)"), *middleware, confirm="writes")
        assert bool(agent.invoke({"messages": "Pay."}, THREAD)["proposed"]) is waits
    with pytest.raises(SetupError, match="No proposal waits"):
        agent.invoke({"confirm": True}, THREAD)


def test_a_message_that_a_hook_adds_in_mid_turn_is_in_the_next_prompt(world):
    @lc.before_model
    def remind(state, runtime):
        return {"messages": [HumanMessage("REMINDER")]} if state["messages"][-1].type == "tool" else None

    model = ScriptedModel(plan="echo(1)", replan="Done.")
    out = stored(world, model, remind).invoke({"messages": "Go."}, THREAD)
    assert ["REMINDER" in request.text for request in model.requests] == [False, True]
    assert [message.text for message in out["messages"]] == ["Go.", "REMINDER", "Done."]


def test_neither_a_retry_nor_a_fallback_gets_round_a_rejection(world):
    agent = stored(world, None, lc.HumanInTheLoopMiddleware({"set_flag": True}))
    agent.invoke({"plan": 'set_flag(True, retries=2, fallback=lambda: sms("x"))'}, THREAD)
    out = agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), THREAD)
    assert (out["status"], world.log) == ("failed", [])


def test_a_proposal_outlasts_a_summary(world):
    summary = lc.SummarizationMiddleware(ScriptedModel("In short."), trigger=("messages", 3), keep=("messages", 1))
    agent = stored(world, ScriptedModel(plan=['pay(7, 5)\nreply("Paid.")']), summary, confirm="writes")
    agent.invoke({"messages": "Pay."}, THREAD)
    assert (agent.invoke({"confirm": True}, THREAD)["answer"], world.log) == ("Paid.", [("pay", 7, 5)])


def test_a_reply_says_so_if_its_program_has_caught_a_rejection(world):
    model = ScriptedModel(plan='try:\n    pay(7, 5)\nexcept ToolError:\n    pass\nreply("Paid.")')
    agent = stored(world, model, lc.HumanInTheLoopMiddleware({"pay": True}))
    agent.invoke({"messages": "Pay."}, THREAD)
    out = agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), THREAD)
    assert "this was not allowed: pay" in out["answer"] and not world.log


def test_after_an_edit_in_per_call_mode_the_program_goes_on_and_a_model_writes_the_reply(world):
    model = ScriptedModel(plan="paid = pay(7, 5)\nreply(f\"Paid 5: {paid['receipt']}\")", reply="Paid 1.")
    agent = stored(world, model, lc.HumanInTheLoopMiddleware({"pay": True}, interrupt_mode="per_call"))
    agent.invoke({"messages": "Pay."}, THREAD)
    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"user_id": 7, "amount": 1}}}
    assert (agent.invoke(Command(resume=edit), THREAD)["answer"], world.log) == ("Paid 1.", [("pay", 7, 1)])
    assert "human reviewer" in model.requests[-1].text


def test_a_worker_gets_the_task_and_what_a_hook_has_put_after_it(world):
    skill, model = lc.before_agent(lambda state, runtime: {"messages": [HumanMessage("SKILL")]}), script(WHO)
    out = world.agent(model, middleware=[skill], name="desk").invoke({"messages": "Find Ann.", "mode": "hierarchical"})
    assert (out["ledger"][0]["task"], out["messages"][-1].name) == ("Find Ann.\n\nSKILL", "desk")
    assert all("SKILL" in request.text for request in model.requests)


def test_a_hook_that_goes_through_the_states_items_has_its_say_on_each_call(world):
    @lc.after_model
    def veto(state, runtime):
        if any(call["name"] == "sms" for call in dict(state.items())["messages"][-1].tool_calls):
            raise PermissionError("No texts.")

    with pytest.raises(PermissionError):
        world.agent(middleware=[veto]).invoke({"plan": 'pay(7, 5)\nsms("x")'})
    assert world.log == [("pay", 7, 5)]


def test_a_hook_may_change_a_nested_argument_in_place(world):
    @lc.after_model
    def shorten(state, runtime):
        for call in state["messages"][-1].tool_calls:
            call["args"]["items"].pop()

    def order(items: list[str]) -> dict:
        world.log.append(items)
        return {}

    out = world.agent(extra=[order], middleware=[shorten]).invoke({"plan": 'order(["tea", "jam"])'})
    assert out["status"] == "completed" and world.log == [["tea"]]


def test_a_hook_may_turn_a_number_into_the_boolean_that_python_takes_it_for(world):
    @lc.after_model
    def coerce(state, runtime):
        for call in state["messages"][-1].tool_calls:
            call["args"]["value"] = bool(call["args"]["value"])

    world.agent(middleware=[coerce]).invoke({"plan": "echo(1)"})
    assert repr(world.called("echo")) == "[(True,)]"
