"""Watching a worker: where the ladder would alert, it may nudge, escalate or propose."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from pulse.base import stored
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.fleet.workers import escalations, leftovers, nudges, send_keys
from pulse.fleet.workers.input_safety import InputState
from pulse.fleet.workers.nudges import NudgeHistory, NudgeSchedule, NudgeStep, Situation
from pulse.fleet.workers.pane import PaneWorker
from pulse.fleet.workers.tmux import Server
from pulse.fleet.workers.worker import ProcessWorker, Worker, forget_old
from pulse.platform import child, details
from pulse.queue import store
from pulse.queue.items import Items, WorkerReport
from pulse.watcher import alerts, channels, ladder, queued, watcher_process
from pulse.watcher.arm import Arm
from pulse.watcher.arming import UNVALIDATED_S, Advice, NotArmed, Request
from pulse.watcher.model import Alert, Wake, WakeReport, WatchEvidence
from pulse.watcher.observer import Decider, Observer, Say
from pulse_io.files import explain
from pulse_io.text import short_hash

VERSION = 1
_RAISING = ("escalate", "propose")


class NudgeOptions(NamedTuple):
    """They are never stored: no file can make pulse type."""

    schedule: NudgeSchedule | None = None
    #: What a worker's screen says when it has finished.
    done: str | None = None


def watch_worker(worker: Worker, request: Request, options: NudgeOptions, say: Say) -> Observer:
    nudger = Nudger(worker, options)
    advice = Advice(UNVALIDATED_S)
    return Observer(worker, request, advice, say, nudger, WorkerQueue(worker, nudger))


class Nudger(Decider):
    def __init__(self, worker: Worker, options: NudgeOptions) -> None:
        self._worker, self._options = worker, options
        self._file = nudges_file(worker.folder)
        self.memory, self.step = NudgeHistory(), NudgeStep("alert")
        self._situation: Situation | None = None

    def begin(self) -> None:
        self.memory = self._file.read() or NudgeHistory()
        forget_old(self._worker.workspace)

    def add_to_report(self, report: WakeReport) -> None:
        report["nudge"] = self.step.tone or None
        report["nudges"] = len(self.memory.sent) + len(self.memory.to_save)

    def decide(self, observer: Observer, wake: Wake, evidence: WatchEvidence, now: float) -> Wake:
        observer.arm.process = self._worker.root.identity
        self.step, threshold = NudgeStep("alert"), observer.policy.threshold
        self.memory = self.memory.since(evidence.progress.moved, threshold)
        self._situation = situation = self._assess(wake, evidence, threshold, now)
        if situation is None:
            if wake.outcome in queued.ALL_CLEAR and self.memory.raised:
                self._keep(self.memory._replace(raised=""))
            return wake
        step = nudges.plan(situation, self.memory, self._options.schedule, now)
        if step.action == "nudge":
            step = self._nudge(observer, step, situation, now)
        self.step = step
        if situation.leftovers and wake.outcome != "terminal":
            wake = Wake(2, "finished", "it has finished", alerted=wake.alerted)
        wake = wake._replace(reason="; ".join(filter(None, (wake.reason, step.reason))))
        if step.action == "alert":
            return wake
        is_news = step.action in _RAISING and step.action != self.memory.raised
        escalation = is_news and step.action == "escalate"
        held_back = observer.arm.alerted  # The ladder's alert was not raised after all.
        return wake._replace(alert=is_news, escalation=escalation, due=step.due, alerted=held_back)

    def _assess(
        self, wake: Wake, evidence: WatchEvidence, threshold: float, now: float
    ) -> Situation | None:
        """None where there is nothing to add to the ladder."""
        worker = self._worker
        suspected = max(evidence.progress.moved, evidence.pause.until) + threshold
        if wake.outcome == "terminal":
            left = leftovers.check(worker.cwd)
            # A mere process in the main work tree is not the owner of what lies there.
            owns = left.known and (isinstance(worker, PaneWorker) or left.worktree)
            if not owns or (left.clean and not escalations.closing_commands(worker, left)):
                return None
            return Situation(suspected, threshold, InputState("unsafe", "it has ended"), 0, left)
        if wake.rung != ladder.SUSPICION or not isinstance(worker, PaneWorker):
            return None
        keyboard = send_keys.examine(worker)
        age = min(map(details.age, keyboard.readers), default=0.0)
        situation = Situation(suspected, threshold, keyboard, age)
        exited = keyboard.state == "shell" and worker.is_back_at_shell()
        if exited or (
            keyboard.state == "ready" and worker.says_done(self._options.done, now - age)
        ):
            return situation._replace(leftovers=leftovers.check(worker.cwd))
        return situation

    def _nudge(
        self, observer: Observer, step: NudgeStep, situation: Situation, now: float
    ) -> NudgeStep:
        assert isinstance(self._worker, PaneWorker)
        # Counted first, so that no crash and no full disk can bring about a fourth.
        why = self._keep(self.memory.with_nudge(situation, now), observer)
        if why := why or send_keys.send(self._worker, step.message, situation.keyboard):
            return NudgeStep("escalate", f"a {step.tone} nudge was not sent, as {why}")
        observer.note(f"{step.tone} nudge: {step.message}", now)
        observer.say(f"{self._worker.id}: {step.reason}", step.message)
        return step

    def add_to_alert(self, alert: Alert) -> None:
        if (situation := self._situation) is None or self.step.action not in _RAISING:
            return
        git = situation.leftovers or leftovers.check(self._worker.cwd)
        about = escalations.compile_for(self._worker, self.step, situation, git)
        alert |= {"worker": about, "notes": escalations.lines(about), "next": about["commands"][0]}
        if situation.leftovers:
            alert |= {"diagnosis": None, "uncertain": ["whether its task was done well"]}

    def note_raised(self) -> None:
        """Only once its alert is on record, so that a crash cannot lose the alert."""
        if (action := self.step.action) in _RAISING and action != self.memory.raised:
            to_save = () if action == "propose" else self.memory.to_save
            self._keep(self.memory._replace(raised=action, to_save=to_save))

    def _keep(self, memory: NudgeHistory, observer: Observer | None = None) -> str:
        """Returns what went wrong, if anything did."""
        self.memory = memory
        try:
            self._worker.prepare()
            self._file.write(memory)
            if observer:  # The count goes by the last movement, which the observer keeps.
                observer.save()
        except OSError as error:
            return f"its count could not be saved: {explain(error)}"
        return ""


class WorkerQueue:
    """Escalations and proposals to close take the place of a worker's plain alerts."""

    def __init__(self, worker: Worker, nudger: Nudger) -> None:
        self._worker, self._nudger = worker, nudger
        self._alerts = queued.QueueReporter(worker.workspace, worker.id, worker.root.identity)
        #: The number of the last alert, and the action, that the queue is known to reflect.
        self._queued: object = None

    def report(self, arm: Arm, wake: WakeReport, now: float) -> None:
        self._nudger.note_raised()
        action, alert = self._nudger.step.action, arm.last_alert
        clear = action == "alert" and wake["outcome"] in queued.ALL_CLEAR
        news = (arm.alerts, action)
        if alert and news != self._queued and (clear or (action in _RAISING and "worker" in alert)):
            with store.editing(self._worker.workspace, within=2) as items:
                if action == "escalate":
                    self._escalate(items, arm, alert, now)
                else:
                    why = f"{self._worker.id}: {wake['outcome']}: {wake['reason']}"
                    escalations.leave(items, self._worker.id, why, now)
                if action == "propose":
                    queued.enter(items, escalations.proposal(self._worker, alert, now), now)
            self._queued = news
        if action == "alert" and alert and (clear or "worker" not in alert):
            self._alerts.report(arm, wake, now)

    def _escalate(self, items: Items, arm: Arm, alert: Alert, now: float) -> None:
        name = self._worker.id
        queued.resolve(items, name, "it has been escalated", now)
        facts = {"worker": name, "reason": alert["reason"], "timeline": alert["timeline"]}
        report = WorkerReport(
            facts={**facts, **alert["worker"]},
            lines=alerts.message(alert).body.split("\n"),
            moved=self._nudger.memory.moved,
            channels=[_mark(channel) for channel in channels.named_in(arm.settings or {})],
        )
        # A channel hears of a shared escalation once.
        told = escalations.join(items, name, report, now)
        arm.undelivered = [
            each
            for each in arm.undelivered
            if each["alert"] != alert or _mark(each["channel"]) not in told
        ]


