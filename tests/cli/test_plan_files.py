import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.cli.steps import echo, pay

PUBLISHED = Path(__file__).parents[2] / "docs" / "plan.schema.json"
EXAMPLE = {
    "steps": [
        {"id": "who", "tool": "find_customer", "args": {"email": "${inputs.email}"}},
        {
            "id": "order",
            "tool": "latest_order",
            "args": {"customer_id": "${who.id}"},
            "expect": {"type": "object", "required": ["order_id"]},
        },
        {"id": "why", "goal": "Find out why order ${order.order_id} is late", "tools": ["search_tickets"]},
        {
            "id": "tell",
            "tool": "send_email",
            "args": {"to": "${who.email}", "body": "Sorry: ${why}"},
            "fallback": {"tool": "send_sms", "args": {"to": "${who.phone}", "body": "Sorry: ${why}"}},
        },
    ],
    "answer": "Told ${who.name} about order ${order.order_id}.",
}
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.fixture
def echoed(cli, planned):
    planned()

    def run(name, content):
        Path(name).write_bytes(content)
        return cli("run", "--tools", "tools.py", "--plan", name, "--json").json["outputs"]["echo"]

    return run


def test_the_published_schema_is_current(cli):
    assert cli("schema").out == PUBLISHED.read_text(), "run: planroute schema > docs/plan.schema.json"


def test_the_schema_takes_the_example_and_wants_a_tool_or_a_goal():
    schema = json.loads(PUBLISHED.read_text())
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    validator.validate({"$schema": "plan.schema.json", **EXAMPLE})
    for step in ({}, {"tool": "t", "goal": "g"}, {"goal": "g", "args": {"a": 1}}, {"tool": "t", "tools": ["u"]}):
        assert not validator.is_valid({"steps": [{"id": "a", **step}]})


def test_check_reports_every_fault_at_once(cli, planned):
    planned(pay("ann", "five"), {"id": "b", "tool": "pey"}, echo("${later}"))
    ran = cli("check", "plan.json", "--tools", "tools.py")
    assert ran.code == 1
    assert [line.split(": ")[1] for line in ran.out.splitlines()[:-1]] == ["step ann", "step b", "step echo"]


def test_check_runs_nothing_and_trusts_inputs_until_some_are_given(cli, planned, payments):
    planned(pay("ann", "${inputs.amount}"))
    assert cli("check", "plan.json", "--tools", "tools.py").code == 0
    assert cli("check", "plan.json", "--tools", "tools.py", "--input", "amount=five").code == 1
    assert payments() == []


@pytest.mark.parametrize("name", ["PLAN.JSON", "Plan.YML"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_plan_reads_the_same_however_it_was_saved(echoed, name, encoding):
    text = json.dumps({"steps": [echo("Zoë 你好")], "answer": "ok"}, indent=2, ensure_ascii=False)
    assert echoed(name, text.replace("\n", "\r\n").encode(encoding)) == "Zoë 你好"


def test_yaml_values_are_what_they_look_like(echoed):
    text = b"""
    answer: ok
    steps:
      - id: echo
        tool: echo
        args:
          value:
            text: [no, on, 007, 0x1F, 1_000, 12:30, 2024-01-02, .inf, +4912345, "1", !!str 2]
            json: [1, -2.5, 1e3, true, False, null, ~]
            base: &base {on: 1, 2: 2}
            merged: {<<: *base, 2: 3}
    """
    assert echoed("plan.yaml", text) == {
        "text": ["no", "on", "007", "0x1F", "1_000", "12:30", "2024-01-02", ".inf", "+4912345", "1", "2"],
        "json": [1, -2.5, 1000, True, False, None, None],
        "base": {"on": 1, "2": 2},
        "merged": {"on": 1, "2": 3},
    }


REFUSED = [
    ("p.json", '{"steps": [{"id": "a"}],\n"\\u0073teps": []}', "line 2: the key 'steps' appears twice"),
    ("p.yaml", "steps: []\n'steps': []", "line 2: the key 'steps' appears twice"),
    ("p.json", '{"steps":\n' + "[" * 100_000, "line 2: it is nested more than 64"),
    ("p.yaml", "steps:\n  " + "[" * 70 + "]" * 70, "line 2: it is nested more than 64"),
    ("p.yaml", BOMB, "line 16: with its aliases expanded"),
    ("p.yaml", f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]", "line 2: with its aliases expanded"),
    ("p.yaml", "steps: &s [*s]", "line 1: *s points to no complete anchor"),
    ("p.json", " " * 4_000_001, "more than 4,000,000 bytes"),
    ("p.json", '{"steps": [\n1,]}', "line 2: it is not JSON"),
    ("p.json", '{"steps": NaN}', "line 1: NaN is not a JSON value"),
    ("p.yaml", "steps:\n- args: {to: ${a.b}}", "put a ${reference} in quotes"),
    ("p.yaml", "steps: !!python/tuple []", "line 1: the tag"),
    ("p.yaml", "steps: []\n---\nsteps: []", "line 3: a second document"),
    ("p.yaml", "steps: []\nnote: \x07", "line 2: control characters"),
    ("p.yaml", "steps: []\nnote: Zoë", "line 2: it is not utf-8"),
    ("p.yaml", "", "must hold an object"),
]


@pytest.mark.parametrize(("name", "text", "cause"), REFUSED, ids=[f"{name} {cause}" for name, _, cause in REFUSED])
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(cli, name, text, cause):
    Path(name).write_text(text, encoding="latin-1")
    ran = cli("check", name)
    assert ran.code == 2
    assert cause in ran.err
