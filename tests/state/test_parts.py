from copy import deepcopy

from hypothesis import given
from hypothesis import strategies as st

from planroute.state.parts import SMALLEST_PART, digest_of, put_back, take_out

LONG = "x" * SMALLEST_PART
# Python takes the first three for equal.
PARTS = [[1, LONG], [1.0, LONG], [True, LONG], {"a": LONG, "b": None}, {"b": None, "a": LONG}, LONG]
values = st.recursive(
    st.sampled_from([*PARTS, None, 0, "", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
)


@given(values, st.lists(st.sampled_from(PARTS)))
def test_what_is_taken_out_comes_back_exactly_and_neither_step_changes_its_input(value, stored):
    before = repr(value)
    rest, taken = take_out(value, {digest_of(part): deepcopy(part) for part in stored})
    left = repr(rest)
    assert repr(put_back(rest, taken)) == before == repr(value) and repr(rest) == left


def test_a_stored_part_is_found_inside_lists_and_records():
    value = {"rows": [1, PARTS[0], {"again": PARTS[0]}, PARTS[1]]}
    rest, taken = take_out(value, {digest_of(PARTS[0]): "here"})
    assert repr(rest) == repr({"rows": [1, None, {"again": None}, PARTS[1]]})
    assert taken == [(["rows", 1], "here"), (["rows", 2, "again"], "here")]
