"""The embedded model's plans: what its grammar lets it write, and what becomes of that. The engine is a stand-in."""

import json
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.tools import StructuredTool
from llguidance import LLMatcher, LLTokenizer

from planroute import Faults, Shop, create_plan_agent, load_model, read_only, repeatable
from planroute.models.engine import Completion
from planroute.nodes.script.reading import read_script
from planroute.plans.grammar.sources import Sources
from planroute.plans.grammar.syntax import Syntax
from planroute.plans.references import resolve
from planroute.tools.builtin import with_builtin
from tests.world import events

BYTES = LLTokenizer("byte")
ANN = 'find_customer(name="Ann").customer_id'
LAST = f"latest_order(customer_id={ANN})"


def allows(lark, text):
    matcher = LLMatcher(BYTES, lark, log_level=0)
    assert not matcher.is_error(), matcher.get_error()
    return matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()


class Engine:
    """Says the given replies in turn, and only what the grammar allows."""

    def __init__(self, replies):
        self.replies, self.grammars = [*replies], []

    def complete(self, messages, grammar, **sampling):
        text = self.replies.pop(0)
        self.grammars.append(grammar)
        assert not isinstance(grammar, str) or allows(grammar, text), text
        return Completion(text, "stop", 1, 1)


@pytest.fixture
def run(monkeypatch):
    def run(task, *replies, tools=None, mode="predefined", **given):
        run.engine, run.shop = Engine(replies), Shop()
        monkeypatch.setattr("planroute.models.local.engine", lambda *_: run.engine)
        out = create_plan_agent("local", tools or run.shop.tools()).invoke({"messages": task, "mode": mode, **given})
        assert not events(out, "outage")
        return out

    return run


def calls(out):
    return [(call["tool"], call["args"]) for call in events(out, "call")]


@pytest.mark.parametrize(
    ("code", "allowed"),
    [
        (f"refund_order(order_id={LAST}.order_id)", True),
        (f"refund_order(order_id=list_orders(customer_id={ANN})[-1].order_id)", True),
        ("refund_order(order_id=7041)", True),
        ("refund_order(order_id=7042)", False),
        ("refund_order(order_id=2)", False),
        ("print(latest_order(customer_id=7041).total)", False),
        (f"refund_order(order_id={ANN})", False),
        (f"refund_order(order_id={LAST}.id)", False),
        ("refund_order(order=7041)", False),
        ('restock(product="mug", quantity=42)', True),
        ('restock(product="mug")', False),
        ("restock(product=clock.now, quantity=1)", False),
        (f'send_message(customer_id={ANN}, text=f"It was ${{{LAST}.total}}.")', True),
        (f'send_message(customer_id={ANN}, text=f"Dear {{find_customer(name="Ann").first_name}}")', False),
        (f'send_message(customer_id={ANN}, text=f"{{refund_order(order_id=7041).amount}}")', False),
        (f'send_message(customer_id={ANN}, text=f"{{refund_order.amount}}")', False),
        ('work("Do it", tools=["restock"])', False),
        ("delete_all()", False),
    ],
)
def test_only_real_tools_and_fields_and_ids_of_the_right_kind_can_be_written(code, allowed):
    sources = Sources(with_builtin(Shop().tools()), "Ann wants 2 mugs of order #7041, her last, refunded.")
    assert allows(Syntax(sources).lark(["ask"]), f"# It asks for it.\n{code}") is allowed


def test_nested_calls_become_steps_and_an_equal_read_is_made_once(run):
    tell = f'send_message(customer_id={ANN}, text=f"You get ${{refund_order.amount}}.")'
    script = f"# It asks for refund_order and send_message.\nrefund_order(order_id={LAST}.order_id)\n{tell}\n{tell}"
    out = run("Refund Ann's last order and tell her.", script, "I refunded it and told her.")
    assert calls(out) == [
        ("find_customer", {"name": "Ann"}),
        ("latest_order", {"customer_id": 317}),
        ("refund_order", {"order_id": 7077}),
        ("send_message", {"customer_id": 317, "text": "You get $34.5."}),
    ]
    assert out["answer"] == "I refunded it and told her."


