"""The input `dry_run`, and the yes that applies it."""

import pytest

from tests.executor.proposals.conftest import BOTH, FILE, YES, refunds


@pytest.mark.parametrize("supplied", [FILE, "for o in list_late():\n    refund(o['id'], o['amount'])"])
def test_a_dry_run_changes_nothing_and_a_yes_applies_it(desk, supplied):
    out = desk.send({"plan": supplied, "dry_run": True})
    assert (out["proposed"], desk.made) == (refunds(*BOTH), [])
    assert (desk.send(YES)["answer"], desk.made, desk.model.requests) == (
        "I have made the changes. Done: refund (2 times).",
        BOTH,
        [],
    )


def test_applying_a_dry_run_does_no_more_than_it_showed(desk):
    desk.send({"plan": "mail(refund(1, 10)['receipt'])", "dry_run": True})
    assert desk.send(YES)["proposed"] == [{"tool": "mail", "args": {"text": "r1"}}] and desk.made == [(1, 10)]
