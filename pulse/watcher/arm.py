"""The arm record: all that an observer must remember, and the only source of its settings.

<folder>/arm.json     written by the observer that holds the lock
<folder>/watch.lock   held while one observes
"""

import os
from typing import Any, NamedTuple, TypedDict

from pulse.base import stored
from pulse.base.workspace import shown
from pulse.platform import locks
from pulse.runs.result import JsonObject
from pulse.watcher.alerts import Alert, TimelineEntry, WakeReport
from pulse.watcher.model import Alerted, WatchSettings
from pulse.watcher.subject import Subject

VERSION = 1


class Holder(TypedDict):
    pid: int
    once: bool
    #: It stays false if the observer crashed.
    left: bool


class Undelivered(TypedDict):
    channel: list[str]
    alert: Alert


class Arm(JsonObject):
    run: str = ""
    #: False once the run has ended.
    armed: bool = True
    #: The latest one.
    observer: Holder | None = None
    settings: WatchSettings | None = None
    #: Where each setting came from.
    sources: dict[str, str] | None = None
    #: Where `--on-alert` runs.
    cwd: str = ""
    baselines: dict[str, Any] | None = None
    woke: float = 0.0
    last_wake: WakeReport | None = None
    alerted: list[Any] = []  # noqa: RUF012
    alerts: int = 0
    last_alert: Alert | None = None
    undelivered: list[Undelivered] = []  # noqa: RUF012
    #: The latest changes of outcome and alerts.
    timeline: list[TimelineEntry] = []  # noqa: RUF012
    attempts: int = 0

    def recall_alerted(self) -> Alerted:
        if not self.alerted:
            return Alerted()
        moved, last, count = self.alerted
        return Alerted(float(moved), tuple((str(k), float(t)) for k, t in last), int(count))


class Place(NamedTuple):
    """Where a subject's observer keeps its files."""

    subject: Subject

    @property
    def lock(self) -> str:
        return self.file("watch.lock")

    def file(self, name: str) -> str:
        return os.path.join(self.subject.folder, name)

    def is_watched(self) -> bool:
        return bool(locks.is_held(self.lock))

    def load(self, name: str = "arm.json") -> Arm | None:
        """The record, unless there is none that this user's pulse wrote in this very folder.

        It names commands to run and addresses to send to. Raises `stored.Unreadable`.
        """
        path = self.file(name)
        value = stored.load(path, VERSION)
        if value is None or not self._is_ours(value, path):
            return None
        return _checked(Arm(value), path) if self.subject.is_ours() else None

    def save(self, arm: Arm, name: str = "arm.json") -> None:
        """Raises OSError."""
        self.subject.prepare()
        stored.save(self.file(name), VERSION, arm | {"seal": stored.make_seal(self.subject.folder)})

    def describe(self) -> str:
        return shown(self.file("arm.json"))

    def _is_ours(self, value: dict[str, Any], path: str) -> bool:
        mine = not hasattr(os, "getuid") or os.lstat(path).st_uid == os.getuid()
        return mine and stored.is_sealed(self.subject.folder, value.get("seal"))


def _checked(arm: Arm, path: str) -> Arm:
    try:
        arm.check_types()
        if not all(
            isinstance(arm[key], dict | None) for key, usual in Arm().items() if usual is None
        ):
            raise TypeError("a part of it is not an object")
        arm.recall_alerted()
        if not all(each["channel"] and each["alert"]["reason"] for each in arm.undelivered):
            raise ValueError("an undelivered alert is empty")
    except (LookupError, TypeError, ValueError) as error:
        raise stored.damaged(path, str(error)) from None
    return arm
