"""Name the test that is running, from what its runner leaves in view. Nothing is injected."""

import re
from collections.abc import Callable, Iterable, Sequence

from pulse.diagnose.runners import is_pytest
from pulse.diagnose.scene import Scene
from pulse.diagnose.tree import Tree, program
from pulse.platform.evidence.model import Process

#: pytest keeps `node id (setup|call|teardown)` here, and a test's children inherit it.
PYTEST_VARIABLE = "PYTEST_CURRENT_TEST"
_MOST_INSPECTED = 8


def hung_test(
    suspects: Sequence[Process],
    tree: Tree,
    scene: Scene,
    variable: Callable[[int, str], str | None],
    inherited: str | None = None,
) -> str | None:
    """`suspects` has the culprit first. `inherited` is the test, if any, that is running pulse."""
    nearest = [suspects[0], *tree.ancestors(suspects[0]), *suspects[1:]]
    pythons = (p.pid for p in nearest if program(p).lower().startswith("py") or is_pytest(p.argv))
    for pid in list(dict.fromkeys(pythons))[:_MOST_INSPECTED]:
        if (value := variable(pid, PYTEST_VARIABLE)) and value != inherited:
            return value.removesuffix(" (call)")
    if any(is_go_test(process) for process in tree):
        return go_test(scene.tail)
    return _node_test_file(nearest, tree) or announced_test(scene.last_line)


def is_go_test(process: Process) -> bool:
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


def _node_test_file(nearest: Iterable[Process], tree: Tree) -> str | None:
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
