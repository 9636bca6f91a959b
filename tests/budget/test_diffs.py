import difflib

from hypothesis import given
from hypothesis import strategies as st

from budget.diffs import diff_stat, is_diff

LINES = st.lists(st.sampled_from(["a", "b", "", "-- a", "++ b", "@@ -1 +1 @@", "diff --git a b"]))


@given(LINES, LINES)
def test_counts_agree_with_difflib_even_for_lines_that_look_like_headers(old, new):
    diff = list(difflib.unified_diff(old, new, "f", "f", lineterm=""))
    stat = diff_stat(diff, named=5)
    assert stat.added == sum(line.startswith("+") for line in diff[2:])
    assert stat.removed == sum(line.startswith("-") for line in diff[2:])
    assert [change.path for change in stat.largest] == (["f"] if diff else [])


def test_a_log_that_quotes_a_diff_is_not_one():
    diff = "--- a\n+++ b\n@@ -1 +1 @@\n-x\n+y\n"
    assert is_diff(diff)
    assert not is_diff("FAIL: test_total\n" + diff)
    assert not is_diff("--- FAIL: TestTotal\n")