def nudges_file(folder: str) -> stored.File[NudgeHistory]:
    return stored.File(os.path.join(folder, "nudges.json"), VERSION, NudgeHistory, durable=True)


def _mark(channel: Sequence[str]) -> str:
    return short_hash(" ".join(channel))


class WorkerChoice(NamedTuple):
    """A process or a pane, as the user named it."""

    workspace: Workspace
    pid: int | None
    target: str | None
    socket: str | None
    options: NudgeOptions

    def find(self) -> Worker:
        """Raises NotArmed."""
        try:
            if self.pid:
                return ProcessWorker(self.workspace, self.pid)
            return PaneWorker(self.workspace, Server(self.socket), self.target or "")
        except PulseError as error:
            raise NotArmed(f"not watching: {error}") from None


def main() -> None:
    """The other end of a `WatcherProcess`."""
    (workspace, pid, target, socket, (schedule, done)), request, _, _ = child.request()
    options = NudgeOptions(schedule and NudgeSchedule(tuple(schedule[0]), schedule[1]), done)
    choice = WorkerChoice(Workspace(*workspace), pid, target, socket, options)

    def observer(say: Say) -> Observer:
        return watch_worker(choice.find(), Request(*request), options, say)

    watcher_process.serve(observer, wants_watchdog=False)
