"""The help pages, their examples, and completion."""

import os
import re
import shlex

import pytest
import reference

from pulse.cli import catalog, examples
from pulse.cli.main import dispatch

COMMANDS = [words for words, _ in reference.commands()]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_page_has_every_flag_and_examples_that_parse(name, capsys):
    assert dispatch([*name.split(), "--help"]) == 0
    page = capsys.readouterr().out
    command, _ = catalog.resolve(name.split())
    assert all(param.name in page for param in command.params().values())
    assert not re.search(r"<\w+(\[\w+\])?>", page)
    for line in examples.lines(name):
        meant, words = catalog.resolve(shlex.split(line.partition(" < ")[0])[1:])
        assert isinstance(meant.parse(words), meant)


def test_the_overview_leads_with_the_everyday_commands(pulse):
    page = pulse("--help").stdout
    assert re.findall(r"(?m)^  ([a-z-]+)  ", page)[:2] == ["run", "why"]
    assert pulse().stdout == page


def test_a_commands_own_help_flag_is_not_ours(pulse):
    assert pulse("run", "-q", "printf", "%s", "--help").stdout == "--help"


def test_run_names_are_completed(pulse):
    pulse("run", "--name", "build", "--", "true")
    pulse("run", "--name", "b$(oops)", "--", "true")
    asking = {"_PULSE_COMPLETE": "complete_bash", "COMP_WORDS": "pulse logs b", "COMP_CWORD": "2"}
    offered = pulse(env=os.environ | asking).stdout.split()
    assert "build" in offered
    assert "b$(oops)" not in offered
