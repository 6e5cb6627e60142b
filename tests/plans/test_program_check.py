import pytest
from hypothesis import given
from hypothesis import strategies as st

from planroute import Faults, Limits, read_only
from planroute.plans.program.compiler import compile_program
from planroute.plans.program.parse import parse
from planroute.tools.tool import toolbox
from tests.world import World, events


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("if False:\n    pya(7, 5)", "line 3: there is no tool or variable 'pya' (did you mean 'pay'?)"),
        ("pay(user=7, amount=5)", "pay argument user: expected no such field"),
        ("pay(7)", "pay argument amount: expected number, got nothing"),
        ("pay(7, 5, 1)", "pay takes 2 arguments at most"),
        ("pay(7, 5, amount=1)", "two values for amount"),
        ("pay('seven', 5)", "user_id: expected integer"),
        ("ann = find_user('Ann')\npay(ann['idd'], 5)", "ann has no field 'idd'"),
        ("pay(find_user('Ann')['email'], 5)", "is string, but user_id takes integer"),
        ("send = pay\nsend(7, 5)", "pay can only be called by its name"),
        ("def f():\n    pay(7, 5)\n[f][0]()", "f can only be called by its name"),
        ("calls = [lambda: pay(7, 5)]", "this lambda calls a tool"),
        ("later = (pay(7, n) for n in [1])", "this generator calls a tool"),
        ("eval('pay(7, 5)')", "no tool or variable 'eval'"),
        ("open('/etc/hostname')", "no tool or variable 'open'"),
        ("import os", "a plan cannot import os"),
        ("import operator\noperator.attrgetter('x')", "operator.attrgetter is not available"),
        ("from json import *", "name what to import"),
        ("class A: pass", "cannot have a class"),
        ("def f():\n    yield 1", "`yield`"),
        ("_pr_host('call')", "planroute's own"),
        ("def pay(): pass", "cannot be named pay"),
        ("pay(7, 5, retries=1)", "a write is never retried"),
        ("echo(1, retries=99)", "retries"),
        ("echo(1, expect={'type': 'nope'})", "not a JSON Schema"),
        ("echo(1, fallback=3)", "a fallback is one call of a tool"),
        ("goal('Do it', tools=names)", "with its tools spelt out"),
        ("goal('Do it', tools=['nope'])", "there is no tool 'nope'"),
        ("inputs['nope']", "there is no input 'nope'"),
        ("reply()", "reply takes one text"),
        ("break", "line 2: it is not Python"),
        ("x = (", "it is not Python"),
        ("x = " + "-" * 500 + "1", "nested more than"),
        ("x = 1\n" * 200, "max_steps=200"),
        ("#" * 1_000_000, "the limit is 1,000,000"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_anywhere_is_named_and_nothing_runs(world, source, fault):
    out = world.agent().invoke({"plan": f"sms('first')\n{source}"})
    assert (out["status"], world.log) == ("invalid", [])
    assert fault in out["error"]


def test_a_plan_file_that_is_passed_as_text_does_not_pass_for_a_program(world):
    out = world.agent().invoke({"plan": '{"steps": [{"id": "a", "tool": "sms", "args": {"to": "x"}}]}'})
    assert out["status"] == "invalid" and "pass a plan file as a dict" in out["error"]


def test_all_faults_are_reported_at_once_in_the_order_of_their_lines(world):
    out = world.agent().invoke({"plan": "for n in [1]:\n    nope(n)\npay(1)"})
    assert [fault[:6] for fault in events(out, "faults")[0]["faults"]] == ["line 2", "line 3"]


def test_each_step_has_its_source_and_the_tools_that_it_reaches():
    source = "def tell(to):\n    sms(to)\n\nann = find_user('Ann'); n = 1\nif ann:\n    tell('a')\n    goal('x', [pay])"
    assert compile_program(source, toolbox(World().tools)).steps == [
        ("def tell(to):\n    sms(to)", []),
        ("ann = find_user('Ann'); n = 1", ["find_user"]),
        ("if ann:\n    tell('a')\n    goal('x', [pay])", ["pay", "sms"]),
    ]


@pytest.mark.parametrize(
    "dress", [lambda s: "\ufeff" + s, lambda s: s.replace("\n", "\r\n"), lambda s: "\n  " + s.replace("\n", "\n  ")]
)
def test_a_program_as_people_save_it_is_the_same_program(world, dress):
    assert world.agent().invoke({"plan": dress("if True:\n    reply('é')\n")})["answer"] == "é"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('f"{d["a"]} and {d["b"]:>{d["a"]}.1f}"', "4 and  2.5"),
        ("""f"{", ".join(f"<{k}>" for k in d)!r} {{x}}" """, "'<a>, <b>' {x}"),
        (r"""f"{"\n".join(d)}" """, "a\nb"),
        ("""f'{d['a'] != 4} # {d['a']}' # it's""", "False # 4"),
    ],
)
def test_f_strings_may_nest_their_own_quotes_on_every_python(world, text, value):
    assert world.agent().invoke({"plan": f'd = {{"a": 4, "b": 2.5}}\nr = {text}\nreply(r)'})["answer"] == value


def test_tools_and_parameters_with_names_that_python_lacks_can_be_called(world):
    from langchain_core.tools import StructuredTool

    schema = {"type": "object", "properties": {"from": {"type": "string"}, "retries": {"type": "integer"}}}
    odd = [
        read_only(StructuredTool(name=n, description="", args_schema=schema, func=lambda **args: args))
        for n in ("a.b-c", "reply")
    ]
    source = "one = a_b_c(from_='x', retries=7, retries_=1)\nreply_ = reply_(**{'from': 'y'})"
    out = world.agent(extra=odd, limits=Limits()).invoke({"plan": source})
    assert out["outputs"] == {"one": {"from": "x", "retries": 7}, "reply_": {"from": "y"}}


@given(st.text("f\"'{}[]():!\\\n a1=,#", max_size=25))
def test_any_text_parses_or_is_a_fault(text):
    try:
        assert parse(text).body is not None
    except Faults as error:
        assert error.faults
