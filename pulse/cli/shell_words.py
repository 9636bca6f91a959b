"""What `pulse-shell` says, about a command that hangs or that fails at length."""

import os
import re

from pulse.agents.hosts import typed_text
from pulse.base import units
from pulse.base.errors import UsageError
from pulse.base.settings import Settings
from pulse.base.workspace import Workspace
from pulse.cli import reporting
from pulse.executor.shell import policy
from pulse.executor.shell.monitor import ShellMonitor
from pulse.platform import prepare_streams
from pulse.platform.real_shell import RealShell, is_long
from pulse.runs import summary
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse_io import quoting
from pulse_io.text import one_line

#: The line may hold the answer to a password prompt.
_SENT = r"(\bpulse send +\S+ +)(?!-)[^\n;|&]+"


def attend(
    shell: RealShell,
    words: list[str],
    operands: list[str],
    output: bytes,
    *,
    is_line: bool,
    agent: bool,
) -> int | None:
    """Stay with the shell to its end. Returns an exit code only if pulse has ended it."""
    prepare_streams()
    project = Workspace.find()
    line = operands[0] if operands and is_line else None
    typed = typed_text(line) if line else quoting.join(operands or words)
    typed = re.sub(_SENT, r"\1***", typed)
    spec = Spec(
        [words[0], "-c", typed] if line else words,
        os.getcwd(),
        name=one_line(typed, 100),
        typed=typed,
        stuck=_stuck(project, agent=agent),
        stdin=True,
    )
    monitor = ShellMonitor(shell, project, spec, output, agent=agent)
    if shell.code is None:
        monitor.watch(_say)
    monitor.conclude()
    result = monitor.result
    if result.ending != "exited":
        _say(result)
        return result.exit_code
    if result.failed and is_long(result.output_bytes, monitor.lines) and _needs_digest(result):
        _say(result)
    return None


def _stuck(project: Workspace, *, agent: bool) -> float:
    try:
        chosen = Settings(project).get("stuck", units.duration)
    except UsageError:  # No reason to end anything, or to interrupt a command that is healthy.
        return 0.0
    return policy.AGENT_STUCK_S if chosen is None and agent else chosen or 0.0


def _needs_digest(result: Result) -> bool:
    """Not a `diff`, which exits with 1 and reports no error, nor what pulse has summed up."""
    summed_up = any(line.startswith("pulse: ") for line in result.tail)
    cancelled = result.signal in ("SIGINT", "SIGTERM", "SIGHUP")
    return bool(result.failures) and not (summed_up or cancelled)


def _say(result: Result) -> None:
    # The log's path is long and far away, and its id serves every command.
    words = summary.summarize(Result(result, log=None))
    log = [f"log: pulse logs {result.run}"] if result.log and result.output_bytes else []
    last = [line for line in words.details[-1:] if line.startswith("next: ")]
    reporting.say(words.headline, *words.details[: len(words.details) - len(last)], *log, *last)
