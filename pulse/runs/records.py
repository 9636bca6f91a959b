"""A run and its record. `recorder` writes the record, and `lookup` finds runs.

    work/.pulse/runs/<id>/record.json   what was asked for, and what came of it
    work/.pulse/live/<id>               locked while the run is supervised; removed at its end

While a run lasts its record is `outside`. For a container that shares only the project, the lock
file holds a packed copy of the record as it began.

So listing `live/` gives the unfinished runs however many finished ones there are, and a free
lock there is a lost run.
"""

import os
from contextlib import suppress

from pulse.base import stored, units
from pulse.base.errors import PULSE_FAILED
from pulse.base.workspace import Workspace, shown
from pulse.platform import locks, processes
from pulse.platform.model import HIDDEN, Process
from pulse.runs import outside
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse_io.files import read_text, touch
from pulse_io.hints import Any, NamedTuple
from pulse_io.text import hide_from_now_on

VERSION = 1
#: A reader that cannot reach a live run's log makes this file, to have it moved in early.
LOG_WANTED = "log-wanted"
#: And these are for a supervisor that it cannot signal. See `requests`.
STOP_WANTED, WHY_WANTED = "stop-wanted", "why-wanted"
#: A run inside this one makes it when its job has printed, since it may hold that output back.
INNER_OUTPUT = "inner-output"
#: The pipe that `pulse send` types into, beside the log of a live run with a terminal.
INPUT = "input"
#: The values of the job's `::add-mask::` lines, one on each line.
MASKS = "masks"
#: What `--max-log 0` stands for.
NO_LOG_LIMIT = 1 << 50


class Record(NamedTuple):
    spec: Spec
    #: Its `ending` is None while the run lasts.
    result: Result
    supervisor: Process
    #: The tree when it was last sampled, and its marker: how `reap` knows a lost run's processes.
    members: list[Process]
    marker: str
    #: See `stored.make_seal`.
    seal: str

    def supervised(self) -> list[Process]:
        """The processes that its supervisor has now. None, if that is gone or out of sight."""
        if self.supervisor.started == HIDDEN or not processes.lives(self.supervisor):
            return []
        root = None if self.result.ending else self.result.pid
        return processes.supervised(self.supervisor, root, self.marker)

    def elapsed(self, now: float) -> float:
        """How long it ran or, by the wall clock, has been running."""
        if self.result.ending or not self.result.started_at:
            return self.result.duration_s
        return round(max(now - units.epoch(self.result.started_at), 0.0), 1)

    def to_json(self) -> dict[str, Any]:
        members = [member.identity for member in self.members]
        whole = self._asdict() | {"supervisor": self.supervisor.identity, "members": members}
        if self.result.ending:
            return whole
        # `ps` may read a hundred live ones, and most of each would be defaults.
        spec = _differences(self.spec.to_json(), vars(Spec([], "")))
        return whole | {"spec": spec, "result": _differences(self.result, Result())}


def _differences(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if (key, value) not in defaults.items()}


class Run(NamedTuple):
    workspace: Workspace
    id: str
    #: Its folder outside, if it was found apart. All its paths lead there for as long as it is.
    outside_folder: str = ""

    @property
    def is_apart(self) -> bool:
        return outside.is_apart(self.outside_folder)

    @property
    def log(self) -> str:
        return self.file("log") if self.is_apart else self.workspace.log(self.id)

    @property
    def dump(self) -> str:
        """Beside the log: what the runtimes said when they were asked where they stood."""
        return self.workspace.log(self.id).removesuffix(".log") + ".dump"

    @property
    def folder(self) -> str:
        return self.outside_folder if self.is_apart else self.lasting_folder

    @property
    def lasting_folder(self) -> str:
        return self.workspace.private("runs", self.id)

    @property
    def lock(self) -> str:
        return self.file("lock") if self.is_apart else self.workspace.private("live", self.id)

    @property
    def record_file(self) -> stored.File[Record]:
        return record_in(self.folder)

    @property
    def first_record(self) -> stored.File[Record]:
        return stored.File(self.lock, VERSION, Record)

    @property
    def stderr_spans(self) -> stored.File[dict[str, list[list[int]]]]:
        """For a step: where in its log each stretch of stderr starts and ends, under `spans`."""
        return stored.File(self.file("stderr.json"), 1, dict[str, list[list[int]]])

    def file(self, name: str) -> str:
        """A file in the run's folder: `record.json`, `progress`, `pause`, `key`, and so on."""
        return f"{self.folder}{os.sep}{name}"

    def make(self, *parts: str) -> None:
        """Create its folder, or one in it. Raises OSError."""
        if self.is_apart:
            os.makedirs(os.path.join(self.folder, *parts), 0o700, exist_ok=True)
        else:
            self.workspace.make(".pulse", "runs", self.id, *parts)

    def read(self) -> Record:
        """The record as it stands, with the ending `lost` if nobody is left to write one.

        Raises `stored.Unreadable`.
        """
        record = self._load()
        if record.result.ending is None and locks.is_held(self.lock) is False:
            record = self._load()  # It may have ended, and unlocked, between the two looks.
            if record.result.ending is None and not processes.lives(record.supervisor):
                record.result.update(
                    ending="lost",
                    exit_code=PULSE_FAILED,
                    reason="lost: its supervisor died without recording an ending",
                    next=f"pulse reap {self.id}",
                )
        return record

    def obey_masks(self) -> list[str]:
        """Hide what the job asked to have masked in all that this process repeats."""
        if not os.path.exists(self.file(MASKS)):
            return []
        with suppress(OSError):
            hide_from_now_on(masks := read_text(self.file(MASKS), limit=1 << 20).splitlines())
            return masks
        return []

    def is_ours(self, record: Record) -> bool:
        """False for a record that was copied here, which nothing may be run or signalled on."""
        sealed = stored.is_sealed(self.folder, record.seal)
        return sealed or self.id in dict(outside.folders(self.workspace))

    def members(self, record: Record) -> list[Process]:
        """The run's processes that are alive now."""
        ending = record.result.ending
        if not self.is_ours(record) or not (ending in (None, "lost") or record.result.survivors):
            return []
        found = record.supervised()
        if ending is not None:
            found = processes.traced(record.supervisor, record.marker, [*record.members, *found])
        return [member for member in found if not member.zombie]

    def _load(self) -> Record:
        self.obey_masks()
        record = self.record_file.read()
        if not record and (folder := outside.find(self.workspace, self.id)):
            with suppress(stored.Unreadable):  # It may be another user's.
                record = record_in(folder).read()
        # The second look is for a run that has ended since the first.
        if record := record or self.first_record.read_packed() or self.record_file.read():
            return record
        raise Missing(f"{shown(self.record_file.path)} is missing")


def record_in(folder: str) -> stored.File[Record]:
    return stored.File(os.path.join(folder, "record.json"), VERSION, Record)


class Missing(stored.Unreadable):
    """A run has no record: it is just starting, or has just been cleaned away."""


def make_folder(run: Run) -> None:
    run.make()
    for name in ("progress", "pause"):
        touch(run.file(name))
