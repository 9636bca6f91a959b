"""One subject's observer: gather, decide, deliver, remember, sleep."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Protocol, Self

from pulse.base import stored, units
from pulse.platform import locks, processes
from pulse.platform.model import DETACHED
from pulse.watcher import alerts, arming, ladder, outbox
from pulse.watcher.arm import Arm, ArmFiles
from pulse.watcher.arming import Advice, NotArmed, Request
from pulse.watcher.model import (
    Alert,
    Policy,
    RunState,
    TimelineEntry,
    Wake,
    WakeReport,
    WatchEvidence,
)
from pulse.watcher.queued import QueueReporter
from pulse.watcher.subject import Subject
from pulse_io.files import explain

#: Says a headline and its details on stderr.
Say = Callable[..., None]

_TIMELINE = 20
#: The waits before further tries at what the last wake could not deliver.
_LAST_TRIES_S = (1.0, 3.0)
_GLANCE_S = 0.2
#: The wall clock and the monotonic one part by more than this only in a sleep or a correction.
_JUMP_S = 2.0


class Decider:
    """What an observer adds to the ladder's decision. For a run that is nothing."""

    def begin(self) -> None:
        """The observer now holds the lock."""

    def decide(self, observer: "Observer", wake: Wake, evidence: WatchEvidence, now: float) -> Wake:
        return wake

    def add_to_report(self, report: WakeReport) -> None:
        pass

    def add_to_alert(self, alert: Alert) -> None:
        pass


class Queue(Protocol):
    def report(self, arm: Arm, wake: WakeReport, now: float) -> None:
        """Bring the queue into step with this wake. Raises OSError or `stored.Unreadable`."""


