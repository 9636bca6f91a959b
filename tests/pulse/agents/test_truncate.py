from hypothesis import given
from hypothesis import strategies as st

from pulse.agents.mcp.truncate import as_text, fit

texts = st.builds(str.__mul__, st.sampled_from(["a", "é", "\n", "\udcff"]), st.integers(0, 9000))
values = st.recursive(
    texts | st.none(),
    lambda inner: (
        st.builds(list.__mul__, st.lists(inner, max_size=2), st.integers(0, 5))
        | st.dictionaries(st.sampled_from("abc"), inner)
    ),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(["tail", "next", "command"]), values))
def test_whatever_comes_in_fits_and_keeps_its_keys(value):
    fitted = fit(value)
    assert len(as_text(fitted).encode()) <= 8192
    assert fitted.keys() - {"left_out"} == value.keys()


def test_a_tail_keeps_its_end_and_a_command_is_whole_or_absent():
    lines = [f"line {number}" for number in range(5000)]
    fitted = fit({"tail": lines, "digest": lines, "next": "x" * 9000, "run": "a"})
    assert (fitted["tail"][-1], fitted["digest"][0]) == ("line 4999", "line 0")
    assert (fitted["next"], fitted["run"]) == (None, "a")
    assert sorted(fitted["left_out"]) == ["digest", "next", "tail"]


def test_a_small_result_is_untouched():
    assert fit({"tail": ["a", "b"], "next": None}) == {"tail": ["a", "b"], "next": None}
