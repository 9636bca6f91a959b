"""Every unfinished run at a glance: what `pulse top` shows, and what a rule's summary tells."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pulse.base import stored, units
from pulse.base.workspace import Workspace
from pulse.platform import ports
from pulse.platform.model import Process
from pulse.queue import open_items
from pulse.runs import excerpt, lookup, strikes, unattended
from pulse.runs.records import Record, Run
from pulse.watcher import arming, watchers
from pulse.watcher.model import Outcome, Policy
from pulse.watcher.status import StatusReader
from pulse.watcher.subject import RunSubject
from pulse.watcher.watchers import Watcher
from pulse_io.text import one_line

#: The states in which a run needs nobody.
CALM = ("running", "healthy", "paused")
_LAST_LINES = 5


class RunRow(NamedTuple):
    """One run. None is unknown."""

    run: str
    name: str | None
    command: list[str]
    #: `running` where no threshold says what is healthy, and `unwatched` if its watcher has died.
    state: Outcome | Literal["running", "failed", "unwatched"]
    reason: str
    watched: bool = False
    duration_s: float = 0.0
    #: The count that it last reported, out of `total`.
    done: float | None = None
    total: float | None = None
    left_s: float | None = None
    silence_s: float | None = None
    #: Of one core, since the look before.
    cpu_percent: float | None = None
    memory_bytes: int | None = None
    ports: Sequence[int] = ()
    strikes: int = 0
    last_line: str = ""

    def to_json(self) -> dict[str, object]:
        # It is `count` in every other result, but a tuple has a method of that name.
        return {"count" if key == "done" else key: value for key, value in self._asdict().items()}


class Overview(NamedTuple):
    #: Those that need a person come first, then the oldest.
    rows: list[RunRow]
    problems: list[str]
    watchers: Sequence[Watcher] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "runs": [row.to_json() for row in self.rows],
            "watchers": [watcher.to_json() for watcher in self.watchers],
            "problems": self.problems,
        }


class Survey:
    """Looks at a folder's runs again and again, and writes nothing.

    `threshold` is for the runs that no watcher was armed for.
    """

    def __init__(self, workspace: Workspace, threshold: float | None = None) -> None:
        self._workspace = workspace
        self._policy = Policy(threshold, arming.interval_for(threshold)) if threshold else None
        self._followed: dict[Run, _Followed] = {}

    def look(self) -> Overview:
        found, problems = lookup.read_all(lookup.unfinished(self._workspace))
        tallies, unreadable = strikes.read_all(self._workspace)
        counts = {tally.subject.key: tally.strikes for tally in tallies}
        listeners = ports.listeners() if found else []
        self._followed = {run: self._followed.get(run) or _Followed(run) for run, _ in found}
        rows = [
            self._row(
                run, record, listeners, counts.get(strikes.StrikeSubject.of(record.spec).key, 0)
            )
            for run, record in found
            if record.result.ending in (None, "lost")
        ]
        following = watchers.find(self._workspace, [run for run, _ in found])
        died = {watcher.watches for watcher in following if not watcher.alive}
        rows = [_unwatched(row) if row.run in died and row.state in CALM else row for row in rows]
        rows = [*self._failed({row.run for row in rows}), *rows, *_of_workers(following)]
        rows.sort(key=lambda row: row.state in CALM)
        return Overview(rows, problems + unreadable, following)

    def _failed(self, shown: set[str]) -> Iterator[RunRow]:
        """Background runs that died, for as long as the queue has them."""
        items = open_items(self._workspace)[0] if unattended.ended(self._workspace) else []
        for item in items:
            if item.kind == "failure" and item.run not in shown:
                with suppress(stored.Unreadable):
                    result = Run(self._workspace, item.run).read().result
                    last = result.error_line or result.last_line or "".join(result.tail[-1:])
                    row = RunRow(item.run, result.name, result.command, "failed", item.summary)
                    yield row._replace(duration_s=result.duration_s, last_line=one_line(last))

    def _row(
        self, run: Run, record: Record, listeners: list[ports.ListeningSocket], failed: int
    ) -> RunRow:
        status_reader = self._followed[run].status_reader(record)
        standing, members = status_reader.look(self._policy), _members(run, record)
        now = time.time()
        progress, duration = standing.evidence.progress, record.elapsed(now)
        silence = max(now - progress.printed, 0) if progress.printed else duration
        said = filter(str.strip, reversed(excerpt.last_lines_of(run.log, _LAST_LINES)))
        return RunRow(
            run=run.id,
            name=record.spec.name,
            command=record.spec.command,
            state=standing.state,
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
            self._status_reader = StatusReader(RunSubject(self._run, record))
            self._armed_at = armed_at
        return self._status_reader

    def cpu_percent(self, members: list[Process]) -> float | None:
        now, used = time.monotonic(), sum(member.cpu_s for member in members)
        before, self._cpu = self._cpu, (now, used)
        if not (before and members) or now <= before[0]:
            return None
        # An orphan that ends takes its share of the sum with it.
        return round(100 * max(used - before[1], 0) / (now - before[0]), 1)


def _unwatched(row: RunRow) -> RunRow:
    return row._replace(state="unwatched", reason="its watcher has died, so no alert would come")


def _of_workers(following: list[Watcher]) -> Iterator[RunRow]:
    """Panes and processes, as their watchers last saw them."""
    for watcher in following:
        if watcher.of_worker and (wake := watcher.arm.last_wake):
            row = RunRow(watcher.id, None, [], wake["outcome"], wake["reason"], watcher.alive)
            row = row._replace(last_line=one_line(wake["progress"]["text"]))
            yield row if watcher.alive else _unwatched(row)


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
