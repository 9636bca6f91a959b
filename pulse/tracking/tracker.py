"""Follows the files in which a run shows its progress, from one look to the next."""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from pulse.base import matching, stored, units
from pulse.base.workspace import shown
from pulse.runs.records import Record, Run
from pulse.runs.spec import Spec
from pulse.tracking import pace, reports
from pulse.tracking.model import Progress
from pulse.tracking.output import OutputHistory, is_ticking
from pulse.tracking.overall import Count
from pulse.tracking.pace import Pace
from pulse.tracking.progress_history import ProgressHistory, remember
from pulse.tracking.reading import (
    NEWEST_OUTPUT,
    NEWEST_REPORTS,
    News,
    ReadPosition,
    measure_folder,
    read_new,
    sample,
)
from pulse.tracking.reports import ProgressReport, cut
from pulse_io.text import one_line

_MOST_CURSORS = 20
#: Some file systems keep times in steps this large.
_SKEW_S = 2.0


class _Line(NamedTuple):
    text: str
    #: How many lines just before it were left out.
    unread: int = 0
    #: The share of the news that it and all after it make up. A few lines all have 1.
    share: float = 1.0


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
        #: Who has written to a progress file: `job`, and `pytest` while its session lasts.
        self._speakers = set(kept.get("speakers", ()))
        #: No file that changes from now on can truly be older than this.
        self._heard_until = float(kept.get("heard_until", started))
        self._garbled = str(kept.get("garbled", ""))
        #: The files that end in an error which was counted before its line was finished.
        self._counted = set(kept.get("counted", ()))
        self._output = OutputHistory(self._said, kept.get("output"))
        self._writes: dict[str, Any] = dict(kept.get("writes", {}))
        self._pace = Pace(*kept["pace"]) if kept.get("pace") else None
        #: The counts of this look, with their totals, and the job's own estimate beside the last.
        self._counts: list[tuple[float, float | None]] = []
        self._estimate: float | None = None
        #: How much of what was new in a file came after this look's first count.
        self._share = 1.0
        self._progress = Progress(**kept.get("progress", {"moved": started}))
        self._progress = self._progress._replace(moved=float(self._progress.moved))
        #: How many times it has been seen to advance.
        self.advances = 0

    def to_json(self) -> dict[str, Any]:
        return {
            "tally": self._said.to_json(),
            "cursors": {name: list(cursor) for name, cursor in self._cursors.items()},
            "speakers": sorted(self._speakers),
            "heard_until": self._heard_until,
            "garbled": self._garbled,
            "counted": sorted(self._counted),
            "output": self._output.to_json(),
            "writes": self._writes,
            "pace": self._pace and list(self._pace),
            "progress": self._progress._asdict(),
        }

    def look(self, now: float, patience: float = float("inf")) -> Progress:
        """With half of its `patience` gone, it also looks at the files that the job writes."""
        self._update(unknown="", doubts=(), moved=min(self._progress.moved, now))
        self._follow("progress", self._run.file("progress"), now, self._hear_file)
        if self._spec.progress_file:
            path = os.path.join(self._spec.cwd, self._spec.progress_file)
            if os.path.isdir(path):
                self._follow_folder(path, now)
            else:
                self._follow("named", path, now, self._hear_named_file)
        self._follow("log", self._run.log, now, self._hear_output)
        # A download that keeps starting over keeps writing too.
        speaks = self._speakers or self._pattern or self._output.retrying
        if now - self._progress.moved > patience / 2 and not speaks:
            with suppress(OSError, stored.Unreadable):
                self._follow_writes(now)
        self._heard_until = min(max(self._heard_until, self._progress.moved), now)
        if self._garbled and not self._progress.unknown:
            self._update(unknown=f"the latest report cannot be understood: {self._garbled}")
        signal = "progress file" if self._speakers else "output"
        self._update(
            signal="matching output" if self._matches_output else signal,
            strikes=self._said.strikes,
            struck_out=self._said.struck_out,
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
            news = read_new(path, self._cursors.get(name, ReadPosition()))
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
        remember(self._cursors, name, news.cursor, _MOST_CURSORS)
        if self._counts:
            # The newest tenth of the lines took about a tenth of the time.
            began = at - (at - self._heard_until) * self._share
            self._pace = pace.follow(self._pace, self._counts, began, at)
            self._update(left_s=self._estimate or self._pace.left_s(at))
            self._counts = []

    def _follow_folder(self, path: str, now: float) -> None:
        seen = measure_folder(path)
        before = self._cursors.get("named", seen)
        if seen.size > before.size or seen.modified_ns > before.modified_ns:
            self._advance(f"{shown(path)} grew", now)
        self._cursors["named"] = seen

    def _follow_writes(self, now: float) -> None:
        from pulse.tracking.writes import Writes

        writes = Writes(self._run, self._spec, self._writes)
        grown, logs = writes.look(self._progress.moved, now)
        self._writes = writes.to_json()
        if grown:
            self._advance(grown[1], min(grown[0], now))
        for path in logs:
            news = read_new(path, self._cursors.get(path, ReadPosition()))
            remember(self._cursors, path, news.cursor, _MOST_CURSORS)
            self._hear_lines(news, min(news.modified, now))
        self._counts = []

    def _with_last_error(self, name: str, news: News, at: float) -> News:
        """A job's last word counts without its newline too, and not again when that comes."""
        if not (news.lines or news.unfinished):
            return news
        lines, unfinished = list(news.lines), news.unfinished
        counted_before = name in self._counted and not (news.whole or news.skipped)
        self._counted.discard(name)
        if reports.parse(cut(unfinished), at).kind == "error":
            lines, unfinished = [*lines, unfinished], ""
            self._counted.add(name)
        return news._replace(lines=lines[counted_before:], unfinished=unfinished)

    def _hear_file(self, news: News, at: float, pattern: str | None = None) -> None:
        if news.whole and news.lines[:1] == ["{"]:  # One JSON object, laid out for people.
            news = news._replace(lines=["".join([*news.lines, news.unfinished])], unfinished="")
        for report in self._reports(news, at, pattern):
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
        if at < self._started:
            return
        falls = self._said.falls
        if not news.binary:
            self._hear_file(news, at, self._pattern)
        if "named" not in self._cursors:
            self._said.forget_bests()
        grew = news.cursor.size > self._cursors.get("named", ReadPosition()).size
        if not grew or self._pattern:
            return
        fell = self._said.falls > max(falls, 1)  # Twice in a row, as no restart does.
        if news.binary or news.skipped or fell or reports.are_data(news.lines, at):
            self._speakers.add("job")
            self._garbled = ""
            self._advance(self._progress.text, at)

    def _hear_output(self, news: News, at: float) -> None:
        if news.cursor.size:
            self._update(printed=at)
        if self._matches_output:
            for report in self._reports(news, at, self._pattern):
                self._hear(report, at)
        elif not self._speakers:
            before = self._cursors.get("log", ReadPosition())
            lengthened = news.cursor.size > before.size and news.cursor.offset == before.offset
            lengthened = lengthened and (before.size > before.offset or news.whole)
            last = news.unfinished or "".join(news.lines)
            self._hear_lines(news, at)
            ticks = lengthened and len(news.lines) <= news.whole and is_ticking(last)
            if ticks and not self._output.retrying:
                self._advance(last.strip(), at)

    def _hear_lines(self, news: News, at: float) -> None:
        for line in self._sample(news, [*news.lines, news.unfinished], NEWEST_OUTPUT):
            # Each look cuts a line short in another place, which makes it seem new.
            if line.text is news.unfinished and self._output.retrying:
                continue
            if not (advance := self._output.hear(cut(line.text), at, unread=line.unread)):
                continue
            self._advance(advance.text, at)
            if advance.how_far:
                self._count_drawn(advance.how_far, line.share)
            elif self._progress.fraction == 1:  # That bar is done, and the job is not.
                self._update(seq=None, total=None, left_s=None)
                self._counts = []

    def _count_drawn(self, count: Count, share: float) -> None:
        meter = count.meter
        if count.outer and meter.total != self._progress.total:
            self._counts = []
        if not self._counts:
            self._share = share
            if count.earlier is not None and share == 1:
                self._count(count.earlier, meter.total)
        self._count(meter.value, meter.total, meter.left_s)

    def _sample(self, news: News, lines: list[str], newest: int) -> list[_Line]:
        chosen = sample(lines := list(filter(str.strip, lines)), newest)
        if news.skipped or len(chosen) < len(lines):
            self._doubt("more was written than one look reads, so some lines went unseen")
        elif len(lines) <= newest:
            return list(map(_Line, lines))
        return [
            _Line(lines[index], index - before - 1, news.share * (1 - index / len(lines)))
            for before, index in pairwise([-1, *chosen])
        ]

    def _reports(self, news: News, at: float, pattern: str | None) -> list[ProgressReport]:
        def choose(lines: list[str]) -> list[str]:
            chosen = self._sample(news, lines, NEWEST_REPORTS)
            self._share = chosen[0].share if chosen else 1
            return [line.text for line in chosen]

        def read(lines: list[str]) -> list[ProgressReport]:
            if not pattern:
                return [reports.parse(cut(line), at) for line in choose(lines)]
            found = self._search(pattern, [cut(line) for line in lines if line])
            by_line = {each.line: each for each in found}
            return [reports.matched(by_line[line], at) for line in choose([e.line for e in found])]

        # Half a line may be news, but must never count against the job: "4" may become "42".
        unfinished = read([news.unfinished]) if news.unfinished else []
        return read(news.lines) + list(filter(self._said.is_news, unfinished))

    def _search(self, pattern: str, lines: list[str]) -> list[matching.Match]:
        try:
            return list(matching.matches(pattern, lines))
        except (matching.TooSlow, OSError):
            self._update(unknown="--progress-match is too slow on some lines; simplify it")
            return []

    def _hear(self, report: ProgressReport, at: float) -> None:
        if self._said.hear(report):
            self._advance(report.text, at, report.retry_at)
            if report.kind == "count":
                self._count(report.seq, report.total)

    def _advance(self, text: str, at: float, retry_at: float | None = None) -> None:
        self.advances += 1
        moved = max(at, self._progress.moved)
        self._update(moved=moved, text=text[:200], stranger="", retry_at=retry_at)

    def _count(self, count: float, total: float | None, estimate: float | None = None) -> None:
        self._update(seq=count, total=total)
        self._counts.append((count, total))
        self._estimate = estimate

    def _doubt(self, words: str) -> None:
        if words not in self._progress.doubts:
            self._update(doubts=(*self._progress.doubts, words))

    def _update(self, **changes: Any) -> None:
        self._progress = self._progress._replace(**changes)


def start_time(run: Run, record: Record) -> float:
    """The record has whole seconds only. A file that is as it was made has the fraction."""
    recorded = units.epoch(record.result.started_at or units.utc())
    times = [recorded + 1]
    for name in ("progress", "pause"):
        with suppress(OSError):
            times.append(os.path.getmtime(run.file(name)))
    return max(min(times), recorded)
