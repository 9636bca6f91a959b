"""What onlookers need of an arm record. `ps` and `metrics` may read a hundred, and load no more."""

import os
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, TypedDict

from pulse.base import stored
from pulse.platform import user_id
from pulse.platform.model import ProcessId

if TYPE_CHECKING:
    from pulse.watcher.arm import Arm
    from pulse.watcher.model import Outcome
else:
    Outcome = str

VERSION = 1
LOCK = "watch.lock"


class ObserverProcess(TypedDict):
    pid: int
    once: bool
    #: It stays false if the observer crashed.
    left: bool
    #: It left on a TERM that was not from `pulse stop`, so its user may not know.
    killed: NotRequired[bool]
    started: NotRequired[str]
    detached: NotRequired[bool]


def has_left(holder: ObserverProcess) -> bool:
    """As its user meant it to."""
    return holder["left"] and not holder.get("killed")


class ProgressCount(TypedDict):
    count: int | float | None
    total: int | float | None
    text: str


class _LastWake(TypedDict):
    outcome: Outcome
    reason: str
    stalled: bool
    moved_at: str | None
    progress: ProgressCount


class ArmSummary(NamedTuple):
    armed: bool = True
    observer: ObserverProcess | None = None
    settings: dict[str, Any] | None = None
    woke: float = 0.0
    last_wake: _LastWake | None = None
    process: tuple[()] | ProcessId = ()
    seal: str = ""

    @property
    def should_be_watched(self) -> bool:
        """If nobody holds the lock all the same, its watcher has died."""
        holder = self.observer
        return bool(self.armed and holder and not (holder["once"] or has_left(holder)))


def is_ours(arm: "Arm | ArmSummary", path: str) -> bool:
    mine = os.lstat(path).st_uid == user_id()
    return mine and stored.is_sealed(os.path.dirname(path), arm.seal)


def summary_in(folder: str) -> stored.File[ArmSummary]:
    return stored.File(os.path.join(folder, "arm.json"), VERSION, ArmSummary, mine=True)