def test_a_fact_that_is_asked_after_a_change_is_read_anew(run):
    stock = 'check_stock(product="mug").in_stock'
    script = f'# It asks for restock.\nrestock(product="mug", quantity={stock})\nprint({stock})'
    assert (
        run("Double the mugs. How many are there then?", script, "260.")["outputs"]["check_stock_2"]["in_stock"] == 260
    )


def test_a_line_is_repeated_only_as_often_as_the_note_names_it(run):
    line = 'restock(product="teapot", quantity=1)'
    run("Add a teapot, twice.", f"# It asks for restock, and restock again.\n{line}\n{line}\n{line}", "Done.")
    assert run.shop.check_stock("teapot")["in_stock"] == 2


def test_a_loop_makes_its_call_for_each_item(run):
    loop = f"for item in list_orders(customer_id={ANN}):\n    refund_order(order_id=item.order_id)"
    run("Refund all of Ann's orders.", f"# It asks for refund_order.\n{loop}", "Done.")
    assert [row["order_id"] for row in run.shop.query("SELECT * FROM refunds")] == [7041, 7077]


def test_pick_has_a_worker_read_the_real_list(run):
    code = f'refund_order(order_id=pick("the mug order", list_orders(customer_id={ANN})).order_id)'
    out = run("Refund Ann's mug order.", f"# It asks for refund_order.\n{code}", '{"order_id": 7041}', "Done.")
    assert calls(out)[-1] == ("refund_order", {"order_id": 7041})


@pytest.mark.parametrize(("task", "allowed"), [("Refund Ann's first order.", True), ("Refund Ann's mug.", False)])
def test_an_item_is_taken_by_its_place_only_if_the_task_names_one(task, allowed):
    lark = Syntax(Sources(with_builtin(Shop().tools()), task)).lark([])
    script = f"# It asks for refund_order.\nrefund_order(order_id=list_orders(customer_id={ANN})[0].order_id)"
    assert allows(lark, script) == allowed


def test_an_id_with_the_prefix_of_another_kind_and_a_year_are_not_offered():
    ids = record(invoice_id=TEXT, plan_id=TEXT)
    tools = [
        read_only(declared("find", {"name": TEXT}, ids)),
        declared("move", {"invoice_id": TEXT, "plan_id": TEXT}),
    ]
    sources = Sources(with_builtin(tools), "Move inv_58 of March 2026 to x-17.")
    assert sources.literal("invoice_id", TEXT)["enum"] == ["inv_58", "x-17"]
    assert sources.literal("plan_id", TEXT)["enum"] == ["x-17"]


def test_a_made_up_value_goes_back_and_cannot_be_written_again(run):
    guess = '# It asks for refund_order.\nrefund_order(order_id=latest_order(customer_id=find_customer(name="John").customer_id).order_id)'  # noqa: E501
    out = run("Refund order 7041.", guess, "# It asks for refund_order.\nrefund_order(order_id=7041)", "Done.")
    assert "made up" in events(out, "faults")[0]["faults"][0] and not allows(run.engine.grammars[1], guess)
    assert calls(out) == [("refund_order", {"order_id": 7041})]


@pytest.mark.parametrize(
    "script",
    [
        f"# It asks for a fact: price, from latest_order.\nprint({LAST}.total)",
        "# It asks for a fact: total.\nrefund_order(order_id=7041)",
        '# It asks for a change: restock.\nprint(check_stock(product="mug").price)',
    ],
)
def test_a_script_that_does_other_than_its_note_says_never_runs(run, script):
    out = run("About Ann, order 7041 and mugs.", script, script)
    assert (out["status"], calls(out)) == ("invalid", [])


