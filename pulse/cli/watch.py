"""`pulse watch`."""

import time
from collections.abc import Callable
from functools import partial

from pulse.base import stored, units
from pulse.base.errors import PulseError, UsageError
from pulse.base.workspace import Workspace
from pulse.cli import output, reporting
from pulse.cli.options import RUN_HELP, Param, argument, flag, option
from pulse.cli.watch_options import WatchOptions
from pulse.runs import lookup
from pulse.runs.records import Run
from pulse.tracking.model import MAX_PAUSE_S
from pulse.watcher import alerts, arming, channels, systemd, watcher_process
from pulse.watcher.arming import Advice, NotArmed, Request
from pulse.watcher.model import Policy, WakeReport
from pulse.watcher.observer import Observer, Say
from pulse.watcher.status import StatusReader
from pulse.watcher.subject import RunSubject, Subject

ALERT = 3
_MODES = ("once", "exit_on_alert", "detach", "check")
#: Options that mean nothing without another.
_NEEDS = {
    "tmux_socket": "tmux",
    "done_match": "tmux",
    "nudge": "tmux",
    "nudge_after": "nudge",
    "nudge_grace": "nudge",
}


def _delays(text: str) -> tuple[float, ...]:
    if text.count(",") > 2:
        raise ValueError("give up to three durations, as in 10m,15m,20m")
    return tuple(map(units.duration, text.split(",")))


def _word(text: str) -> str:
    if not text.strip():  # An unset variable must not come to mean tmux's default.
        raise ValueError("it is empty")
    return text


