"""Waiting for a live run, and saying how it stands when the wait is over first."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, Protocol

from pulse.base import stored, units
from pulse.base.threads import BackgroundCall
from pulse.diagnose.context import RunContext
from pulse.diagnose.stuck import Standstill, StuckDetector
from pulse.runs import excerpt, polling, summary
from pulse.runs.polling import LEAD_S, ShowStatus
from pulse.runs.records import Run
from pulse.runs.result import Result
from pulse.tracking import pause, waits
from pulse.tracking.how_far import HowFar
from pulse.tracking.model import MAX_PAUSE_S, Progress
from pulse_io.text import one_line

State = Literal["working", "waiting", "paused", "serving", "asking", "stuck", "unknown"]

_POLL_S, _LOOK_EVERY_S = 0.03, 0.25
_PROVEN_S, _DEAD_S, _ASKING_S = 1.0, 5.0, 0.2
_DIAGNOSIS_S = 1.5
#: Output this recent is a sign of work.
_RECENT_S = 3.0
_IN_WORDS: dict[State, str] = {
    "working": ", and working",
    "waiting": ", and waiting",
    "paused": ", and has declared a pause",
    "serving": ", as a server or a watcher that will not end by itself",
    "asking": ", and waits for an answer",
    "stuck": ", and looks stuck",
    "unknown": "",
}


def standing(still: Standstill, *, paused: bool, question: bool) -> State | None:
    """The state, where it is one that more waiting does not change."""
    if question or still.asking_s >= _ASKING_S:
        return "asking"
    if paused:
        return None
    if still.serving_s >= _PROVEN_S:
        return "serving"
    return "stuck" if still.stuck_s >= _PROVEN_S or still.dead_s >= _DEAD_S else None


class FollowedRun:
    def __init__(self, run: Run) -> None:
        self._poller = polling.JobPoller(run)
        self._how_far, self._detector = {run: HowFar(run)}, StuckDetector()
        self._look: BackgroundCall[State | None] | None = None
        self._next_look = 0.0
        self._state: State | None = None

    @property
    def run(self) -> Run:
        """Its latest try."""
        return self._poller.run

    def progress(self) -> Progress:
        return self._how_far.setdefault(self.run, HowFar(self.run)).now()

    def has_ended(self) -> bool:
        return self._poller.has_ended()

    def look(self) -> State | None:
        """The latest of `standing`. It never blocks, though reading a process can."""
        if self._look and self._look.done:
            self._state, self._look = self._look.value(0), None
        if not self._look and time.monotonic() >= self._next_look:
            self._look = BackgroundCall(self._standing)
        return self._state

    def needs_somebody(self) -> bool:
        return self._is_in_vain(self.look())

    def result(self) -> Result:
        """Its result or, with no `ending`, what there is so far."""
        return polling.so_far(self.run, self._poller.record)

    def account(self, wait_s: float, *, or_stuck: bool = False) -> Result:
        """The result so far, with `state`, `progress` and a `next` that waits for `wait_s`."""
        from pulse.diagnose.collect import diagnose

        if self._look:
            self._state = self._look.value(_DIAGNOSIS_S)
        found = diagnose(self._pids, self._context(), _DIAGNOSIS_S)
        if self.has_ended():
            return self.result()
        progress, result = self.progress(), Result(self.result(), ending=None, exit_code=None)
        printing = time.time() - (progress.printed or 0) < _RECENT_S
        moving: State = "working" if found["working"] or printing else "waiting"
        if found["working"] is None and not printing:
            moving = "unknown"
        if between_tries := self._poller.record.result.ending:
            moving = "waiting"
            result.notes = [*result.notes, "this try has failed, and the next has not begun yet"]
        state = self._state or ("paused" if self._is_paused() else moving)
        result["state"] = state
        result["progress"] = {
            "fraction": progress.fraction,
            "left_s": progress.left_s,
            "text": progress.describe(),
        }
        result.diagnosis = None if between_tries or state in ("working", "paused") else found
        result.next = self._way_on(state) or self._wait_again(wait_s or 60, or_stuck)
        return result

    def _way_on(self, state: State) -> str | None:
        if state == "asking" and self._has_asked_a_person():
            return "pulse queue"
        if state == "asking" and self._poller.record.spec.pty:
            return f"pulse send {self.run.id} ANSWER"
        return f"pulse stop {self.run.id}" if self._is_in_vain(state) else None

    def _wait_again(self, wait_s: float, or_stuck: bool) -> str:
        flags = f"--timeout {units.show_duration(wait_s)}" + " --or-stuck" * or_stuck
        return f"pulse wait {self.run.id} {flags}"

    def _is_in_vain(self, state: State | None) -> bool:
        # A service that was waited for until it was ready is meant to be serving.
        service = self._poller.record.spec.service or {}
        meant = any(map(service.get, ("ports", "urls", "ready_log", "ready_cmd")))
        return state in ("asking", "stuck") or (state == "serving" and not meant)

    def _standing(self) -> State | None:
        began = time.monotonic()
        still = self._detector.look(self._pids, self._context(), began)
        # A large tree is looked at less often, so that waiting stays cheap.
        self._next_look = began + max(_LOOK_EVERY_S, 10 * (time.monotonic() - began))
        return standing(still, paused=self._is_paused(), question=self._has_asked_a_person())

    def _pids(self) -> list[int]:
        return polling.pids(self._poller.record)

    def _context(self) -> RunContext:
        return polling.context(self.run, self._poller.record)

    def _is_paused(self) -> bool:
        return pause.in_force(self.run, self._poller.record.spec)

    def _has_asked_a_person(self) -> bool:
        """With `pulse queue ask`."""
        return waits.read(self.run, MAX_PAUSE_S).state == "declared"


def wait(
    runs: Sequence[Run],
    timeout: float = 0,
    *,
    or_stuck: bool = False,
    show: ShowStatus | None = None,
) -> list[Result]:
    """A result for each run. Those still going when the wait is over have no `ending`."""
    followed, began = [FollowedRun(run) for run in runs], time.monotonic()
    while live := [each for each in followed if not each.has_ended()]:
        waited = time.monotonic() - began
        if timeout and waited >= timeout:
            break
        if or_stuck or (timeout and waited >= timeout - LEAD_S):
            needy = [each for each in live if each.needs_somebody()]
            if needy and or_stuck:
                break
        how_far = [each.progress().describe() for each in live]
        if show:
            limit = f" of {units.show_duration(timeout)}" if timeout else ""
            last = "".join(excerpt.last_lines_of(live[0].run.log, 1))
            parts = units.show_duration(int(waited)) + limit, how_far[0], last
            show("  ".join(filter(None, parts)))
        time.sleep(_POLL_S)
    accounts = {
        each: BackgroundCall(partial(each.account, timeout, or_stuck=or_stuck)) for each in live
    }
    return [
        (each in accounts and accounts[each].value(3 * _DIAGNOSIS_S)) or each.result()
        for each in followed
    ]


class PendingJob(Protocol):
    def wait(self, within: float) -> bool:
        """True once there is nothing more to wait for."""

    def started(self, within: float) -> Run | None: ...


def hand_back(
    job: PendingJob, after: float, show: ShowStatus | None = None, *, began: float = 0
) -> Result | None:
    """How the job stands if it is still going `after` this long (0 for never). Otherwise None."""
    deadline, followed = (began or time.monotonic()) + (after or float("inf")), None
    while not job.wait(_POLL_S):
        with suppress(stored.Unreadable):
            if not followed and (started := job.started(0)):
                followed = FollowedRun(started)
            if followed and time.monotonic() >= deadline - LEAD_S and not followed.has_ended():
                followed.look()
                due = time.monotonic() >= deadline
                if due and not (found := followed.account(after, or_stuck=True)).ending:
                    return found
        if show:
            show("".join(excerpt.last_lines_of(followed.run.log, 1)) if followed else "starting")
    return None


def words(account: Result) -> list[str]:
    """A headline and its details, for a run that is still going."""
    state: State = account.get("state", "unknown")
    age = units.show_duration(round(account.duration_s))
    lines = [f"{account.run} is still running after {age}{_IN_WORDS[state]} (exit 75)"]
    if how_far := account.get("progress", {}).get("text"):
        lines.append(f"progress: {how_far}")
    last = next((one_line(line) for line in reversed(account.tail) if line.strip()), None)
    facts = Result(account, last_line=last, timeout_source=None, log=None, next=None)
    lines += summary.summarize(facts).details
    if state == "stuck" and account.diagnosis:
        lines.append(f"advice: {one_line(account.diagnosis['advice'], 600)}")
    return [*lines, f"next: {account.next or f'pulse wait {account.run}'}"]
