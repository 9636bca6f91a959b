"""Test runners: how to know one, how it signs off, and what it offers against a hang."""

import os
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from pulse.diagnose import printed
from pulse.diagnose.tree import SampleTree
from pulse.platform.evidence.model import ProcessSample


class Runner(NamedTuple):
    #: Searched for in the first words of a command line, joined by spaces.
    command: str
    #: The line that it prints when every test has run.
    totals: str
    #: How to make it fail a test that hangs.
    limit: str = ""
    #: How to make it exit in spite of a leftover.
    force_exit: str = ""
    #: The arguments that select one test.
    only: Callable[[str], Sequence[str]] | None = None
    #: Its other arguments name tests too, and so have to go.
    takes_paths: bool = False


def _go_only(test: str) -> list[str]:
    return ["-test.run", "/".join(f"^{re.escape(part)}$" for part in test.split("/"))]


def _matching_title(test: str) -> list[str]:
    return ["-t", re.sub(r"[][\\^$.*+?(){}|]", r"\\\g<0>", test)]


RUNNERS = (
    Runner(
        r"[/\\ ](-m)?(pytest|py\.test)(-3|\.exe)? ",
        r"^=* ?(\d+ \w+(, )?)+ in [\d.]+s",
        limit="pytest-timeout's --timeout=60",
        only=lambda test: [re.sub(r" \((setup|teardown)\)$", "", test)],
        takes_paths=True,
    ),
    Runner(r" -m unittest ", r"^Ran \d+ tests? in ", only=lambda test: [test], takes_paths=True),
    Runner(
        r"[/\\ ]jest(\.js)? ",
        r"^Ran all test suites|^Jest did not exit",
        force_exit="jest --forceExit",
        only=_matching_title,
    ),
    Runner(
        r"[/\\ ]_?mocha(\.js)? ",
        r"^\d+ (passing|failing)\b",
        force_exit="mocha --exit",
        only=lambda test: ["--fgrep", test],
    ),
    Runner(r"[/\\ (]vitest(\.mjs| \d+)?\)? ", r"^Duration +[\d.]+m?s", only=_matching_title),
    Runner(
        r"node(\.exe)? (--test |\S+[.-](test|spec)\.[cm]?[jt]s )",
        r"^[#\u2139] duration_ms ",
        limit="node --test --test-timeout=60000",
        force_exit="node --test --test-force-exit",
    ),
    Runner(
        r"[/\\ ]go(\.exe)? test |^ \S+\.test(\.exe)? ",
        r"^(PASS|FAIL)$",
        limit="go test -timeout 60s",
        only=_go_only,
    ),
    Runner(
        r"[/\\ ]cargo(\.exe)? test |^ \S+/deps/\w+-[0-9a-f]{16} | --test-threads",
        r"^test result: ",
        only=lambda test: [test],
    ),
    Runner(
        r"surefire|org\.junit|junit-platform|org\.testng",
        r"Tests run: \d+(?!.*Time elapsed)|^OK \(\d+ tests?\)|tests failed +\]$",
        limit="JUnit's @Timeout",
    ),
    Runner(r"[/\\ ]rspec ", r"^\d+ examples?, \d+ failures?"),
)
_ANY_TOTALS = (
    r"(?i)\b\d+ (tests?|specs?|checks?|examples?|assertions?|runs)\b.*\b(pass|fail|ok\b|error)"
    r"|\b\d+ passed\b.*\b\d+ failed|\ball (\d+ )?(tests|checks) (have )?passed|^BUILD SUCCESS"
)
#: A runner may add a few lines of its own after its totals.
_LINES_AFTER = 5
#: As pytest, Go and Cargo name a test. A name that was cut short or masked selects none.
_TEST_NAME = r"\w[\w/.-]*\.py(::\w+)+(\[[\w.-]+\])?|Test\w*(/[\w-]+)*|\w+(::\w+)*"


def runner_of(argv: Sequence[str]) -> Runner | None:
    # A shell's script may mention a runner that has ended, or is yet to start.
    if "-c" in argv[1:3]:
        return None
    return _named_in(" " + " ".join(word[-300:] for word in argv[:12]) + " ")


@lru_cache(maxsize=1024)  # Every rule asks this of every process, at every look.
def _named_in(line: str) -> Runner | None:
    return next((runner for runner in RUNNERS if re.search(runner.command, line)), None)


def running(tree: SampleTree) -> list[tuple[ProcessSample, Runner]]:
    return [(process, runner) for process in tree if (runner := runner_of(process.argv))]


def printed_totals(tail: Sequence[str], runner: Runner | None) -> bool:
    """Whether the output ends with this runner's totals, or with anyone's if it is not known."""
    lines = printed.last(tail, _LINES_AFTER + 1)
    patterns = [runner.totals] if runner else [_ANY_TOTALS, *(each.totals for each in RUNNERS)]
    found = (n for n, line in enumerate(lines) if any(re.search(each, line) for each in patterns))
    if (at := max(found, default=None)) is not None:
        # In watch mode, or with a server to follow, the totals are not the end.
        return not printed.says_it_serves(lines[at + 1 :])
    # Mocha gives the details of its failures after their number.
    return any(re.fullmatch(r"\d+ failing", line) for line in printed.last(tail, 40))


def only(command: Sequence[str], test: str) -> list[str] | None:
    """`command`, cut down to one test. None unless it is the runner's own command."""
    runner = runner_of(command)
    if not (runner and runner.only) or "--" in command:
        return None
    if not runner.takes_paths:
        return [*command, *runner.only(test)]
    if not os.path.exists(test.partition("::")[0]) and "::" in test:
        return None  # pytest names tests from its root folder, which is not this one.
    end = next(n for n in range(len(command) + 1) if runner_of(command[:n]))
    return [*command[:end], *runner.only(test)]


def rerun(command: Sequence[str], test: str) -> list[str] | None:
    """`only`, for a failure's name as a log gave it, and if the test would run as it did then."""
    if test == "error" or not re.fullmatch(_TEST_NAME, test) or not (words := only(command, test)):
        return None
    if words[: len(command)] == list(command) and "test" in command:
        # Any other word may be a filter already, and Cargo takes just one.
        same = all(word.startswith(("-", ".")) for word in command[command.index("test") + 1 :])
    else:
        options = (word for word in command[len(words) - 1 :] if word.startswith("-"))
        same = ".py::" in test and all(re.fullmatch("-[qvx]+", word) for word in options)
    return words if same else None
