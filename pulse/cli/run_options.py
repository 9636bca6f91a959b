"""The options that every command which starts a run shares."""

from pulse.base import units
from pulse.base.errors import UsageError
from pulse.base.workspace import Workspace
from pulse.cli import reporting
from pulse.cli.options import Command, flag, option, rest
from pulse.cli.watch_options import WatchOptions
from pulse.executor.attempt import Listener
from pulse.runs.options import ALERT_OPTIONS, ALERTS, RETRIES, RUN_OPTIONS, WAYS_ON, RunOptions
from pulse.runs.spec import Spec, make_spec
from pulse_io.hints import Any


class ChoiceOptions(Command):
    choice: str | None = option(
        "WAY",
        units.one_of(*WAYS_ON),
        "After three strikes: `level`, `scope` or `help`.",
        group=RETRIES,
    )
    ruled_out: str | None = option(
        "TEXT", str, "With `--choice`: what the failures ruled out.", group=RETRIES
    )

    def chosen(self) -> tuple[str, str] | None:
        if self.choice and self.ruled_out and self.ruled_out.strip():
            return self.choice, self.ruled_out
        if self.choice or self.ruled_out is not None:
            raise UsageError("--choice and --ruled-out TEXT go together")
        return None


class WrappingCommand(RunOptions, WatchOptions):
    command: list[str] = rest("COMMAND", "The program and its arguments, after `--`.")
    watch: bool = flag(
        "Start a watcher beside it; needs --threshold and --every, or --accept.", group=ALERTS
    )
    #: Set by `pulse restart`.
    resumed = False

    def execute(self) -> int:
        workspace = Workspace.find()
        return self.carry_out(workspace, self.spec(workspace))

    def carry_out(self, workspace: Workspace, wanted: Spec) -> int:
        if not wanted.alerted:
            return self.perform(workspace, wanted, None)
        from pulse.watcher.alerting import Alerting
        from pulse.watcher.arming import NotArmed

        try:
            alerting = Alerting(workspace, wanted, reporting.say)
        except NotArmed as refusal:
            return self.decline(refusal, None)
        return self.perform(workspace, wanted, alerting)

    def perform(self, workspace: Workspace, wanted: Spec, alerting: Listener | None) -> int:
        raise NotImplementedError

    def spec(self, workspace: Workspace, **extra: Any) -> Spec:
        rows = RUN_OPTIONS | ALERT_OPTIONS
        given = {key: getattr(self, key) for key, _ in self.given if key in rows}
        return make_spec(
            workspace, self.command, given | extra | {"resumed": self.resumed}, watched=self.watch
        )