def test_a_look_up_by_name_or_id_takes_an_id_and_a_full_date_needs_no_time_window(run):
    @read_only
    def find_user(query: str) -> dict:
        """Find a user by name or id. Returns phone."""

    @read_only
    def get_desk(number: int) -> dict:
        """Get a desk. Returns user_id."""

    run("Who had desk 4 on 2 May 2031?", "# It asks for nothing.\npass", "Nobody.", tools=[find_user, get_desk])
    (lark, _), note = run.engine.grammars, "# It asks for a fact.\n"
    assert allows(lark, f"{note}print(find_user(query=get_desk(number=4).user_id).phone)")
    assert not allows(lark, f'{note}print(time_window(unit="day").start)')


def test_a_question_and_a_plan_with_no_steps(run):
    assert run("Refund it.", '# It asks for a change.\nask("Which one?")')["answer"] == "Which one?"
    assert run("Hello!", "# It asks for nothing.\npass", "Hello.")["answer"] == "Hello."


def test_the_replanner_writes_a_script_too(run):
    first, second = (f'print(check_stock(product="{name}").price)' for name in ("cup", "mug"))
    replies = [f"# It asks for a fact.\n{first}", f"# No cups.\n{second}", "# The task is done.\nfinish()", "8."]
    out = run("What does a cup cost?", *replies, mode="sequential")
    assert (out["status"], out["outputs"]["check_stock_2"]["price"]) == ("completed", 8)


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("I have refunded Ann's order.", False),
        ("Ann was notified.", False),
        ("Her order is 7077, and a message has been sent.", False),
        ("Her last order was delivered.", True),
        ("I checked her order, and it has not been refunded.", True),
    ],
)
def test_a_reply_that_claims_a_change_which_was_not_made_gives_way_to_the_facts(run, reply, kept):
    out = run("Ann's last order?", f"# It asks for a fact.\nprint({LAST}.status)", reply)
    assert out["answer"] == reply if kept else out["answer"].endswith("Nothing was changed.")


def test_untyped_results_string_ids_odd_names_and_inputs(run):
    @read_only
    def find_room(name: str) -> dict:
        """Find a room. Returns room_id and owner_id."""
        return {"room_id": "rm_7", "owner_id": "u_2"}

    @read_only
    def find_user(name: str = "", kind: Literal["a", "b"] = "a") -> dict:
        """Find a user. Returns user_id."""

    def book(**args):
        return "booked"

    day = {"type": "string", "format": "date"}
    fields = {"room_id": {"type": "string"}, "user_id": {"type": "string"}, "from": day, "more": {}}
    schema = {"type": "object", "properties": fields, "required": ["room_id", "user_id"]}
    tools = [find_room, find_user, StructuredTool(name="book-room", description="Book.", args_schema=schema, func=book)]
    room = "find_room(name=inputs.room)"
    code = f'book_room(room_id={room}.room_id, user_id={room}.owner_id, from_=clock.today, more={{"a": [true, -1]}})'
    script = f"# It asks for book_room.\n{code}"
    out = run("Book it for its owner.", script, "Done.", tools=tools, inputs={"room": "Oak"})
    today = out["ledger"][0]["now"][:10]
    assert calls(out)[-1][1] == {"room_id": "rm_7", "user_id": "u_2", "from": today, "more": {"a": [True, -1]}}
    assert not allows(Syntax(Sources(with_builtin(tools), "Book it."), ["room"]).lark([]), script)
    assert not allows(run.engine.grammars[0], '# It asks for book_room.\nbook_room(room_id="Oak", user_id="owner")')


