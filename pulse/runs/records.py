"""Finding runs and reading their records. `recorder` writes them.

    work/.pulse/runs/<id>/record.json   what was asked for, and what came of it
    work/.pulse/live/<id>               locked while the run is supervised; removed at its end

So listing `live/` gives the unfinished runs however many finished ones there are, and a free
lock there is a lost run.
"""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from pulse.base import stored, units
from pulse.base.errors import PULSE_FAILED, PulseError
from pulse.base.workspace import Workspace, shown
from pulse.platform import locks, processes
from pulse.platform.model import Process
from pulse.runs import history
from pulse.runs.result import Result
from pulse.runs.spec import Spec

VERSION = 1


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

    def elapsed(self, now: float) -> float:
        """How long it ran or, by the wall clock, has been running."""
        if self.result.ending or not self.result.started_at:
            return self.result.duration_s
        return round(max(now - units.epoch(self.result.started_at), 0.0), 1)

    def to_json(self) -> dict[str, Any]:
        members = [member.identity for member in self.members]
        return self._asdict() | {"supervisor": self.supervisor.identity, "members": members}


class Run(NamedTuple):
    workspace: Workspace
    id: str

    @property
    def log(self) -> str:
        return self.workspace.log(self.id)

    @property
    def folder(self) -> str:
        return self.workspace.private("runs", self.id)

    @property
    def lock(self) -> str:
        return self.workspace.private("live", self.id)

    @property
    def record_file(self) -> stored.File[Record]:
        return stored.File(self.file("record.json"), VERSION, Record)

    def file(self, name: str) -> str:
        """A file in the run's folder: `record.json`, `progress`, `pause`, `key`, and so on."""
        return os.path.join(self.folder, name)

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

    def is_ours(self, record: Record) -> bool:
        """False for a record that was copied here, which nothing may be run or signalled on."""
        return stored.is_sealed(self.folder, record.seal)

    def members(self, record: Record) -> list[Process]:
        """The run's processes that are alive now."""
        ending = record.result.ending
        if not self.is_ours(record) or not (ending in (None, "lost") or record.result.survivors):
            return []
        supervised = processes.lives(record.supervisor)
        found = processes.descendants(record.supervisor.pid) if supervised else []
        if ending is not None:
            found = processes.traced(record.marker, [*record.members, *found])
        return [member for member in found if not member.zombie]

    def _load(self) -> Record:
        if (record := self.record_file.read()) is None:
            raise Missing(f"{shown(self.record_file.path)} is missing")
        return record


class Missing(stored.Unreadable):
    """A run has no record: it is just starting, or has just been cleaned away."""


def find(workspace: Workspace, text: str) -> Run:
    """The run that RUN stands for: an id, a name (its newest run), a unique prefix, or `last`."""
    if _is_id(text) and os.path.isdir(Run(workspace, text).folder):
        return Run(workspace, text)
    wanted = {} if text == "last" else {"name": text}
    if newest := next(recent(workspace, **wanted), None):
        return newest
    runs = every(workspace)
    if text == "last" and runs:  # The index is missing or damaged.
        return max(runs, key=lambda run: os.lstat(run.folder).st_mtime)
    matches = [run for run in runs if text and run.id.startswith(text)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        some = ", ".join(run.id for run in matches[:3])
        raise PulseError(f"{text!r} begins {len(matches)} run ids ({some}); give more of one")
    what = "no run yet" if text == "last" else f"no run called {text!r}"
    hint = elsewhere(workspace) or "`pulse ps --all` lists them"
    raise PulseError(f"{what} in {shown(workspace.work)}; {hint}")


def elsewhere(workspace: Workspace) -> str | None:
    """For someone who finds no run here, and may be in a subfolder of where they started it."""
    above = workspace.above()
    return above and f"outside git each folder has its own runs, and {shown(above)} has some"


def unfinished(workspace: Workspace) -> list[Run]:
    """The runs that are live or lost."""
    return _listed(workspace, "live")


def every(workspace: Workspace) -> list[Run]:
    return _listed(workspace, "runs")


def recent(workspace: Workspace, **wanted: object) -> Iterator[Run]:
    """Runs by their start, newest first; only those with this `name` or `job`, if given."""
    for entry in history.newest_first(workspace, event="started", **wanted):
        run = Run(workspace, entry["run"])
        if _is_id(run.id) and os.path.isdir(run.folder):
            yield run


def read_all(runs: list[Run]) -> tuple[list[tuple[Run, Record]], list[str]]:
    """The records that can be read, oldest first, and what is wrong with the others."""
    found, problems = [], []
    for run in runs:
        try:
            found.append((run, run.read()))
        except Missing:
            continue
        except stored.Unreadable as error:
            problems.append(str(error))
    return sorted(found, key=lambda pair: str(pair[1].result.started_at)), problems


def _listed(workspace: Workspace, folder: str) -> list[Run]:
    try:
        names = os.listdir(workspace.private(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [Run(workspace, name) for name in sorted(names) if _is_id(name)]


def _is_id(text: str) -> bool:
    # Ids become paths, and the files that they are read from may have come with a clone.
    return text.isascii() and text.replace("-", "").replace("_", "").isalnum()
