"""`pulse run`."""

import os

from pulse.base.errors import noting_failure
from pulse.base.workspace import Workspace
from pulse.cli import reporting
from pulse.cli.options import flag
from pulse.cli.run_options import ChoiceOptions, WrappingCommand
from pulse.executor.attempt import Listener
from pulse.platform import system
from pulse.runs.options import OUTPUT
from pulse.runs.result import Result
from pulse.runs.spec import Spec

#: Set where a terminal has nobody at it, and a prompt or a pager would wait for ever.
_UNATTENDED = ("CI", "CLAUDECODE", "CODEX_TOOL_CALL_ID", "CURSOR_AGENT", "GEMINI_CLI")


class RunCommand(WrappingCommand, ChoiceOptions):
    """Run a command so that it always returns and leaves nothing behind.

    Its output passes through and is kept in work/logs. If a limit ends it, pulse says why it
    hung and what to type next. With no time limit and no watcher, it gets 120 seconds.
    """

    quiet: bool = flag("No closing summary on success.", short="-q", group=OUTPUT)

    def carry_out(self, workspace: Workspace, wanted: Spec) -> int:
        in_front = super().carry_out
        if not wanted.yield_:
            return in_front(workspace, wanted)
        from pulse.cli import yielding

        return yielding.run(workspace, wanted, lambda spec: in_front(workspace, spec), self.json)

    def perform(self, workspace: Workspace, wanted: Spec, alerting: Listener | None) -> int:
        result = self._result(workspace, wanted, alerting)
        return reporting.conclude(result, wanted, as_json=self.json, quiet=self.quiet)

    def _result(self, workspace: Workspace, wanted: Spec, alerting: Listener | None) -> Result:
        if chosen := self.chosen():
            from pulse.executor.strike_reset import choose
            from pulse.runs.strikes import StrikeSubject

            choose(workspace, StrikeSubject.of(wanted), *chosen)
        in_view = not (self.json or wanted.yield_) and wanted.tail is None
        if wanted.terminal == "auto" and in_view and _person_here():
            wanted = wanted._replace(terminal="taken", pty=True, stdin=True)
            if wanted.timeout_source == "default":  # It would end a debugger in mid-sentence.
                wanted = wanted._replace(timeout=0.0, timeout_source=None)
        result = reporting.perform_in_front(
            workspace, wanted, as_json=self.json, quiet=self.quiet, watcher=alerting
        )
        if alerting:
            with noting_failure(result.notes, "the ending was not reported"):
                alerting.finished(result)
        return result


def _person_here() -> bool:
    unattended = any(map(os.environ.get, _UNATTENDED)) or os.environ.get("TERM") == "dumb"
    return not unattended and system.has_terminal()
