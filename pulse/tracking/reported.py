"""Hears what a job reports on purpose: its progress files, and the lines of `--progress-match`."""

from typing import Any

from pulse.base import matching
from pulse.tracking import reports
from pulse.tracking.findings import Findings
from pulse.tracking.progress_history import ProgressHistory
from pulse.tracking.reading import NEWEST_REPORTS, News
from pulse.tracking.reports import ProgressReport, cut
from pulse_io.text import one_line


class Reported:
    def __init__(
        self, run_id: str, said: ProgressHistory, found: Findings, kept: dict[str, Any]
    ) -> None:
        self._run_id, self._said, self._found = run_id, said, found
        #: Who has written to a progress file: `job`, and `pytest` while its session lasts.
        self.speakers = set(kept.get("speakers", ()))
        #: The latest report, if it cannot be understood.
        self.garbled = str(kept.get("garbled", ""))
        #: The files that end in an error which was counted before its line was finished.
        self._counted = set(kept.get("counted", ()))

    def to_json(self) -> dict[str, Any]:
        return {
            "speakers": sorted(self.speakers),
            "garbled": self.garbled,
            "counted": sorted(self._counted),
        }

    def with_last_error(self, name: str, news: News, at: float) -> News:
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

    def hear_file(self, news: News, at: float, pattern: str | None = None) -> None:
        if news.whole and news.lines[:1] == ["{"]:  # One JSON object, laid out for people.
            news = news._replace(lines=["".join([*news.lines, news.unfinished])], unfinished="")
        for report in self._reports(news, at, pattern):
            if report.run not in (None, self._run_id):
                self._found.update(stranger=one_line(report.run or "", 80))
                continue
            self.speakers.add("pytest" if report.pytest else "job")
            if report.pytest == "ended":
                self.speakers.discard("pytest")
            self.garbled = one_line(report.text, 80) if report.kind == "ambiguous" else ""
            if report.retry_at or self._found.progress.stranger:
                retry_at = report.retry_at or self._found.progress.retry_at
                self._found.update(stranger="", retry_at=retry_at)
            self._hear(report, at)
            if report.error:
                self._hear(reports.failure(report.error), at)

    def hear_data(self, at: float) -> None:
        """A progress file that holds no reports has grown."""
        self.speakers.add("job")
        self.garbled = ""
        self._found.advance(self._found.progress.text, at)

    def hear_matching(self, news: News, at: float, pattern: str) -> None:
        for report in self._reports(news, at, pattern):
            self._hear(report, at)

    def _reports(self, news: News, at: float, pattern: str | None) -> list[ProgressReport]:
        def choose(lines: list[str]) -> list[str]:
            chosen = self._found.sample(news, lines, NEWEST_REPORTS)
            self._found.share = chosen[0].share if chosen else 1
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
            self._found.update(unknown="--progress-match is too slow on some lines; simplify it")
            return []

    def _hear(self, report: ProgressReport, at: float) -> None:
        if self._said.hear(report):
            self._found.advance(report.text, at, report.retry_at)
            if report.kind == "count":
                self._found.count(report.seq, report.total)
