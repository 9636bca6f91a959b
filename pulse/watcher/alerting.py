"""What the options under Alerts add to a run, whether `run`, `start` or Python began it."""

import os
import time
from contextlib import suppress

from pulse.base import stored
from pulse.base.errors import PulseError, UsageError
from pulse.base.workspace import Workspace
from pulse.executor import background
from pulse.executor.attempt import Listener
from pulse.runs import recorder, restarting, unattended
from pulse.runs.options import ALERT_OPTIONS
from pulse.runs.records import Run
from pulse.runs.result import LIMIT_CODES, Result
from pulse.runs.spec import Spec
from pulse.watcher import alerts, arming, channels, ping, systemd
from pulse.watcher.arm import stored_in
from pulse.watcher.channels import Channel, Message
from pulse.watcher.observer import Say
from pulse.watcher.subject import may_be_retried
from pulse.watcher.watcher_process import WatcherPerAttempt

_BETWEEN_TRIES_S = 0.5
_LATER_TRIES_S = (3, 9, 30)


class Alerting(Listener):
    """Making one only checks `spec.alerts`, and raises UsageError or NotArmed.

    A watcher's channels hear of trouble. With no watcher, they hear of the ending, good or bad.
    """

    def __init__(self, workspace: Workspace, spec: Spec, say: Say = lambda *_: None) -> None:
        settings = dict(spec.alerts)
        self._workspace, self._spec, self._ping = workspace, spec, settings.pop("ping", None)
        self._channels = channels.named_in(settings)
        self._start_ping: ping.StartPing | None = None
        self._watchers: WatcherPerAttempt | None = None
        self._unsent: list[tuple[Channel, Message]] = []
        if self._ping or settings.get("webhook"):
            import requests  # noqa: F401  # Now, since the job may delete it.
        if spec.watched:
            accept, watchdog = settings.pop("accept", False), settings.pop("watchdog", False)
            if watchdog:
                systemd.check()
            advice = arming.advise(workspace, spec.job)
            chosen = arming.choose(workspace, settings, advice, accept=accept)
            self._watchers = WatcherPerAttempt(chosen, say, watchdog=watchdog)
        elif stray := [name for name in settings if name not in channels.KINDS]:
            raise UsageError(f"{ALERT_OPTIONS[stray[0]].name} means nothing without --watch")
        else:
            arming.check(settings)

    def started(self, run: Run) -> None:
        if self._watchers:
            self._watchers.started(run)
        if self._ping and not self._start_ping:
            self._start_ping = ping.StartPing(self._ping, f"{run.id} started", self._spec.cwd)

    def tick(self, run: Run) -> None:
        if self._watchers:
            self._watchers.tick(run)

    def finished(self, result: Result) -> None:
        """What could not be sent becomes a note, and nothing else about the result changes."""
        known = len(result.notes)
        self._report(result)
        if result.run and result.notes[known:]:  # In the background, only the record is read.
            recorder.amend(Run(self._workspace, result.run), result)

    def could_not_begin(self, error: PulseError) -> None:
        ending = {"ending": "not-started", "exit_code": error.exit_code, "reason": str(error)}
        self._report(Result(recorder.blank_result(self._spec) | ending))

    def linger(self) -> None:
        """A night's only notice must not be lost to a server that was down for a moment."""
        for pause in _LATER_TRIES_S:
            if self._unsent:
                time.sleep(pause)
                self._send(self._unsent, channels.DELIVERY_S)

    def _report(self, result: Result) -> None:
        named, not_ready = self._channels, self._as_not_ready(result)
        if self._watchers:
            # In a container, our exit would cut its delivery short.
            self._watchers.finish(channels.DELIVERY_S if named and result.failed else 0)
            untold = unattended.died(result) and not self._watcher_has_told(result)
            named = named if untold or not_ready else []
        ending = not_ready or result
        within = channels.DELIVERY_S if named else ping.PATIENCE_S
        if self._start_ping and (problem := self._start_ping.problem()):
            result.notes.append(f"the start was not reported by --ping: {problem}")
        if self._ping:
            named = [*named, ping.channel(self._ping, ending.exit_code or 0)]
        if named:
            words = alerts.message(alerts.ending(ending, time.time()))
            failures = self._send([(channel, words) for channel in named], within)
            result.notes += [f"the ending was not reported by {each}" for each in failures]

    def _send(self, letters: list[tuple[Channel, Message]], within: float) -> list[str]:
        """There is no later wake, so a server that fails at once gets a second chance."""
        deadline, cwd = time.monotonic() + within, self._spec.cwd
        folder = cwd if os.path.isdir(cwd) else None
        problems = channels.deliver(letters, folder, within)
        again = [n for n, why in enumerate(problems) if why and letters[n][0].kind != "on_alert"]
        if again and (left := deadline - time.monotonic() - _BETWEEN_TRIES_S) > _BETWEEN_TRIES_S:
            time.sleep(_BETWEEN_TRIES_S)
            second = channels.deliver([letters[n] for n in again], folder, left)
            for n, why in zip(again, second, strict=True):
                problems[n] = why
        self._unsent = [letters[n] for n in again if problems[n]]
        return channels.failures(letters, problems)

    def _as_not_ready(self, result: Result) -> Result | None:
        if self._spec.service is None or result.ending != "cancelled" or not result.run:
            return None
        with suppress(stored.Unreadable):
            begun = restarting.file(Run(self._workspace, result.run)).read()
            if begun and begun.not_ready:
                code = LIMIT_CODES["timeout"]
                return Result(result, ending="timeout", exit_code=code, reason=begun.not_ready)
        return None

    def _watcher_has_told(self, result: Result) -> bool:
        """It has not if the command never started, or if it died itself."""
        if not result.run or may_be_retried(self._spec, result):
            return False
        with suppress(stored.Unreadable):
            arm = stored_in(Run(self._workspace, result.run).folder).read()
            last_wake = arm.last_wake if arm else None
            return bool((arm and not arm.armed) or (last_wake and last_wake["outcome"] == "lost"))
        return False


def main() -> None:
    """The process that `Background` starts for a job that has alerts."""
    background.serve(Alerting)
