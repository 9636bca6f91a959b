"""Where a run stands now, for whoever only looks. No lock is taken and no alert is raised."""

import time
from contextlib import suppress
from typing import Literal, NamedTuple

from pulse.base import stored
from pulse.runs.records import Record, Run
from pulse.watcher import arming, ladder
from pulse.watcher.arm import Arm, ArmFiles
from pulse.watcher.model import Alerted, Outcome, Policy, Wake, WatchEvidence
from pulse.watcher.subject import RunSubject, Subject

_CHECKED = "check.json"
#: Where nobody has said how long is too long, nothing is ever suspected of a stall.
_NO_THRESHOLD = Policy(threshold=float("inf"), every=1.0)


class Status(NamedTuple):
    evidence: WatchEvidence
    #: As if no alert had been raised yet, so whatever the cooldown.
    wake: Wake
    #: None if it is not armed.
    policy: Policy | None

    @property
    def state(self) -> Outcome | Literal["running"]:
        """With no threshold nothing can be suspected, which is not the same as finding health."""
        unjudged = self.policy is None and self.wake.outcome == "healthy"
        return "running" if unjudged else self.wake.outcome


class StatusReader:
    """It starts from what the subject's observer has seen. Keep it, and each look costs less."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self._place = subject, ArmFiles(subject)
        self.arm, checked = self._load("arm.json"), self._load(_CHECKED)
        if latest := max(filter(None, (self.arm, checked)), key=lambda a: a.woke, default=None):
            subject.restore(latest.baselines or {})

    @property
    def policy(self) -> Policy | None:
        return arming.policy_of(self.arm.settings) if self.arm else None

    def is_watched(self) -> bool:
        return self._place.is_watched()

    def look(self, unless_armed: Policy | None = None) -> Status:
        policy, now = self.policy or unless_armed, time.time()
        evidence = self._subject.gather(policy or _NO_THRESHOLD, now)
        wake = ladder.climb(evidence, policy or _NO_THRESHOLD, Alerted(), now)
        return Status(evidence, wake, policy)

    def leave_baselines(self) -> None:
        """For the next `--check`: it takes two looks to know that output is only repeating."""
        seen = Arm(run=self._subject.id, baselines=self._subject.baselines(), woke=time.time())
        with suppress(OSError, stored.Unreadable):
            self._place.load(_CHECKED)  # One that cannot be read is kept.
            self._place.save(seen, _CHECKED)

    def _load(self, name: str) -> Arm | None:
        try:
            return self._place.load(name)
        except (stored.Unreadable, OSError):
            return None


def standing(run: Run, record: Record | None = None) -> Status:
    """A run's outcome on the ladder (`.wake`) and its progress (`.evidence.progress`)."""
    return StatusReader(RunSubject(run, record)).look()
