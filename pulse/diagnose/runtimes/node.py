"""Node.js."""

from pulse.diagnose.context import RunContext
from pulse.diagnose.runtimes.model import Runtime
from pulse.diagnose.tree import SampleTree, program
from pulse.platform.evidence.model import ProcessSample


def _test_file(process: ProcessSample, tree: SampleTree, context: RunContext) -> str | None:
    """`node --test` gives each file a process, and reports a test only once it has ended."""
    parent = tree.by_pid.get(process.parent)
    return process.argv[-1] if parent and "--test" in parent.argv and process.argv else None


RUNTIME = Runtime(lambda process: program(process).startswith("node"), _test_file)
