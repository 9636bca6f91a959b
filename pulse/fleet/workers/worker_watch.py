"""The observer of a worker: where the ladder would alert, it may nudge, escalate or propose."""

import os
from typing import Any, NamedTuple

from pulse.base import stored
from pulse.fleet.workers import escalations, leftovers, nudges, report, send_keys
from pulse.fleet.workers.input_safety import Keyboard
from pulse.fleet.workers.nudges import NudgeHistory, Schedule, Situation, Step
from pulse.fleet.workers.pane import PaneWorker
from pulse.fleet.workers.worker import Worker, forget_old
from pulse.queue import store
from pulse.queue.items import Item, Items, short_hash
from pulse.watcher import alerts, ladder
from pulse.watcher import queued as queued
from pulse.watcher.arming import UNVALIDATED_S, Advice
from pulse.watcher.model import Evidence, Wake
from pulse.watcher.observer import Observer, Request, Say
from pulse_io.files import explain

VERSION = 1
_RAISING = ("escalate", "propose")


class NudgeOptions(NamedTuple):
    """They are never stored: no file can make pulse type."""

    schedule: Schedule | None = None
    #: What a worker's screen says when it has finished.
    done: str | None = None


class WorkerWatch(Observer):
    def __init__(self, worker: Worker, request: Request, orders: NudgeOptions, say: Say) -> None:
        super().__init__(worker, request, Advice(UNVALIDATED_S), say)
        self._worker, self._orders = worker, orders
        self._reporter = queued.Reporter(worker.workspace, worker.id, worker.root.identity)
        self._path = os.path.join(worker.folder, "nudges.json")
        self._memory, self._step = NudgeHistory(), Step("alert")
        self._situation: Situation | None = None
        #: The number of the last alert, and the action, that the queue is known to reflect.
        self._queued: object = None

    def wake(self) -> tuple[Wake, dict[str, Any]]:
        wake, facts = super().wake()
        count = len(self._memory.sent) + len(self._memory.to_save)
        return wake, facts | {"nudge": self._step.tone or None, "nudges": count}

    def _take_lock(self) -> None:
        super()._take_lock()
        self._memory = _recall(self._path)
        forget_old(self._worker.workspace)

    def _decide(self, evidence: Evidence, now: float) -> Wake:
        wake, self._step = super()._decide(evidence, now), Step("alert")
        self._memory = self._memory.since(evidence.progress.moved, self.policy.threshold)
        self._situation = situation = self._assess(wake, evidence, now)
        if situation is None:
            if wake.outcome in queued.ALL_CLEAR and self._memory.raised:
                self._keep(self._memory._replace(raised=""))
            return wake
        step = nudges.plan(situation, self._memory, self._orders.schedule, now)
        self._step = step = self._nudge(step, situation, now) if step.action == "nudge" else step
        if situation.leftovers and wake.outcome != "terminal":
            wake = Wake(2, "finished", "it has finished", alerted=wake.alerted)
        wake = wake._replace(reason="; ".join(filter(None, (wake.reason, step.reason))))
        if step.action == "alert":
            return wake
        is_news = step.action in _RAISING and step.action != self._memory.raised
        escalation = is_news and step.action == "escalate"
        held_back = self.arm.recall_alerted()  # The ladder's alert was not raised after all.
        return wake._replace(alert=is_news, escalation=escalation, due=step.due, alerted=held_back)

    def _assess(self, wake: Wake, evidence: Evidence, now: float) -> Situation | None:
        """None where there is nothing to add to the ladder."""
        worker, threshold = self._worker, self.policy.threshold
        suspected = max(evidence.progress.moved, evidence.pause.until) + threshold
        if wake.outcome == "terminal":
            left = leftovers.check(worker.cwd)
            # A mere process in the main work tree is not the owner of what lies there.
            owns = left.known and (isinstance(worker, PaneWorker) or left.worktree)
            if not owns or (left.clean and not report.closing_commands(worker, left)):
                return None
            return Situation(suspected, threshold, Keyboard("unsafe", "it has ended"), 0, left)
        if wake.rung != ladder.SUSPICION or not isinstance(worker, PaneWorker):
            return None
        keyboard = send_keys.examine(worker)
        age = min(map(send_keys.age, keyboard.readers), default=0.0)
        situation = Situation(suspected, threshold, keyboard, age)
        exited = keyboard.state == "shell" and worker.is_back_at_shell()
        if exited or (keyboard.state == "ready" and worker.says_done(self._orders.done, now - age)):
            return situation._replace(leftovers=leftovers.check(worker.cwd))
        return situation

    def _nudge(self, step: Step, situation: Situation, now: float) -> Step:
        assert isinstance(self._worker, PaneWorker)
        # Counted first, so that no crash and no full disk can bring about a fourth.
        why = self._keep(self._memory.with_nudge(situation, now)) or self._save_strictly()
        if why := why or send_keys.send(self._worker, step.message, situation.keyboard):
            return Step("escalate", f"a {step.tone} nudge was not sent, as {why}")
        self._note(f"{step.tone} nudge: {step.message}", now)
        self._say(f"{self._worker.id}: {step.reason}", step.message)
        return step

    def _alert(self, facts: dict[str, Any], evidence: Evidence) -> alerts.Alert:
        alert, situation = super()._alert(facts, evidence), self._situation
        if situation is None or self._step.action not in _RAISING:
            return alert
        git = situation.leftovers or leftovers.check(self._worker.cwd)
        about = report.compile_for(self._worker, self._step, situation, git)
        alert |= {"worker": about, "notes": report.lines(about), "next": about["commands"][0]}
        if situation.leftovers:
            alert |= {"diagnosis": None, "uncertain": ["whether its task was done well"]}
        return alert

    def _enqueue(self, facts: dict[str, Any], now: float) -> None:
        action, alert = self._step.action, self.arm.last_alert
        if action in _RAISING and action != self._memory.raised:
            to_save = () if action == "propose" else self._memory.to_save
            self._keep(self._memory._replace(raised=action, to_save=to_save))
        clear = action == "alert" and facts["outcome"] in queued.ALL_CLEAR
        news = (self.arm.alerts, action)
        if alert and news != self._queued and (clear or (action in _RAISING and "worker" in alert)):
            with store.editing(self._worker.workspace, within=2) as items:
                told = self._enter(items, alert, facts, now)
            self._spare(told, alert)
            self._queued = news
        if action == "alert" and alert and (clear or "worker" not in alert):
            super()._enqueue(facts, now)

    def _enter(
        self, items: Items, alert: alerts.Alert, facts: dict[str, Any], now: float
    ) -> set[str]:
        name = self._worker.id
        if self._step.action == "escalate":
            queued.resolve(items, name, "it has been escalated", now)
            return escalations.join(items, name, self._report(alert), now)
        escalations.leave(items, name, f"{name}: {facts['outcome']}: {facts['reason']}", now)
        if self._step.action == "propose":
            queued.enter(items, self._proposal(alert, now), now)
        return set()

    def _report(self, alert: alerts.Alert) -> escalations.Report:
        facts = {
            "worker": self._worker.id,
            "reason": alert["reason"],
            "timeline": alert["timeline"],
        }
        return {
            "facts": facts | alert["worker"],
            "lines": alerts.message(alert).body.split("\n"),
            "moved": self._memory.moved,
            "channels": [_mark(list(channel)) for channel in self.channels],
        }

    def _proposal(self, alert: alerts.Alert, now: float) -> Item:
        worker, about = self._worker, alert["worker"]
        item = queued.item_for(alert, now)._replace(
            kind="proposal", details=alerts.message(alert).body.split("\n")
        )
        if about["worktree"] or not isinstance(worker, PaneWorker):
            return item._replace(worktree=about["worktree"] or "")
        # Under another server the same pane id would stand for something else.
        return item._replace(process=list(worker.host.identity))

    def _spare(self, told: set[str], alert: alerts.Alert) -> None:
        """A channel hears of a shared escalation once."""
        if told:
            self.arm.undelivered = [
                letter
                for letter in self.arm.undelivered
                if letter["alert"] != alert or _mark(letter["channel"]) not in told
            ]
            self._save()

    def _keep(self, memory: NudgeHistory) -> str:
        """Returns what went wrong, if anything did."""
        self._memory = memory
        try:
            self._worker.prepare()
            stored.save(self._path, VERSION, memory._asdict(), durable=True)
        except OSError as error:
            return f"its count could not be saved: {explain(error)}"
        return ""

    def _save_strictly(self) -> str:
        """The count goes by the last movement, which is in the arm record."""
        self.arm.baselines = self._worker.baselines()
        try:
            self._place.save(self.arm)
        except OSError as error:
            return f"its arm record could not be saved: {explain(error)}"
        return ""


def _recall(path: str) -> NudgeHistory:
    if (value := stored.load(path, VERSION)) is None:
        return NudgeHistory()
    try:
        times = (tuple(map(float, value[key])) for key in ("sent", "to_save", "unheeded"))
        sent, to_save, unheeded = times
        return NudgeHistory(float(value["moved"]), sent, to_save, str(value["raised"]), unheeded)
    except (LookupError, TypeError, ValueError) as error:
        raise stored.damaged(path, repr(error)) from None


def _mark(channel: list[str]) -> str:
    return short_hash(" ".join(channel))
