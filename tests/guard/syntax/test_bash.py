import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.syntax import parse
from guard.syntax.script import Context
from guard.syntax.unclosed import in_bash
from pulse_io.quoting import join

PRINTABLE = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.just(" "), max_size=12)


def calls(text):
    return {call.words[0].text: call for call in parse(text, "bash", Context()).calls}


@given(st.lists(PRINTABLE, max_size=5))
def test_quoted_words_are_read_back(words):
    text = join(["tool", *words])
    script = parse(text, "bash", Context())
    assert [[word.text for word in call.words] for call in script.calls] == [["tool", *words]]
    assert script.unclosed is None


def test_a_redirect_belongs_to_the_last_command_of_a_list():
    found = calls("a && b >log extra")
    assert (found["a"].context.stdout, found["b"].context.stdout) == ("caller", "file")
    assert [word.text for word in found["b"].words] == ["b", "extra"]


def test_a_pipe_binds_tighter_than_and():
    found = calls("a && b 2>&1 | c")
    assert [found[name].context.stdout for name in "abc"] == ["caller", "pipe", "caller"]
    assert [found[name].context.stdin for name in "abc"] == [None, None, ""]


def test_the_line_goes_on_after_a_heredoc_opens():
    found = calls("a <<EOF | b && c\nd\n$(e)\nEOF")
    assert set(found) == set("abce")
    assert [found[name].context.stdin for name in "abc"] == ["", "", None]


def test_a_subshell_keeps_its_variables():
    found = calls("(export A=1; a); B=2 b; c")
    assert [dict(found[name].context.env) for name in "abc"] == [{"A": "1"}, {"B": "2"}, {}]


def test_a_very_long_pipeline_stays_one():
    script = parse("a" + " | b" * 700, "bash", Context())
    assert [call.context.stdin for call in script.calls] == [None, *[""] * 700]


@pytest.mark.parametrize(
    "text",
    [
        'echo "$(echo "it\'s")" # it\'s',
        "echo $((1 << 2)) \\' $'it\\'s'",
        "cat <<-'A' <<B\n\tit's\n\tA\n\"\nB",
        "x=$(cat <<EOF\nit's\nEOF\n)",
        "case a in a) ls;; esac",
        "grep a <<< b",
    ],
)
def test_sound_quoting_is_not_called_unclosed(text):
    assert in_bash(text) is None
