"""Name the test that is running, from what its runner leaves in view. Nothing is injected."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from pulse.diagnose.context import RunContext
from pulse.diagnose.tree import SampleTree, is_python, program
from pulse.platform.evidence.model import ProcessSample

#: pytest keeps `node id (setup|call|teardown)` here, and a test's children inherit it.
PYTEST_VARIABLE = "PYTEST_CURRENT_TEST"
#: Enough for a worker on every processor, under pytest-xdist.
_MOST_INSPECTED = 64


class HungTest(NamedTuple):
    name: str
    #: The process that is running it, where that is known.
    host: ProcessSample | None = None


def hung_test(
    suspects: Sequence[ProcessSample],
    tree: SampleTree,
    context: RunContext,
    variable: Callable[[int, str], str | None],
    inherited: str | None = None,
) -> HungTest | None:
    """`suspects` has the culprit first. `inherited` is the test, if any, that is running pulse."""
    nearest = [suspects[0], *tree.ancestors(suspects[0]), *suspects[1:]]
    pythons = dict.fromkeys(process.pid for process in nearest if is_python(process))
    for pid in list(pythons)[:_MOST_INSPECTED]:
        if (value := variable(pid, PYTEST_VARIABLE)) and value != inherited:
            return HungTest(value.removesuffix(" (call)"), tree.by_pid[pid])
    if any(is_go_test(process) for process in tree):
        name = go_test(context.tail)
    else:
        name = _node_test_file(nearest, tree) or announced_test(context.last_line)
    return HungTest(name) if name else None


def is_go_test(process: ProcessSample) -> bool:
    return program(process).removesuffix(".exe").endswith(".test")


def go_test(lines: Iterable[str]) -> str | None:
    """The test that `go test -v` has most recently begun and has not finished."""
    running: dict[str, None] = {}
    for line in lines:
        if match := re.search(
            r"(?:=== (RUN|CONT|PAUSE)|--- (?:PASS|FAIL|SKIP):) +([^\s\\]+)", line
        ):
            running.pop(match[2], None)
            if match[1] in ("RUN", "CONT"):
                running[match[2]] = None
    return next(reversed(running), None)


def _node_test_file(nearest: Iterable[ProcessSample], tree: SampleTree) -> str | None:
    """`node --test` gives each file a process, and reports a test only once it has ended."""
    for process in nearest:
        parent = tree.by_pid.get(process.parent)
        if parent and "--test" in parent.argv and program(process).startswith("node"):
            return process.argv[-1] if process.argv else None
    return None


def announced_test(last: str) -> str | None:
    """A test that the last line names as begun: `unittest -v`, `pytest -v` and `cargo test`."""
    for pattern in (
        r"test\w* \(([\w.]+)\) \.\.\.",
        r"(\S+\.py::\S+)",
        r"test (\S+) (?:\.\.\.|has been running for over \d+ seconds)",
    ):
        if match := re.fullmatch(pattern, last):
            return match[1]
    return None
