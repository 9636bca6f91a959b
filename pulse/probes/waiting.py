"""Wait until several checks hold together, within a deadline that no check can break.

Every look is taken in a thread that nobody waits for, so a silent server, a slow resolver or a
hung disk costs that thread and never the deadline.
"""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict

from pulse.base import units
from pulse.runs.polling import ShowStatus
from pulse.runs.result import JsonObject
from pulse_io.text import fitted, one_line

DEFAULT_TIMEOUT_S = 30.0
FAILED, TIMED_OUT = 1, 124


_TICK_S = 0.05
#: What a look gets, past the deadline, to say how far it came.
_LAST_WORD_S = 0.1
_SLOW_S = 1.0
_LONGEST_LOOK_S = 300.0
_MOST_LISTED = 20


class CheckResult(NamedTuple):
    """What one look found."""

    holds: bool
    seen: str
    #: No later look could find otherwise.
    final: bool = False


class ReadyCheck:
    kind: str
    #: What is looked at, fit to print.
    target: str
    #: Seconds between looks.
    every = 0.02
    #: Whether a slow look may be joined by another. A server that is starting can drop one
    #: request and answer the next; one that is compiling needs the first left alone.
    overlaps = False
    #: What it means if a look has not come back.
    unanswered = "no answer"

    def look(self, within: float) -> CheckResult:
        raise NotImplementedError

    def close(self) -> None:
        """End whatever a look that has not come back would leave running."""


class CheckReport(TypedDict):
    kind: str
    target: str
    holds: bool
    seen: str


class Readiness(JsonObject):
    """What a wait came to."""

    ready: bool = False
    #: 0; 124 if the time ran out; 1 if waiting longer was not asked for, or could not help.
    exit_code: int = FAILED
    waited_s: float = 0.0
    checks: list[CheckReport] = []  # noqa: RUF012


def wait_for(
    checks: Sequence[ReadyCheck],
    timeout: float,
    *,
    once: bool = False,
    progress: ShowStatus | None = None,
    hopeless: Callable[[], bool] = lambda: False,
) -> Readiness:
    """Look until all hold, `timeout` has passed (0 for never), or there is no more point."""
    began = time.monotonic()
    deadline = began + (timeout or float("inf"))
    answers: queue.SimpleQueue[_Answer] = queue.SimpleQueue()
    pollers = [_CheckPoller(check, answers, deadline, once) for check in checks]
    code, told = 0, began
    while wanted := _unsettled(pollers, once):
        now = time.monotonic()
        if any(each.result.final for each in wanted) or hopeless():
            code = FAILED
            break
        if now >= deadline + (_LAST_WORD_S if any(each.out for each in wanted) else 0):
            code = TIMED_OUT
            break
        if progress and now >= told + 2 * _TICK_S:
            told = now
            progress(_status(wanted[0], now - began, timeout))
        _hear(answers, min(each.send_if_due(now) for each in wanted))
    if once and not all(each.result.holds for each in pollers):
        code = FAILED  # The only failure that a container's health check may give.
    waited = time.monotonic() - began
    found = [each.account() for each in pollers]
    return Readiness(ready=not code, exit_code=code, waited_s=round(waited, 3), checks=found)


def evidence(checks: list[CheckReport]) -> list[str]:
    """What each check last saw, those that failed first."""
    ordered = sorted(checks, key=lambda check: check["holds"])
    lines = [one_line(f"{check['target']}: {check['seen']}", 360) for check in ordered]
    return fitted(lines, lines=_MOST_LISTED)


def words(outcome: Readiness) -> list[str]:
    """A headline, then any further evidence."""
    state = "ready" if outcome.ready else "not ready"
    headline = f"{state} after {units.show_duration(outcome.waited_s)}"
    lines = evidence(outcome.checks)
    return [f"{headline}; {lines[0]}"] if len(lines) == 1 else [headline, *lines]


class _Answer(NamedTuple):
    poller: "_CheckPoller"
    asked_at: float
    result: CheckResult


class _CheckPoller:
    """One check's looks: those that are out, and what the last one to come back saw."""

    def __init__(
        self,
        check: ReadyCheck,
        answers: "queue.SimpleQueue[_Answer]",
        deadline: float,
        once: bool,
    ) -> None:
        self.check, self._answers, self._deadline, self._once = check, answers, deadline, once
        self.result = CheckResult(False, check.unanswered)
        #: When the look behind `result` began, and the first of those in a row that held.
        self.seen_at = self.held_since = float("-inf")
        self.out: list[float] = []
        self._due = float("-inf")

    @property
    def answered(self) -> bool:
        return self.seen_at > float("-inf")

    def send_if_due(self, now: float) -> float:
        """Returns how long there is nothing to do."""
        due = self._due
        if self.out and self.check.overlaps and not self._once:
            due = max(due, self.out[-1] + _SLOW_S * 2 ** len(self.out))
        elif self.out:
            return _TICK_S
        if due <= now < self._deadline:
            self.out.append(now)
            threading.Thread(target=self._look, args=(now,), daemon=True).start()
        return min(due - now, _TICK_S) if due > now else _TICK_S

    def take(self, asked_at: float, result: CheckResult) -> None:
        now = time.monotonic()
        self.out.remove(asked_at)
        # A look that costs much, such as a TLS handshake, is not repeated flat out.
        self._due = now if result.holds else now + max(self.check.every, min(now - asked_at, 0.2))
        # "No answer in 3ms" must not replace the 503 that every earlier look saw.
        cut_short = now >= self._deadline and now - asked_at < _SLOW_S and self.answered
        if result.holds or not (cut_short or asked_at < self.seen_at):
            if result.holds and not self.result.holds:
                self.held_since = asked_at
            self.result, self.seen_at = result, asked_at

    def account(self) -> CheckReport:
        check, (holds, seen, _) = self.check, self.result
        return CheckReport(kind=check.kind, target=check.target, holds=holds, seen=seen)

    def _look(self, asked_at: float) -> None:
        try:
            result = self.check.look(min(self._deadline - asked_at, _LONGEST_LOOK_S))
        except OSError as error:
            result = CheckResult(False, explain(error))
        except Exception as error:  # Only its type: a library's message may quote a secret.
            result = CheckResult(False, f"could not be checked: {type(error).__name__}")
        self._answers.put(_Answer(self, asked_at, result))


def explain(error: OSError) -> str:
    if isinstance(error, ConnectionRefusedError):  # Every system words this one differently.
        return "connection refused"
    reason = one_line(error.strerror or str(error) or type(error).__name__)
    return reason[0].lower() + reason[1:] if reason[1:2].islower() else reason


def _unsettled(pollers: list[_CheckPoller], once: bool) -> list[_CheckPoller]:
    if once:
        return [each for each in pollers if not each.answered]
    if failing := [each for each in pollers if not each.result.holds]:
        return failing
    # They must hold together, so those seen before the last one came good are seen again.
    latest = max((each.held_since for each in pollers), default=0)
    return [each for each in pollers if each.seen_at < latest]


def _hear(answers: "queue.SimpleQueue[_Answer]", within: float) -> None:
    try:
        answer = answers.get(timeout=within)
        while True:
            answer.poller.take(answer.asked_at, answer.result)
            answer = answers.get_nowait()
    except queue.Empty:
        return


def _status(poller: _CheckPoller, waited: float, timeout: float) -> str:
    limit = f" of {units.show_duration(timeout)}" if timeout else ""
    return f"{units.show_duration(int(waited))}{limit}  {poller.check.target}: {poller.result.seen}"
