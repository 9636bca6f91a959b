"""What the options under Alerts add to a run, whether `run`, `start` or Python began it."""

from pulse.base.errors import UsageError
from pulse.base.workspace import Workspace
from pulse.executor import background
from pulse.executor.attempt import Listener
from pulse.runs.options import ALERT_OPTIONS
from pulse.runs.records import Run
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse.watcher import arming, systemd
from pulse.watcher.observer import Say
from pulse.watcher.watcher_process import WatcherPerAttempt


class Alerting(Listener):
    """Making one only checks `spec.alerts`, and raises UsageError or NotArmed."""

    def __init__(self, workspace: Workspace, spec: Spec, say: Say = lambda *_: None) -> None:
        settings = dict(spec.alerts)
        if not spec.watched:
            stray = ALERT_OPTIONS[next(iter(settings))]
            raise UsageError(f"{stray.name} means nothing without --watch")
        accept, watchdog = settings.pop("accept", False), settings.pop("watchdog", False)
        if watchdog:
            systemd.check()
        advice = arming.advise(workspace, spec.job)
        chosen = arming.choose(workspace, settings, advice, accept=accept)
        self._watchers = WatcherPerAttempt(chosen, say, watchdog=watchdog)

    def started(self, run: Run) -> None:
        self._watchers.started(run)

    def tick(self, run: Run) -> None:
        self._watchers.tick(run)

    def finished(self, result: Result) -> None:
        self._watchers.finish()


def main() -> None:
    """The process that `Background` starts for a job that has alerts."""
    background.serve(Alerting)