@pytest.mark.parametrize(
    ("about", "result", "code", "picked"),
    [
        ("Returns JSON: {book_id, shelf}.", '{"book_id": 7}', 'find_book(title="Dune").book_id', []),
        ("Returns a JSON list of {book_id}.", '[{"book_id": 7}]', 'find_book(title="Dune")[0].book_id', []),
        ("Gets /books/{title} as JSON. Returns book_id.", '{"book_id": 7}', 'find_book(title="Dune").book_id', []),
        ("Finds a book.", "It is book 7.", 'pick("its id", find_book(title="Dune"))', ["7"]),
    ],
)
def test_an_id_is_taken_from_a_result_that_is_text(run, about, result, code, picked):
    def find_book(title: str) -> str:
        return result

    def reserve(book_id: int) -> str:
        """Reserve a book."""
        return "reserved"

    find_book.__doc__ = about
    script = f"# It asks for reserve.\nreserve(book_id={code})"
    out = run("Reserve the first Dune.", script, *picked, "Done.", tools=[read_only(find_book), reserve])
    assert calls(out)[-1] == ("reserve", {"book_id": 7})
    assert not allows(run.engine.grammars[0], '# It asks for reserve.\nreserve(book_id=find_book(title="Dune"))')


words = st.text(st.sampled_from('af$ ,()"\né='), min_size=1, max_size=12)


@given(words, words)
def test_text_stays_text(before, after):
    head, tail = (json.dumps(text, ensure_ascii=False)[1:-1] for text in (before, after))
    script = f'# It asks for it.\nrestock(product=f"{head}{{check_stock(product="{tail}").price}}{tail}", quantity=1)'
    read, write = read_script(script, with_builtin(Shop().tools()))["steps"]
    assert read["args"] == {"product": after}
    assert resolve(write["args"], lambda _: {"price": 8})["product"] == f"{before}8{after}"


def test_kept_replies_are_worked_out_once_and_only_at_temperature_0(monkeypatch, tmp_path):
    engine = Engine("abcd")
    monkeypatch.setattr("planroute.models.local.engine", lambda *_: engine)
    greedy, warm = (load_model("local", replies=tmp_path, temperature=each) for each in (0, 1))
    asked = [(greedy, "x"), (greedy, "x"), (greedy, "y"), (warm, "x"), (warm, "x")]
    assert "".join(model.invoke(text).text for model, text in asked) == "aabcd"


def declared(name, fields, result=None):
    """A tool from schemas alone. With a result, it is a read."""
    schema = {"type": "object", "properties": fields, "required": [*fields]}
    hints = {"readOnlyHint": True, "outputSchema": result} if result else {}
    return StructuredTool(name=name, description="A tool.", args_schema=schema, func=lambda **_: 1, metadata=hints)


def steps_in(code, tools, task=""):
    tools, script = with_builtin(tools), f"# It asks for it.\n{code}"
    assert allows(Syntax(Sources(tools, task)).lark(["ask"]), script)
    return read_script(script, tools)["steps"]


def record(**fields):
    return {"type": "object", "properties": fields}


TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
STOCK = 'check_stock(product="mug").in_stock'


def test_a_fact_in_a_message_after_a_change_is_read_anew_and_an_id_is_not(run):
    tell = f'send_message(customer_id={ANN}, text=f"We have {{{STOCK}}}.")'
    script = (
        f'# It asks for restock and send_message.\n{tell}\nrestock(product="mug", quantity={STOCK})\n{tell[:-3]}!")'
    )
    made = calls(run("Tell Ann how many mugs we have, double them and tell her again.", script, "Done."))
    assert [args["text"] for tool, args in made if tool == "send_message"] == ["We have 130.", "We have 260!"]
    assert [tool for tool, _ in made].count("find_customer") == 1


def test_a_line_that_is_said_again_changes_nothing_twice_but_shows_what_is_new():
    lines = [f"print({STOCK})", 'restock(product="mug", quantity=1)'] * 3
    assert [step["id"] for step in steps_in("\n".join(lines), Shop().tools())] == [
        "check_stock",
        "restock",
        "check_stock_2",
    ]


def test_a_repeatable_action_is_made_as_often_as_it_is_written():
    code = 'go(way="north")\ngo(way="east")\ngo(way="north")'
    steps = steps_in(code, [repeatable(declared("go", {"way": TEXT}))])
    assert [step["args"]["way"] for step in steps] == ["north", "east", "north"]


