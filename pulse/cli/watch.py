"""`pulse watch`."""

import time
from typing import Any

from pulse import stored, units
from pulse.cli import output, reporting
from pulse.cli.options import argument, flag
from pulse.cli.watch_options import WatchOptions
from pulse.errors import PulseError, UsageError
from pulse.executor import records
from pulse.executor.records import Run
from pulse.watcher import alerts, arming, channels, companion, systemd
from pulse.watcher.arming import Advice, NotArmed
from pulse.watcher.model import MAX_PAUSE_S, Policy
from pulse.watcher.observer import Observer, Request
from pulse.watcher.status import Onlooker
from pulse.watcher.subject import RunSubject, Subject
from pulse.workspace import Workspace

ALERT = 3
_MODES = ("once", "exit_on_alert", "detach", "check")


class Watch(WatchOptions):
    """Follow a run, and alert when it stops making progress.

    It tells a stall from completion, a declared pause and healthy silence. It never signals,
    restarts or retries. Exit 0: nothing to report; 3: an alert; 4: not armed.
    """

    run: str = argument("RUN", "An id, its beginning, a name or `last`.", default="last")
    once: bool = flag("Wake a single time, for cron or an agent.")
    exit_on_alert: bool = flag("Return at the first alert.")
    detach: bool = flag("Watch in the background. Needs an alert channel.")
    check: bool = flag("A liveness check: no alert, and exit 1 only on a suspected stall.")
    rearm: bool = flag("Replace the settings in the arm record, and keep its counters.")

    def execute(self) -> int:
        self._check_usage()
        try:
            run = records.find(Workspace.find(), self.run)
        except PulseError as error:
            return self.decline(NotArmed(f"not armed: {error}"), None)
        subject, advice = RunSubject(run), _advice(run)
        request = Request(self.watch_settings(), self.accept, self.rearm, self.once)
        try:
            if self.check:
                return self._check(subject, advice)
            if self.detach:
                return self._detach(run, request, advice)
            return self._observe(subject, request, advice)
        except NotArmed as refusal:
            return self.decline(refusal, run.id)

    def _check_usage(self) -> None:
        modes = [mode for mode in _MODES if getattr(self, mode)]
        if self.watchdog and modes and modes != ["exit_on_alert"]:
            modes.append("watchdog")
        if self.rearm and self.check:
            modes.append("rearm")
        if len(modes) > 1:
            first, second = (f"--{mode.replace('_', '-')}" for mode in modes[:2])
            raise UsageError(f"{first} cannot go with {second}")
        arming.check(self.watch_settings())
        if self.watchdog:
            systemd.check()

    def _observe(self, subject: Subject, request: Request, advice: Advice) -> int:
        companion.leave_on_request()
        status, code, outcome = output.StatusLine(wanted=not (self.json or self.once)), 0, None

        def say(*words: str) -> None:
            status.clear()
            reporting.say(*words)

        with Observer(subject, request, advice, say) as observer, status:
            watchdog = systemd.Watchdog(observer.policy.every) if self.watchdog else None
            if not (self.once or self.json):
                say(_announcement(subject.id, observer.policy))
            for wake in observer.wakes():
                if watchdog:
                    watchdog.update(wake)
                # People get each change; an alert has just been said in full.
                if self.json or self.once or (wake["outcome"] != outcome and not wake["alert"]):
                    status.clear()
                    output.report(self.json, wake, [_line(wake)])
                status.show(f"{wake['outcome']}: {wake['reason']}")
                outcome, code = wake["outcome"], ALERT if wake["alert"] else code
                if code and self.exit_on_alert:
                    break
        return code

    def _detach(self, run: Run, request: Request, advice: Advice) -> int:
        arm = None if self.rearm else Onlooker(RunSubject(run)).arm
        if not channels.named_in((arm.settings or {}) if arm else request.given):
            rearm = ", with --rearm" if arm else ""
            raise UsageError(
                f"nobody would hear it: --detach needs --on-alert, --webhook or --notify{rearm}"
            )
        watcher = companion.Companion(run, request, advice, reporting.say)
        watcher.armed()
        value = {"run": run.id, "armed": True, "pid": watcher.pid}
        output.report(self.json, value, [f"pid {watcher.pid} watches {run.id} until it ends"])
        return 0

    def _check(self, subject: Subject, advice: Advice) -> int:
        onlooker, policy = Onlooker(subject), None
        if onlooker.policy is None:
            if not (self.threshold or self.accept):
                raise arming.advisory("--threshold must be chosen", advice)
            threshold = self.threshold or advice.threshold
            max_pause = MAX_PAUSE_S if self.max_pause is None else self.max_pause
            policy = Policy(threshold, arming.interval_for(threshold), max_pause=max_pause)
        evidence, wake, _ = onlooker.look(unless_armed=policy)
        onlooker.leave_baselines()
        facts = alerts.wake_json(subject.id, wake._replace(alert=False), evidence, time.time())
        output.report(self.json, facts, [_line(facts)])
        return int(wake.stalled)


def _advice(run: Run) -> Advice:
    try:
        return arming.advise(run.workspace, run.read().spec.job)
    except stored.Unreadable:
        return Advice(arming.UNVALIDATED_S)


def _announcement(run: str, policy: Policy) -> str:
    every, threshold = map(units.show_duration, (policy.every, policy.threshold))
    return f"watching {run} every {every}; {threshold} with no progress is a suspected stall"


def _line(wake: dict[str, Any]) -> str:
    line = f"{wake['woke_at']} {wake['run']}: {wake['outcome']}: {wake['reason']}"
    if wake.get("gap_s") is not None:
        line += f" (last looked at {units.show_duration(wake['gap_s'])} ago)"
    if wake["no_proposal"] and not wake["alert"]:
        line += f"; no proposal: {wake['no_proposal']}"
    return line
