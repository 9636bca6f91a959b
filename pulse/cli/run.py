"""`pulse run`."""

from pulse.base.errors import UsageError
from pulse.base.workspace import Workspace
from pulse.cli import reporting
from pulse.cli.options import flag
from pulse.cli.run_options import ChoiceOptions, RunCommand
from pulse.cli.watch_options import WatchOptions
from pulse.executor.attempt import Listener
from pulse.executor.strike_reset import choose
from pulse.runs.options import ALERTS, OUTPUT
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse.runs.strikes import Subject


class Run(RunCommand, ChoiceOptions, WatchOptions):
    """Run a command so that it always returns and leaves nothing behind.

    Its output passes through and is kept in work/logs. If a limit ends it, pulse says why it
    hung and what to type next. With no time limit and no watcher, it gets 120 seconds.
    """

    quiet: bool = flag("No closing summary on success.", short="-q", group=OUTPUT)
    watch: bool = flag(
        "Start a watcher beside it; needs --threshold and --every, or --accept.", group=ALERTS
    )

    def execute(self) -> int:
        workspace = Workspace.find()
        wanted = self.spec(workspace, watched=self.watch)
        if self.watch:
            return self._watched(workspace, wanted)
        if stray := self.watch_flags():
            raise UsageError(f"--{stray[0].replace('_', '-')} means nothing without --watch")
        return self._run(workspace, wanted)

    def _watched(self, workspace: Workspace, wanted: Spec) -> int:
        from pulse.watcher import arming, systemd, watcher_process

        if self.watchdog:
            systemd.check()
        advice = arming.advise(workspace, wanted.job)
        try:
            chosen = arming.choose(workspace, self.watch_settings(), advice, accept=self.accept)
        except arming.NotArmed as refusal:
            return self.decline(refusal, None)
        per_attempt = watcher_process.WatcherPerAttempt(
            chosen, reporting.say, watchdog=self.watchdog
        )
        code = self._run(workspace, wanted, per_attempt)
        per_attempt.finish()
        return code

    def _run(self, workspace: Workspace, wanted: Spec, watcher: Listener | None = None) -> int:
        result = self._perform(workspace, wanted, watcher)
        return reporting.conclude(result, wanted, as_json=self.json, quiet=self.quiet)

    def _perform(self, workspace: Workspace, wanted: Spec, watcher: Listener | None) -> Result:
        if chosen := self.chosen():
            choose(workspace, Subject.of(wanted), *chosen)
        return reporting.perform_in_front(
            workspace, wanted, as_json=self.json, quiet=self.quiet, watcher=watcher
        )
