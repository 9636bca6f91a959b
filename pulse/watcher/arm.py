"""The arm record: all that an observer must remember, and the only source of its settings.

<folder>/arm.json     written by the observer that holds the lock
<folder>/watch.lock   held while one observes
"""

import os
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from pulse.base import stored
from pulse.base.workspace import shown
from pulse.platform import locks
from pulse.platform.model import ProcessId
from pulse.runs.result import JsonObject
from pulse.watcher.arm_summary import LOCK, VERSION, ObserverProcess, is_ours
from pulse.watcher.model import Alert, Alerted, TimelineEntry, WakeReport, WatchSettings

if TYPE_CHECKING:
    from pulse.watcher.subject import Subject


class Undelivered(TypedDict):
    channel: tuple[str, str]
    alert: Alert


class Arm(JsonObject):
    run: str = ""
    #: False once the run has ended.
    armed: bool = True
    #: The latest one.
    observer: ObserverProcess | None = None
    settings: WatchSettings | None = None
    #: Where each setting came from.
    sources: dict[str, str] | None = None
    #: Where `--on-alert` runs.
    cwd: str = ""
    baselines: dict[str, Any] | None = None
    woke: float = 0.0
    last_wake: WakeReport | None = None
    alerted: Alerted = Alerted()
    alerts: int = 0
    last_alert: Alert | None = None
    undelivered: list[Undelivered] = []  # noqa: RUF012
    #: The latest changes of outcome and alerts.
    timeline: list[TimelineEntry] = []  # noqa: RUF012
    attempts: int = 0
    seal: str = ""
    #: The settings are those of a single look, and give way to any that are typed later.
    provisional: bool = False
    #: The last movement before a stall that has been alerted on and is not yet over.
    stalled_since: float = 0.0
    #: Of a worker.
    process: tuple[()] | ProcessId = ()


class ArmFiles(NamedTuple):
    """Where a subject's observer keeps its files."""

    subject: "Subject"

    @property
    def lock(self) -> str:
        return self.file(LOCK)

    def file(self, name: str) -> str:
        return os.path.join(self.subject.folder, name)

    def is_watched(self) -> bool:
        return bool(locks.is_held(self.lock))

    def load(self, name: str = "arm.json") -> Arm | None:
        """The record, unless there is none that this user's pulse wrote in this very folder.

        It names commands to run and addresses to send to. Raises `stored.Unreadable`.
        """
        file = stored_in(self.subject.folder, name)
        arm = file.read()
        return arm if arm and is_ours(arm, file.path) and self.subject.is_ours() else None

    def save(self, arm: Arm, name: str = "arm.json") -> None:
        """Raises OSError."""
        self.subject.prepare()
        arm.seal = stored.make_seal(self.subject.folder)
        stored_in(self.subject.folder, name).write(arm)

    def describe(self) -> str:
        return shown(self.file("arm.json"))


def stored_in(folder: str, name: str = "arm.json") -> stored.File[Arm]:
    """Whoever wrote it. To act on one, use `ArmFiles.load`."""
    return stored.File(os.path.join(folder, name), VERSION, Arm, mine=True)
