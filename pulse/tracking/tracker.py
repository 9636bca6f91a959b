"""Follows the files in which a run shows its progress, from one look to the next."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pulse.base import matching, units
from pulse.base.workspace import shown
from pulse.runs.records import Record, Run
from pulse.runs.spec import Spec
from pulse.tracking import reports
from pulse.tracking.model import Progress
from pulse.tracking.progress_history import ProgressHistory
from pulse.tracking.reading import Cursor, News, read_new, sample
from pulse.tracking.reports import ProgressReport
from pulse_io.text import one_line

_LONGEST_LINE, _LONGEST_JSON = 600, 1 << 14
#: Some file systems keep times in steps this large.
_SKEW_S = 2.0


class Tracker:
    """It writes nothing. `to_json` gives what a later tracker needs to go on from here."""

    def __init__(
        self, run: Run, spec: Spec, started: float, stored: dict[str, Any] | None = None
    ) -> None:
        stored = stored or {}
        self._run, self._spec, self._started = run, spec, started
        self._pattern = spec.progress_match
        self._tally = ProgressHistory(stored.get("tally"))
        self._cursors = {
            name: Cursor(*map(int, cursor)) for name, cursor in stored.get("cursors", {}).items()
        }
        #: Who has written to a progress file: `job`, and `pytest` while its session lasts.
        self._speakers = set(stored.get("speakers", ()))
        #: No file that changes from now on can truly be older than this.
        self._heard_until = float(stored.get("heard_until", started))
        self._garbled = str(stored.get("garbled", ""))
        #: The files that end in an error which was counted before its line was finished.
        self._counted = set(stored.get("counted", ()))
        self._counting_since = float(stored.get("counting_since", started))
        self._progress = Progress(**stored.get("progress", {"moved": started}))
        self._progress = self._progress._replace(moved=float(self._progress.moved))
        #: How many times it has been seen to advance.
        self.advances = 0

    def to_json(self) -> dict[str, Any]:
        return {
            "tally": self._tally.to_json(),
            "cursors": {name: list(cursor) for name, cursor in self._cursors.items()},
            "speakers": sorted(self._speakers),
            "heard_until": self._heard_until,
            "garbled": self._garbled,
            "counted": sorted(self._counted),
            "counting_since": self._counting_since,
            "progress": self._progress._asdict(),
        }

    def look(self, now: float) -> Progress:
        self._update(unknown="", doubts=(), moved=min(self._progress.moved, now))
        self._follow("progress", self._run.file("progress"), now, self._hear_file)
        if self._spec.progress_file:
            path = os.path.join(self._spec.cwd, self._spec.progress_file)
            self._follow("named", path, now, self._hear_named_file)
        self._follow("log", self._run.log, now, self._hear_output)
        self._heard_until = min(max(self._heard_until, self._progress.moved), now)
        if self._garbled and not self._progress.unknown:
            self._update(unknown=f"the latest report cannot be understood: {self._garbled}")
        signal = "progress file" if self._speakers else "output"
        self._update(
            signal="matching output" if self._matches_output else signal,
            strikes=self._tally.strikes,
            struck_out=self._tally.struck_out,
        )
        return self._progress

    def excuse(self, seconds: float) -> None:
        """Leave out time in which the job could not have run, as when the machine slept."""
        self._update(moved=self._progress.moved + seconds)

    @property
    def _matches_output(self) -> bool:
        return bool(self._pattern and not self._spec.progress_file)

    def _follow(
        self, name: str, path: str, now: float, hear: Callable[[News, float], None]
    ) -> None:
        try:
            news = read_new(path, self._cursors.get(name, Cursor()))
        except OSError as error:
            problem = f"{shown(path)}: {error.strerror}"
            not_yet = name == "named" and name not in self._cursors
            dispensable = name == "log" and self._speakers and not self._matches_output
            if dispensable or (not_yet and isinstance(error, FileNotFoundError)):
                self._doubt(problem)
            else:
                self._update(unknown=problem)
            return
        # The file's time is the closest to when it was said, however long ago the last look was.
        at = min(news.modified, now)
        if self._cursors.get(name, news.cursor) != news.cursor and at < self._heard_until - _SKEW_S:
            at = now  # The file changed, so its time is wrong: `rsync -t`, or a server's clock.
        hear(news if name == "log" else self._with_last_error(name, news, at), at)
        self._cursors[name] = news.cursor

    def _with_last_error(self, name: str, news: News, at: float) -> News:
        """A job's last word counts without its newline too, and not again when that comes."""
        if not (news.lines or news.unfinished):
            return news
        lines, unfinished = list(news.lines), news.unfinished
        counted_before = name in self._counted and not (news.whole or news.skipped)
        self._counted.discard(name)
        if reports.parse(_cut(unfinished), at).kind == "error":
            lines, unfinished = [*lines, unfinished], ""
            self._counted.add(name)
        return news._replace(lines=lines[counted_before:], unfinished=unfinished)

    def _hear_file(self, news: News, at: float, pattern: str | None = None) -> None:
        if news.whole and news.lines[:1] == ["{"]:  # One JSON object, laid out for people.
            news = news._replace(lines=["".join([*news.lines, news.unfinished])], unfinished="")
        for report in self._reports(news, at, pattern, reports.parse):
            if report.run not in (None, self._run.id):
                self._update(stranger=one_line(report.run or "", 80))
                continue
            self._speakers.add("pytest" if report.pytest else "job")
            if report.pytest == "ended":
                self._speakers.discard("pytest")
            self._garbled = one_line(report.text, 80) if report.kind == "ambiguous" else ""
            self._update(stranger="", retry_at=report.retry_at or self._progress.retry_at)
            self._hear(report, at)
            if report.error:
                self._hear(reports.failure(report.error), at)

    def _hear_named_file(self, news: News, at: float) -> None:
        # Unlike the run's own file, this one may hold what an earlier run wrote.
        if at >= self._started:
            self._hear_file(news, at, self._pattern)
            if "named" not in self._cursors:
                self._tally.forget_bests()

    def _hear_output(self, news: News, at: float) -> None:
        if news.cursor.size:
            self._update(printed=at)
        if self._matches_output or not self._speakers:
            pattern = self._pattern if self._matches_output else None
            for report in self._reports(news, at, pattern, reports.milestone):
                self._hear(report, at)

    def _reports(
        self,
        news: News,
        at: float,
        pattern: str | None,
        parse: Callable[[str, float], ProgressReport],
    ) -> list[ProgressReport]:
        def read(lines: list[str]) -> list[ProgressReport]:
            wanted = [_cut(line) for line in lines if line.strip()] if pattern else lines
            found = {each.line: each for each in self._search(pattern, wanted)} if pattern else {}
            wanted = list(filter(found.get if pattern else str.strip, wanted))
            chosen = sample(wanted)
            if news.skipped or len(chosen) < len(wanted):
                self._doubt("more was written than one look reads, so some lines went unseen")
            if pattern:
                return [reports.matched(found[line], at) for line in chosen]
            return [parse(_cut(line), at) for line in chosen]

        # Half a line may be news, but must never count against the job: "4" may become "42".
        unfinished = read([news.unfinished]) if news.unfinished else []
        return read(news.lines) + list(filter(self._tally.is_news, unfinished))

    def _search(self, pattern: str, lines: list[str]) -> list[matching.Match]:
        try:
            return list(matching.matches(pattern, lines))
        except (matching.TooSlow, OSError):
            self._update(unknown="--progress-match is too slow on some lines; simplify it")
            return []

    def _hear(self, report: ProgressReport, at: float) -> None:
        if not self._tally.hear(report):
            return
        self.advances += 1
        moved = max(at, self._progress.moved)
        self._update(moved=moved, text=report.text[:200], stranger="", retry_at=report.retry_at)
        if report.kind == "count":
            self._update(seq=report.seq, total=report.total, left_s=self._left(report, at))

    def _left(self, report: ProgressReport, at: float) -> float | None:
        before = self._progress
        if before.seq is not None and (report.seq < before.seq or report.total != before.total):
            self._counting_since = at
        if not report.total or not 0 < report.seq <= report.total or at <= self._counting_since:
            return None
        return round((report.total / report.seq - 1) * (at - self._counting_since), 1)

    def _doubt(self, words: str) -> None:
        if words not in self._progress.doubts:
            self._update(doubts=(*self._progress.doubts, words))

    def _update(self, **changes: Any) -> None:
        self._progress = self._progress._replace(**changes)


def _cut(line: str) -> str:
    if len(line) <= (_LONGEST_JSON if line.startswith("{") else _LONGEST_LINE):
        return line
    return f"{line[: _LONGEST_LINE // 2]} {line[-_LONGEST_LINE // 2 :]}"


def start_time(run: Run, record: Record) -> float:
    """The record has whole seconds only. A file that is as it was made has the fraction."""
    recorded = units.epoch(record.result.started_at or units.utc())
    times = [recorded + 1]
    for name in ("progress", "pause"):
        with suppress(OSError):
            times.append(os.path.getmtime(run.file(name)))
    return max(min(times), recorded)
