"""One file for each runtime: how to know it, ask it, read its answer and name its test."""

from collections.abc import Sequence

from pulse.diagnose.runtimes import go, jvm, native, node, python, shell
from pulse.diagnose.runtimes.model import AskedProcess, Runtime

#: The first that matches is taken.
RUNTIMES = (
    *(python.RUNTIME, node.RUNTIME, jvm.RUNTIME, shell.SCRIPT, shell.MAKE),
    *(go.RUNTIME, native.RUNTIME),
)


def runtime_of(subject: AskedProcess) -> Runtime | None:
    return next((runtime for runtime in RUNTIMES if runtime.matches(subject)), None)


def stop_signal(argv: Sequence[str]) -> str | None:
    """The signal that this command should get before TERM, so that it can clean up."""
    return next(filter(None, (runtime.stop_signal(argv) for runtime in RUNTIMES)), None)
