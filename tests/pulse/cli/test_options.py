import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.base.errors import UsageError
from pulse.cli.options import Command, NeedsTyper, flag, option, rest


class Example(Command):
    count = option("N", int, "", default=1)
    tag = option("T", str, "", many=True)
    dry_run = flag("", short="-n")
    command = rest("COMMAND", "")


def test_options_end_where_the_command_begins():
    parsed = Example.parse(["--tag", "a", "--tag=b=c", "-n", "ls", "--count", "--", "-n"])
    assert (parsed.count, parsed.tag, parsed.dry_run) == (1, ["a", "b=c"], True)
    assert parsed.command == ["ls", "--count", "--", "-n"]


@given(st.lists(st.text() | st.sampled_from(["--", "--json", "--help"]), min_size=1))
def test_whatever_follows_the_dashes_is_the_command(words):
    parsed = Example.parse(["--", *words])
    assert (parsed.command, parsed.json) == (words, False)


@pytest.mark.parametrize("words", [[], ["--help"], ["--dry-run=1", "x"], ["-z", "x"]])
def test_anything_odd_goes_to_typer(words):
    with pytest.raises(NeedsTyper):
        Example.parse(words)


def test_a_bad_value_names_its_flag():
    with pytest.raises(UsageError, match=r"--count.*'x'"):
        Example.parse(["--count", "x", "ls"])
    with pytest.raises(UsageError, match="--tag needs a value"):
        Example.parse(["--tag", "--", "ls"])
