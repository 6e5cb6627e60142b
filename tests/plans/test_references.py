"""Keys that need quotes, and references that are mistyped."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planroute.plans.references import Reference, whole
from tests.world import step

FIND = step("ann", "find_user", name="Ann")


@given(st.lists(st.text("a.[]\"'{}\\ $é", max_size=5), max_size=3))
def test_any_path_can_be_spelt(path):
    reference = Reference("root", tuple(path))
    assert whole(str(reference)) == reference


@pytest.mark.parametrize("reference", ['${a["b.c"].0}', "${a['b.c'].0}"])
def test_a_key_with_a_dot_is_reached_in_quotes(world, reference):
    world.run(step("a", "echo", value={"b.c": ["x"], "b": {"c": ["y"]}}), step("s", "sms", to=reference))
    assert world.called("sms") == [("x",)]


def test_so_is_one_that_gets_a_default(world):
    out = world.run({**step("a", "echo", value={}), "defaults": {'["b.c"]': 1}})
    assert out["outputs"]["a"] == {"b.c": 1}


@pytest.mark.parametrize(
    "text",
    [
        "${ann.email",
        "Dear ${an.email, ${ann.id}",
        "{{ ann.email }}",
        "Dear {{ann}}",
        "${{ ann.email }}",
        "{ann.email}",
        "{$ann.email}",
        "$ann.email",
        "$ann",
        "$(ann.email)",
        "$ {ann.email}",
        "{{ inputs.name }}",
    ],
)
def test_a_mistyped_reference_is_a_fault(world, text):
    out = world.run(FIND, step("s", "sms", to=text))
    assert out["status"] == "invalid" and "is no reference" in out["error"] and not world.log


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("Dear {{ user.name }}, $5 or $HOME", None),
        ('{"ann": 1} and {ann}', None),
        ("{{ ${}ann.email }}", "{{ ann.email }}"),
        ("${$}{ann.email}", "${ann.email}"),
        ("$${ann.id} {${ann.id}}", "$7 {7}"),
    ],
)
def test_other_text_with_braces_or_dollars_is_sent(world, text, sent):
    world.run(FIND, step("s", "sms", to=text))
    assert world.called("sms") == [(sent or text,)]
