from tests.world import events, roles, script, step

FIND = step("who", "find_user", name="Ann")
PAY = step("paid", "pay", user_id="${who.id}", amount=5)
TASK = {"messages": "Pay Ann 5.", "mode": "predefined"}


def test_one_model_call_plans_and_answers_a_chain(world):
    model = script(plan={"note": "pay needs an id", "steps": [FIND, PAY], "answer": "Paid ${who.email}."})
    out = world.agent(model).invoke(TASK)
    assert (out["status"], out["answer"], roles(model)) == ("completed", "Paid ann@example.com.", ["plan"])
    assert world.log == [("find_user", "Ann"), ("pay", 7, 5)]
    assert out["outputs"] == {"who": {"id": 7, "email": "ann@example.com"}, "paid": {"receipt": 1}}
    assert events(out, "plan")[0]["plan"]["note"] == "pay needs an id"


def test_the_planner_sees_real_parameter_and_result_schemas(world):
    model = script(FIND)
    world.agent(model).invoke(TASK)
    assert "find_user(name: string) -> {id: integer, email: string}  # reads. Find a user." in model.requests[0].text
    assert 'email(to: string, body?: string = "") -> string  # CHANGES things.' in model.requests[0].text


def test_a_failure_is_never_replanned_and_the_reply_needs_no_model(world):
    world.broken["pay"] = RuntimeError("card declined")
    model = script(FIND, step("flag", "set_flag", on=True), PAY, step("tell", "email", to="a"))
    out = world.agent(model).invoke(TASK)
    assert (out["status"], out["error"]) == ("failed", "step paid: pay: RuntimeError: card declined")
    assert roles(model) == ["plan"] and not world.called("email")
    done, not_done = out["answer"].split("Not completed:")
    assert "set_flag(on=true)" in done and "paid (pay)" in not_done and "tell (email)" in not_done


def test_a_faulty_plan_goes_back_with_its_faults_and_none_of_it_runs(world):
    model = script(plan=[{"steps": [FIND, step("paid", "pay", user="${who.id}", amount=5)]}, {"steps": [FIND, PAY]}])
    out = world.agent(model).invoke(TASK)
    assert out["status"] == "completed" and world.called("find_user") == [("Ann",)]
    assert "pay argument user: expected no such field (the fields are: user_id, amount)" in model.requests[1].text


def test_repairs_are_bounded(world):
    model = script(plan=[{"steps": [step("a", f"nope{n}")]} for n in range(9)])
    out = world.agent(model).invoke(TASK)
    assert (out["status"], roles(model)) == ("invalid", ["plan"] * 3)
    assert "there is no tool 'nope2'" in out["error"]


def test_an_answer_that_uses_no_result_is_written_again_from_the_results(world):
    model = script(plan={"steps": [FIND], "answer": "Her id is 12."}, reply="Her id is 7.")
    out = world.agent(model).invoke(TASK)
    assert out["answer"] == "Her id is 7." and '"id": 7' in model.requests[-1].text


def test_a_guessed_field_of_an_untyped_result_goes_back_to_be_read_by_a_goal_step(world):
    text = step("page", "echo", value="Customer no. 41, Ann")
    guess = step("paid", "pay", user_id="${page.customer_id}", amount=5)
    read = {"id": "number", "goal": "Give the customer number in ${page}"}
    model = script(
        plan=[
            {"steps": [text, guess]},
            {"steps": [text, read, {**guess, "args": {"user_id": "${number}", "amount": 5}}]},
        ],
        work="41",
    )
    out = world.agent(model).invoke(TASK)
    assert out["status"] == "completed" and world.called("pay") == [(41, 5)]
    assert "is a guess" in model.requests[1].text and "Customer no. 41" in model.requests[2].text


def test_a_finished_plan_stays_completed_when_the_reply_cannot_be_written(world):
    out = world.agent(script(FIND, PAY, reply=ConnectionError("down"))).invoke(TASK)
    assert out["status"] == "completed" and "pay(user_id=7, amount=5)" in out["answer"]


def test_a_repeated_id_is_mended_only_where_nothing_is_left_unclear(world):
    model = script(FIND, FIND, PAY, {**PAY, "args": {"user_id": 8, "amount": 1}})
    out = world.agent(model).invoke(TASK)
    assert list(out["outputs"]) == ["who", "who_2", "paid", "paid_4"] and not events(out, "faults")
    assert events(out, "plan")[0]["plan"]["steps"][2]["args"]["user_id"] == "${who_2.id}"
    for unclear in ([FIND, step("who", "find_user", name="Bo"), PAY], [FIND, PAY, PAY]):
        assert world.agent(script(*unclear)).invoke(TASK)["status"] == "invalid"
