"""Go's test binaries."""

import re
from collections.abc import Iterable

from pulse.diagnose.runtimes.model import Runtime
from pulse.diagnose.tree import program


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


RUNTIME = Runtime(
    matches=lambda process: program(process).removesuffix(".exe").endswith(".test"),
    test=lambda process, tree, context: go_test(context.tail),
    unnamed_advice="to learn which test it is, run that one package with `go test -v`",
)
