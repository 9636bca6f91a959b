import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.runs.shell_line import words_of


@pytest.mark.parametrize(
    "line",
    [
        "a | b",
        "a > f",
        "a *.py",
        "a $HOME",
        'a "$X"',
        "a ~",
        "A=1 a",
        "cd x",
        "a\nb",
        "a 'b",
        "a #",
    ],
)
def test_a_line_that_needs_a_shell_gets_one(line):
    assert words_of(line, "bash")[1:] == ["-c", line]


@given(st.lists(st.text("ab $'\"|\\*=é", max_size=6), max_size=4))
def test_a_line_of_quoted_words_is_those_words(arguments):
    words = ["pytest", *arguments]
    assert words_of(f" {shlex.join(words)}\n", "bash") == words