class WatchCommand(WatchOptions):
    """Follow a run, a process or a tmux pane, and alert when it stops making progress.

    It tells a stall from completion, a declared pause and healthy silence. It never signals,
    restarts or retries. Exit 0: nothing to report; 3: an alert; 4: it could not start.
    """

    run: str = argument("RUN", RUN_HELP, default="last")
    once: bool = flag("Wake a single time, for cron or an agent.")
    exit_on_alert: bool = flag("Return at the first alert.")
    detach: bool = flag("Watch in the background. Needs an alert channel.")
    check: bool = flag("A liveness check: no alert, and exit 1 only on a suspected stall.")
    rearm: bool = flag("Replace the settings that it was first watched with.")
    pid: int | None = option("N", units.whole(1), "Watch this process instead of a run.")
    tmux: str | None = option("TARGET", _word, "Watch this pane: `%3` or `session:window.pane`.")
    tmux_socket: str | None = option("NAME", _word, "The tmux server's socket, by name or path.")
    done_match: str | None = option(
        "REGEX", units.pattern, "The pane's worker has finished if a last line matches this."
    )
    nudge: bool = flag("Type up to three reminders into a stalled pane, then escalate.")
    nudge_after: tuple[float, ...] | None = option(
        "D,D,D", _delays, "The further wait before each nudge (10m,15m,20m)."
    )
    nudge_grace: float | None = option("D", units.duration, "Nudge no younger worker (5m).")

    @classmethod
    def params(cls) -> dict[str, Param]:
        return {key: row for key, row in super().params().items() if key != "ping"}

    def execute(self) -> int:
        self._check_usage()
        request = Request(self.watch_settings(), self.accept, self.rearm, self.once)
        if self.pid or self.tmux:
            return self._watch_worker(request)
        try:
            run = lookup.find(Workspace.find(), self.run)
        except PulseError as error:
            return self.decline(NotArmed(f"not watching: {error}"), None)
        subject, advice = RunSubject(run), _advice(run)
        try:
            if self.check:
                return self._check(subject, advice)
            if self.detach:
                return self._detach(
                    subject, partial(watcher_process.WatcherProcess, run, request, advice)
                )
            return self._observe(partial(Observer, subject, request, advice))
        except NotArmed as refusal:
            return self.decline(refusal, run.id)

    def _watch_worker(self, request: Request) -> int:
        from pulse.fleet.workers.nudges import NudgeSchedule
        from pulse.fleet.workers.worker_watch import NudgeOptions, WorkerChoice, watch_worker

        usual, advice, worker = NudgeSchedule(), Advice(arming.UNVALIDATED_S), None
        grace = usual.grace if self.nudge_grace is None else self.nudge_grace
        schedule = NudgeSchedule(self.nudge_after or usual.delays, grace) if self.nudge else None
        nudging = NudgeOptions(schedule, self.done_match)
        choice = WorkerChoice(Workspace.find(), self.pid, self.tmux, self.tmux_socket, nudging)
        try:
            worker = choice.find()
            if self.check:
                return self._check(worker, advice)
            if self.detach:
                start = partial(watcher_process.WatcherProcess, choice, request, advice)
                return self._detach(worker, partial(start, role="fleet.workers.worker_watch"))
            return self._observe(partial(watch_worker, worker, request, nudging))
        except NotArmed as refusal:
            return self.decline(refusal, worker.id if worker else None)

    def _check_usage(self) -> None:
        modes = [mode for mode in _MODES if getattr(self, mode)]
        if self.watchdog and modes and modes != ["exit_on_alert"]:
            modes.append("watchdog")
        if self.rearm and self.check:
            modes.append("rearm")
        given, params = dict(self.given), self.params()
        rivals = (("run", "pid", "tmux"), ("recover", "pid", "tmux"), ("nudge", "check"))
        for clash in (modes, *([name for name in each if name in given] for each in rivals)):
            if len(clash) > 1:
                raise UsageError(f"{params[clash[0]].name} cannot go with {params[clash[1]].name}")
        for name, needed in _NEEDS.items():
            if name in given and needed not in given:
                raise UsageError(f"{params[name].name} means nothing without --{needed}")
        arming.check(self.watch_settings())
        if self.watchdog:
            systemd.check()

    def _observe(self, make_observer: Callable[[Say], Observer]) -> int:
        watcher_process.leave_on_request()
        status, code, outcome = output.StatusLine(wanted=not (self.json or self.once)), 0, None

        def say(*words: str) -> None:
            status.clear()
            reporting.say(*words)

        with make_observer(say) as observer, status:
            watchdog = systemd.Watchdog(observer.policy.every) if self.watchdog else None
            if not (self.once or self.json):
                say(_announcement(observer.subject.id, observer.policy))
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

    def _detach(
        self, subject: Subject, start: Callable[[Say], watcher_process.WatcherProcess]
    ) -> int:
        arm = None if self.rearm else StatusReader(subject).arm
        kept = channels.named_in(arm.settings or {}) if arm else []
        if not (kept or channels.named_in(self.watch_settings())):
            raise UsageError(
                "a watcher in the background needs a way to reach you: "
                "add --on-alert, --webhook or --notify"
            )
        watcher = start(reporting.say)
        watcher.armed()
        value = {"run": subject.id, "armed": True, "pid": watcher.pid}
        output.report(self.json, value, [f"pid {watcher.pid} watches {subject.id} until it ends"])
        return 0

    def _check(self, subject: Subject, advice: Advice) -> int:
        status_reader, policy = StatusReader(subject), None
        if status_reader.policy is None:
            if not (self.threshold or self.accept):
                raise arming.advisory("choose --threshold", advice)
            threshold = self.threshold or advice.threshold
            max_pause = MAX_PAUSE_S if self.max_pause is None else self.max_pause
            policy = Policy(threshold, arming.interval_for(threshold), max_pause=max_pause)
        evidence, wake, _ = status_reader.look(unless_armed=policy)
        status_reader.leave_baselines()
        facts = alerts.report(subject.id, wake._replace(alert=False), evidence, time.time())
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


def _line(wake: WakeReport) -> str:
    line = f"{wake['woke_at']} {wake['run']}: {wake['outcome']}: {wake['reason']}"
    if (gap := wake.get("gap_s")) is not None:
        line += f" (last looked at {units.show_duration(gap)} ago)"
    if wake["no_proposal"] and not wake["alert"]:
        line += f"; no proposal: {wake['no_proposal']}"
    return line
