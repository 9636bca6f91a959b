"""Every unfinished run at a glance: what `pulse top` shows, and what a rule's summary tells."""

import os
import time
from typing import Any, NamedTuple

from pulse.base import units
from pulse.base.workspace import Workspace
from pulse.platform import ports
from pulse.platform.model import Process
from pulse.runs import excerpt, records, strikes
from pulse.runs.records import Record, Run
from pulse.watcher import arming
from pulse.watcher.model import Policy
from pulse.watcher.status import Status, StatusReader
from pulse.watcher.subject import RunSubject
from pulse_io.text import one_line

#: The states in which a run needs nobody.
CALM = ("running", "healthy", "paused")
_LAST_LINES = 5


class RunRow(NamedTuple):
    """One run. None is unknown."""

    run: str
    name: str | None
    command: list[str]
    #: Its outcome on the ladder, or `running` where no threshold says what is healthy.
    state: str
    reason: str
    watched: bool
    duration_s: float
    #: The count that it last reported, out of `total`.
    done: float | None
    total: float | None
    left_s: float | None
    silence_s: float | None
    #: Of one core, since the look before.
    cpu_percent: float | None
    memory_bytes: int | None
    ports: list[int]
    strikes: int
    last_line: str

    def to_json(self) -> dict[str, object]:
        # It is `count` in every other result, but a tuple has a method of that name.
        return {"count" if key == "done" else key: value for key, value in self._asdict().items()}


class Overview(NamedTuple):
    #: Those that need a person come first, then the oldest.
    rows: list[RunRow]
    problems: list[str]

    def to_json(self) -> dict[str, Any]:
        return {"runs": [row.to_json() for row in self.rows], "problems": self.problems}


def policy_for(threshold: float | None) -> Policy | None:
    return Policy(threshold, arming.interval_for(threshold)) if threshold else None


def state_of(standing: Status) -> str:
    # With no threshold the ladder can suspect nothing, which is not the same as finding health.
    unjudged = standing.policy is None and standing.wake.outcome == "healthy"
    return "running" if unjudged else standing.wake.outcome


class Survey:
    """Looks at a folder's runs again and again, and writes nothing.

    `threshold` is for the runs that no watcher was armed for.
    """

    def __init__(self, workspace: Workspace, threshold: float | None = None) -> None:
        self._workspace, self._policy = workspace, policy_for(threshold)
        self._followed: dict[Run, _Followed] = {}

    def look(self) -> Overview:
        found, problems = records.read_all(records.unfinished(self._workspace))
        tallies, unreadable = strikes.read_all(self._workspace)
        counts = {tally.subject.key: tally.strikes for tally in tallies}
        listeners = ports.listeners() if found else []
        self._followed = {run: self._followed.get(run) or _Followed(run) for run, _ in found}
        rows = [
            self._row(run, record, listeners, counts.get(strikes.Subject.of(record.spec).key, 0))
            for run, record in found
            if record.result.ending in (None, "lost")
        ]
        return Overview(sorted(rows, key=lambda row: row.state in CALM), problems + unreadable)

    def _row(
        self, run: Run, record: Record, listeners: list[ports.PortHolder], failed: int
    ) -> RunRow:
        status_reader = self._followed[run].status_reader(record)
        standing, members, now = (
            status_reader.look(self._policy),
            _members(run, record),
            time.time(),
        )
        progress, duration = standing.evidence.progress, record.elapsed(now)
        silence = max(now - progress.printed, 0) if progress.printed else duration
        said = filter(str.strip, reversed(excerpt.last_lines_of(run.log, _LAST_LINES)))
        return RunRow(
            run=run.id,
            name=record.spec.name,
            command=record.spec.command,
            state=state_of(standing),
            reason=standing.wake.reason,
            watched=status_reader.is_watched(),
            duration_s=duration,
            done=progress.seq,
            total=progress.total,
            left_s=progress.as_of(now).left_s if standing.wake.outcome == "healthy" else None,
            silence_s=round(silence, 1) if members and os.path.exists(run.log) else None,
            cpu_percent=self._followed[run].cpu_percent(members),
            memory_bytes=sum(member.memory_bytes for member in members) if members else None,
            ports=ports.numbers(listeners, (member.pid for member in members)),
            strikes=max(failed, progress.strikes),
            last_line=one_line(next(said, "")),
        )


class _Followed:
    """What is kept of one run between looks."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._status_reader: StatusReader | None = None
        self._armed_at: float | None = None
        self._cpu: tuple[float, float] | None = None

    def status_reader(self, record: Record) -> StatusReader:
        """The same one, until a watcher arms, rearms or has seen something new."""
        try:
            armed_at = os.path.getmtime(self._run.file("arm.json"))
        except OSError:
            armed_at = None
        if self._status_reader is None or armed_at != self._armed_at:
            self._status_reader, self._armed_at = (
                StatusReader(RunSubject(self._run, record)),
                armed_at,
            )
        return self._status_reader

    def cpu_percent(self, members: list[Process]) -> float | None:
        now, used = time.monotonic(), sum(member.cpu_s for member in members)
        before, self._cpu = self._cpu, (now, used)
        if not (before and members) or now <= before[0]:
            return None
        # An orphan that ends takes its share of the sum with it.
        return round(100 * max(used - before[1], 0) / (now - before[0]), 1)


def _members(run: Run, record: Record) -> list[Process]:
    try:
        return run.members(record)
    except OSError:  # Its folder was removed as we looked.
        return []


def show_progress(count: float | None, total: float | None) -> str:
    return "/".join(f"{number:.12g}" for number in (count, total) if number is not None)


def show_age(seconds: float | None) -> str:
    """To the second, so that a column of these does not flicker."""
    return "-" if seconds is None else units.show_duration(round(seconds))