class Observer:
    """As a context manager it holds the subject's lock. Entering raises NotArmed or UsageError."""

    policy: Policy

    def __init__(
        self,
        subject: Subject,
        request: Request,
        advice: Advice,
        say: Say,
        decider: Decider | None = None,
        queue: Queue | None = None,
    ) -> None:
        self.subject, self.arm = subject, Arm(run=subject.id)
        self._place, self._request, self._advice, self.say = ArmFiles(subject), request, advice, say
        self._lock: int | None = None
        self._uncovered = False
        self._gap: float | None = None
        self._complaints: set[str] = set()
        self._decider = decider or Decider()
        self._queue = queue or QueueReporter(subject.workspace, subject.id)

    def __enter__(self) -> Self:
        try:
            self._take_lock()
            self._decider.begin()
            self._take_over(self._place.load())
        except BaseException as error:
            self._release()
            if isinstance(error, stored.Unreadable):
                raise NotArmed(
                    f"not watching: {error}", next="move it away to start afresh"
                ) from None
            if isinstance(error, OSError):
                raise NotArmed(f"not watching: {explain(error)}") from None
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # Being told to go is no crash.
        if self.arm.observer and not (kind and issubclass(kind, Exception)):
            self.arm.observer.update({"left": True, "killed": kind is SystemExit})
            with suppress(OSError):
                self._place.save(self.arm)
        self._release()

    def wakes(self) -> Iterator[WakeReport]:
        """Wake until the subject is over. Each wake is given once its alert has been sent."""
        while True:
            began, hinted = time.monotonic(), self.subject.may_have_ended()
            wake, facts = self.wake()
            yield facts
            # With its record gone or not its own, nothing will ever say that it has ended.
            over = wake.outcome in ("terminal", "lost", "failed-disarm")
            if over or self._request.once or (wake.rung <= 2 and self.subject.is_gone()):
                break
            # A wake at the very threshold, so that an alert does not wait for the interval too.
            until_due = wake.due - time.time() + 0.005 if wake.due else self.policy.every
            self._sleep(min(began + self.policy.every - time.monotonic(), until_due), hinted)
        for seconds in () if self._request.once else _LAST_TRIES_S:
            if self.arm.undelivered:
                time.sleep(seconds)
                self._deliver()

    def wake(self) -> tuple[Wake, WakeReport]:
        now, was_armed = time.time(), self.arm.armed
        evidence = self.subject.gather(self.policy, now)
        wake = ladder.climb(evidence, self.policy, self.arm.alerted, now)
        wake = self._decider.decide(self, wake, evidence, now)
        if wake.outcome == "terminal" and (problem := self._disarm()):
            life = RunState("still-armed", f"{wake.reason}, but {problem}")
            evidence = evidence._replace(life=life)
            wake = ladder.climb(evidence, self.policy, self.arm.alerted, now)
        facts = alerts.report(self.subject.id, wake, evidence, now)
        facts["gap_s"] = self._gap
        self._decider.add_to_report(facts)
        self._remember(wake, evidence, facts, now)
        if self._uncovered and wake.outcome != "terminal":
            next_step = self.subject.next_step("coverage-gap")
            self._raise(alerts.coverage_gap(facts, evidence, next_step))
        if wake.alert:
            facts = self._raise(self._alert(facts, evidence))
        outbox.post_notices(self.arm, wake, evidence, now, was_armed=was_armed)
        self._gap, self._uncovered = None, False
        self._save()  # Before sending, so that a crash neither loses an alert nor repeats it.
        to_send = bool(self.arm.undelivered)
        try:
            self._queue.report(self.arm, facts, now)
        except (OSError, stored.Unreadable) as error:
            self._complain(
                f"the queue was not updated: {explain(error)}; the next wake tries again"
            )
        return wake, {**facts, "undelivered": self._deliver() if to_send else []}

    def save(self) -> None:
        """Raises OSError."""
        self.arm.baselines = self.subject.baselines()
        self._place.save(self.arm)

    def _take_lock(self) -> None:
        self.subject.prepare()
        try:
            self._lock = locks.acquire(self._place.lock, within=0.3)
        except TimeoutError:
            pid = None
            with suppress(stored.Unreadable):
                holder = (self._place.load() or Arm()).observer
                pid = holder["pid"] if holder else None
            who = f"pid {pid}" if pid else "another process"
            raise NotArmed(
                f"not watching: {who} already watches {self.subject.id}", pid=pid
            ) from None

    def _release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _take_over(self, earlier: Arm | None) -> None:
        request, arm = self._request, earlier or self.arm
        if not arming.settle(arm, request, self.subject.workspace, self._advice):
            words = f"{arm.run} keeps the settings that it was first watched with"
            self.say(words, "next: add --rearm to use these instead")
        if (policy := arming.policy_of(arm.settings)) is None:
            why = f"settings are missing from {self._place.describe()}"
            raise arming.advisory(why, self._advice, flag="--rearm")
        if arm.observer and arm.woke:
            self._gap = round(max(time.time() - arm.woke, 0), 1)
            self._uncovered = not (arm.observer.get("left") or arm.observer.get("once"))
        pid, started = processes.myself().identity
        arm.observer = {"pid": pid, "started": started, "once": request.once, "left": False}
        arm.observer["detached"] = DETACHED in sys.argv
        self._place.save(arm)
        self.subject.restore(arm.baselines or {})
        self.arm, self.policy = arm, policy

    def _remember(self, wake: Wake, evidence: WatchEvidence, facts: WakeReport, now: float) -> None:
        arm = self.arm
        if wake.alert or not arm.last_wake or wake.outcome != arm.last_wake["outcome"]:
            self.note(f"{'alert, ' if wake.alert else ''}{wake.outcome}: {wake.reason}", now)
        if evidence.recovery and evidence.recovery.attempts is not None:
            arm.attempts = len(evidence.recovery.attempts)
        arm.update(woke=now, last_wake=facts, alerted=wake.alerted)

    def note(self, event: str, now: float) -> None:
        entry = TimelineEntry(at=units.utc(now), event=event)
        self.arm.timeline = [*self.arm.timeline, entry][-_TIMELINE:]

    def _alert(self, facts: WakeReport, evidence: WatchEvidence) -> Alert:
        diagnosis = self.subject.diagnose() if evidence.life.state == "running" else None
        next_step = self.subject.next_step(facts["outcome"])
        alert = alerts.compose(facts, evidence, diagnosis, self.arm.timeline, next_step)
        self._decider.add_to_alert(alert)
        return alert

    def _raise(self, alert: Alert) -> Alert:
        self.arm.alerts += 1
        self.arm.last_alert = alert = alert | {"number": self.arm.alerts}
        try:
            self.subject.prepare()
            alerts.record(self.subject.folder, alert)
        except OSError as error:
            self._complain(f"an alert was not saved: {explain(error)}")
        words = alerts.message(alert)
        self.say(words.title, words.body)
        outbox.post(self.arm, alert)
        return alert

    def _deliver(self) -> list[str]:
        failures = outbox.send(self.arm)
        self._save()
        for failure in failures:
            self.say(f"an alert was not delivered by {failure}; it is kept for another try")
        return failures

    def _disarm(self) -> str | None:
        try:
            self._place.save(Arm(self.arm, armed=False))
        except OSError as error:
            return f"its watcher could not be disarmed: {explain(error)}"
        self.arm.armed = False
        return None

    def _save(self) -> None:
        try:
            self.save()
        except OSError as error:
            self._complain(f"the watcher's state was not saved: {explain(error)}")

    def _complain(self, words: str) -> None:
        if words not in self._complaints:
            self._complaints.add(words)
            self.say(words)

    def _sleep(self, seconds: float, hinted: bool) -> None:
        """`hinted` says that the last wake already knew that the subject may have ended."""
        wall, began = time.time(), time.monotonic()
        while (left := began + seconds - time.monotonic()) > 0:
            time.sleep(min(left, _GLANCE_S))
            if not hinted and self.subject.may_have_ended():
                break
        jump = time.time() - wall - (time.monotonic() - began)
        if abs(jump) > _JUMP_S:
            self.subject.excuse(jump)
