"""Follows the files in which a run shows its progress, from one look to the next."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pulse.base import stored, units
from pulse.base.workspace import shown
from pulse.runs.records import Record, Run
from pulse.runs.spec import Spec
from pulse.tracking import reports
from pulse.tracking.findings import Findings
from pulse.tracking.model import Progress
from pulse.tracking.output import OutputHistory, is_ticking
from pulse.tracking.progress_history import ProgressHistory, remember
from pulse.tracking.reading import (
    NEWEST_OUTPUT,
    News,
    ReadPosition,
    measure_folder,
    read_new,
)
from pulse.tracking.reported import Reported
from pulse.tracking.reports import cut

_MOST_CURSORS = 20
#: Some file systems keep times in steps this large.
_SKEW_S = 2.0


class Tracker:
    """It writes nothing. `to_json` gives what a later tracker needs to go on from here."""

    def __init__(
        self, run: Run, spec: Spec, started: float, kept: dict[str, Any] | None = None
    ) -> None:
        kept = kept or {}
        self._run, self._spec, self._started = run, spec, started
        self._pattern = spec.progress_match
        self._said = ProgressHistory(kept.get("tally"))
        self._cursors = {
            name: ReadPosition(*map(int, cursor))
            for name, cursor in kept.get("cursors", {}).items()
        }
        #: No file that changes from now on can truly be older than this.
        self._heard_until = float(kept.get("heard_until", started))
        self._found = Findings(started, kept)
        self._reported = Reported(run.id, self._said, self._found, kept)
        self._output = OutputHistory(self._said, kept.get("output"))
        self._writes: dict[str, Any] = dict(kept.get("writes", {}))

    def to_json(self) -> dict[str, Any]:
        return {
            "tally": self._said.to_json(),
            "cursors": {name: list(cursor) for name, cursor in self._cursors.items()},
            "heard_until": self._heard_until,
            "output": self._output.to_json(),
            "writes": self._writes,
            **self._reported.to_json(),
            **self._found.to_json(),
        }

    @property
    def advances(self) -> int:
        """How many times the job has been seen to advance."""
        return self._found.advances

    def look(self, now: float, patience: float = float("inf")) -> Progress:
        """With half of its `patience` gone, it also looks at the files that the job writes."""
        self._found.update(unknown="", doubts=(), moved=min(self._found.progress.moved, now))
        self._follow("progress", self._run.file("progress"), now, self._reported.hear_file)
        if self._spec.progress_file:
            path = os.path.join(self._spec.cwd, self._spec.progress_file)
            if os.path.isdir(path):
                self._follow_folder(path, now)
            else:
                self._follow("named", path, now, self._hear_named_file)
        self._follow("log", self._run.log, now, self._hear_output)
        # A download that keeps starting over keeps writing too.
        speaks = self._reported.speakers or self._pattern or self._output.retrying
        if now - self._found.progress.moved > patience / 2 and not speaks:
            with suppress(OSError, stored.Unreadable):
                self._follow_writes(now)
        self._heard_until = min(max(self._heard_until, self._found.progress.moved), now)
        if (garbled := self._reported.garbled) and not self._found.progress.unknown:
            self._found.update(unknown=f"the latest report cannot be understood: {garbled}")
        signal = "progress file" if self._reported.speakers else "output"
        self._found.update(
            signal="matching output" if self._matches_output else signal,
            strikes=self._said.strikes,
            struck_out=self._said.struck_out,
        )
        return self._found.progress

    def excuse(self, seconds: float) -> None:
        """Leave out time in which the job could not have run, as when the machine slept."""
        self._found.update(moved=self._found.progress.moved + seconds)

    @property
    def _matches_output(self) -> bool:
        return bool(self._pattern and not self._spec.progress_file)

    def _follow(
        self, name: str, path: str, now: float, hear: Callable[[News, float], None]
    ) -> None:
        try:
            news = read_new(path, self._cursors.get(name, ReadPosition()))
        except OSError as error:
            problem = f"{shown(path)}: {error.strerror}"
            not_yet = name == "named" and name not in self._cursors
            dispensable = name == "log" and self._reported.speakers and not self._matches_output
            if dispensable or (not_yet and isinstance(error, FileNotFoundError)):
                self._found.doubt(problem)
            else:
                self._found.update(unknown=problem)
            return
        # The file's time is the closest to when it was said, however long ago the last look was.
        at = min(news.modified, now)
        if self._cursors.get(name, news.cursor) != news.cursor and at < self._heard_until - _SKEW_S:
            at = now  # The file changed, so its time is wrong: `rsync -t`, or a server's clock.
        hear(news if name == "log" else self._reported.with_last_error(name, news, at), at)
        remember(self._cursors, name, news.cursor, _MOST_CURSORS)
        self._found.estimate(self._heard_until, at)

    def _follow_folder(self, path: str, now: float) -> None:
        seen = measure_folder(path)
        before = self._cursors.get("named", seen)
        if seen.size > before.size or seen.modified_ns > before.modified_ns:
            self._found.advance(f"{shown(path)} grew", now)
        self._cursors["named"] = seen

    def _follow_writes(self, now: float) -> None:
        from pulse.tracking.writes import Writes

        writes = Writes(self._run, self._spec, self._writes)
        grown, logs = writes.look(self._found.progress.moved, now)
        self._writes = writes.to_json()
        if grown:
            self._found.advance(grown[1], min(grown[0], now))
        for path in logs:
            news = read_new(path, self._cursors.get(path, ReadPosition()))
            remember(self._cursors, path, news.cursor, _MOST_CURSORS)
            self._hear_lines(news, min(news.modified, now))
        self._found.drop_counts()

    def _hear_named_file(self, news: News, at: float) -> None:
        # Unlike the run's own file, this one may hold what an earlier run wrote.
        if at < self._started:
            return
        falls = self._said.falls
        if not news.binary:
            self._reported.hear_file(news, at, self._pattern)
        if "named" not in self._cursors:
            self._said.forget_bests()
        grew = news.cursor.size > self._cursors.get("named", ReadPosition()).size
        if not grew or self._pattern:
            return
        fell = self._said.falls > max(falls, 1)  # Twice in a row, as no restart does.
        if news.binary or news.skipped or fell or reports.are_data(news.lines, at):
            self._reported.hear_data(at)

    def _hear_output(self, news: News, at: float) -> None:
        if news.cursor.size:
            self._found.update(printed=at)
        if self._pattern and self._matches_output:
            self._reported.hear_matching(news, at, self._pattern)
        elif not self._reported.speakers:
            before = self._cursors.get("log", ReadPosition())
            lengthened = news.cursor.size > before.size and news.cursor.offset == before.offset
            lengthened = lengthened and (before.size > before.offset or news.whole)
            last = news.unfinished or "".join(news.lines)
            self._hear_lines(news, at)
            ticks = lengthened and len(news.lines) <= news.whole and is_ticking(last)
            if ticks and not self._output.retrying:
                self._found.advance(last.strip(), at)

    def _hear_lines(self, news: News, at: float) -> None:
        for line in self._found.sample(news, [*news.lines, news.unfinished], NEWEST_OUTPUT):
            # Each look cuts a line short in another place, which makes it seem new.
            if line.text is news.unfinished and self._output.retrying:
                continue
            if not (advance := self._output.hear(cut(line.text), at, unread=line.unread)):
                continue
            self._found.advance(advance.text, at)
            if advance.how_far:
                self._found.count_drawn(advance.how_far, line.share)
            elif self._found.progress.fraction == 1:  # That bar is done, and the job is not.
                self._found.update(seq=None, total=None, left_s=None)
                self._found.drop_counts()


def start_time(run: Run, record: Record) -> float:
    """The record has whole seconds only. A file that is as it was made has the fraction."""
    recorded = units.epoch(record.result.started_at or units.utc())
    times = [recorded + 1]
    for name in ("progress", "pause"):
        with suppress(OSError):
            times.append(os.path.getmtime(run.file(name)))
    return max(min(times), recorded)