def test_a_look_up_inside_a_loop_is_made_for_each_item(run):
    told = []

    @read_only
    def list_cars() -> list[str]:
        """List the cars."""
        return ["a", "b"]

    @read_only
    def owner(car: str) -> str:
        """Name a car's owner."""
        return car.upper()

    def tell(text: str) -> None:
        """Send a note."""
        told.append(text)

    loop, tools = (
        '# It asks for tell.\nfor item in list_cars():\n    tell(text=f"Hi {owner(car=item)}',
        [list_cars, owner, tell],
    )
    run("Greet each owner.", f'{loop}")', "Done.", tools=tools)
    assert told == ["Hi A", "Hi B"]
    with pytest.raises(Faults, match="either `item` or"):
        read_script(f'{loop} of {{item}}")', with_builtin(tools))


def test_names_that_a_script_would_spell_alike_stay_apart():
    tools = [declared(name, {"名前": TEXT, "住所": TEXT}) for name in ("add-user", "add_user")]
    steps = steps_in('add_user(名前="a", 住所="b")\nadd_user_(名前="c", 住所="d")', tools)
    assert [(step["tool"], step["args"]) for step in steps] == [
        ("add_user", {"名前": "a", "住所": "b"}),
        ("add-user", {"名前": "c", "住所": "d"}),
    ]


@pytest.mark.parametrize("name", ["statement", "shown"])
def test_a_tool_may_have_the_name_of_a_rule(name):
    assert steps_in(f'print({name}(month="May"))', [declared(name, {"month": TEXT}, TEXT)])[0]["tool"] == name


def test_a_field_that_no_reference_can_name_is_not_offered_and_others_keep_their_name():
    tools = [declared("look", {}, record(**{"a.b": TEXT, "😀": TEXT})), declared("say", {"text": TEXT})]
    assert steps_in(r'say(text=look()["\ud83d\ude00"])', tools)[1]["args"] == {"text": "${look.😀}"}
    assert ("a.b",) not in [field.path for field in Sources(with_builtin(tools)).fields]


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        ({**TEXT, "pattern": r"^(?!\.)\w+$"}, "a"),
        ({"type": "array", "items": {**TEXT, "pattern": r"\ba\b"}}, ["a"]),
        ({**NUMBER, "minimum": -(2**63), "maximum": 2**63 - 1}, 5),
    ],
)
def test_a_constraint_that_the_decoder_refuses_is_left_to_the_gate(rule, value):
    assert steps_in(f"put(it={json.dumps(value)})", [declared("put", {"it": rule})])[0]["args"] == {"it": value}


def test_a_task_with_very_many_ids_does_not_list_them():
    sources = Sources(with_builtin(Shop().tools()), " ".join(f"order {number}," for number in range(3000)))
    assert sources.literal("order_id", NUMBER) == NUMBER


def test_a_hundred_tools_give_a_grammar_that_the_decoder_takes():
    tools = []
    for n in range(25):
        own = {f"k{n}_id": NUMBER}
        fields = record(**own, **{f"k{(n + 1) % 25}_id": NUMBER}, name=TEXT, status=TEXT)
        tools += [declared(f"find{n}", {"name": TEXT}, fields), declared(f"get{n}", own, fields)]
        tools += [declared(f"all{n}", {}, {"type": "array", "items": fields}), declared(f"set{n}", own | {"to": TEXT})]
    code = 'set4(k4_id=get3(k3_id=find2(name="A").k3_id).k4_id, to=f"Now {pick("the open one", all9()).status}.")'
    steps = steps_in(f"{code}\nfor item in all7():\n    set7(k7_id=item.k7_id, to=item.name)", tools)
    assert [step["id"] for step in steps] == ["find2", "get3", "all9", "pick", "set4", "all7", "set7"]
