"""One file for each runtime: how to know it, get its stack, name its test and ask it to stop."""

import re
from collections.abc import Sequence

from pulse.diagnose.runtimes import go, node, python
from pulse.diagnose.runtimes.model import Runtime
from pulse.platform.evidence.model import ProcessSample

RUNTIMES = (python.RUNTIME, go.RUNTIME, node.RUNTIME)
_OTHER = Runtime(lambda _: True)
#: How `unittest -v`, `pytest -v` and `cargo test` say that a test has begun.
_ANNOUNCEMENTS = (
    r"test\w* \(([\w.]+)\) \.\.\.",
    r"(\S+\.py::\S+)",
    r"test (\S+) (?:\.\.\.|has been running for over \d+ seconds)",
)


def runtime_of(process: ProcessSample) -> Runtime:
    return next((runtime for runtime in RUNTIMES if runtime.matches(process)), _OTHER)


def stop_signal(argv: Sequence[str]) -> str | None:
    """The signal that this command should get before TERM, so that it can clean up."""
    return next(filter(None, (runtime.stop_signal(argv) for runtime in RUNTIMES)), None)


def announced_test(line: str) -> str | None:
    matches = (re.fullmatch(pattern, line) for pattern in _ANNOUNCEMENTS)
    return next((match[1] for match in matches if match), None)
