"""What a job has said so far, in bounded memory: enough to tell whether a report is news."""

import zlib
from typing import Any, NamedTuple, TypeVar

from pulse.tracking.reports import ProgressReport
from pulse_io.text import one_line

K = TypeVar("K")
T = TypeVar("T")

STRIKES = 3
#: Of each kind, the least recently heard is forgotten first.
_MOST_MILESTONES, _MOST_SERIES, _MOST_ERRORS = 4096, 1024, 64


class _Series(NamedTuple):
    best: float
    last: float
    falling: int = 0


class ProgressHistory:
    def __init__(self, stored: dict[str, Any] | None = None) -> None:
        stored = stored or {}
        self._seen = dict.fromkeys(map(int, stored.get("seen", ())))
        self._series = {
            int(key): _Series(best + 0, last + 0, int(falling))
            for key, best, last, falling in stored.get("series", ())
        }
        #: Since the last advance: how often each error came, and each count started over.
        self._setbacks = {int(key): int(times) for key, times in stored.get("setbacks", ())}
        #: What has happened three times since the last advance, in words.
        self.struck_out = str(stored.get("struck_out", ""))

    def to_json(self) -> dict[str, Any]:
        return {
            "seen": list(self._seen),
            "series": [[key, *series] for key, series in self._series.items()],
            "setbacks": list(self._setbacks.items()),
            "struck_out": self.struck_out,
        }

    @property
    def strikes(self) -> int:
        return max(self._setbacks.values(), default=0)

    @property
    def falls(self) -> int:
        """How many times in a row the latest count has fallen."""
        return next(reversed(self._series.values())).falling if self._series else 0

    def is_news(self, report: ProgressReport) -> bool:
        key = _hash(report)
        if report.kind == "count":
            return key not in self._series or report.seq > self._series[key].best
        return report.kind == "milestone" and key not in self._seen

    def hear(self, report: ProgressReport) -> bool:
        """Take in one report. True if the job has advanced."""
        key, news = _hash(report), self.is_news(report)
        if report.kind == "count":
            self._count(key, report)
        elif report.kind == "milestone":
            remember(self._seen, key, None, _MOST_MILESTONES)
        elif report.kind == "error":
            self._setback(key, f"the same error came {STRIKES} times: {one_line(report.text)}")
        if news:
            self._setbacks, self.struck_out = {}, ""
        return news

    def forget_bests(self) -> None:
        """Count on from the latest values: the higher ones may have been an earlier run's."""
        self._series = {key: _Series(each.last, each.last) for key, each in self._series.items()}

    def _count(self, key: int, report: ProgressReport) -> None:
        count = report.seq
        before = self._series.get(key, _Series(count, count))
        # A countdown falls at every step, and has started over only once.
        if count < before.last and not before.falling:
            name = f"the count of {one_line(report.text, 80)!r}" if report.text else "the count"
            self._setback(key, f"{name} started over {STRIKES} times without passing {before.best}")
        falling = (before.falling + (count < before.last)) * (count <= before.last)
        remember(self._series, key, _Series(max(before.best, count), count, falling), _MOST_SERIES)

    def _setback(self, key: int, words: str) -> None:
        remember(self._setbacks, key, self._setbacks.get(key, 0) + 1, _MOST_ERRORS)
        if self._setbacks[key] >= STRIKES:
            self.struck_out = self.struck_out or words


def _hash(report: ProgressReport) -> int:
    return checksum(f"{report.kind} {report.key}")


def checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def remember(memory: dict[K, T], key: K, value: T, most: int) -> None:
    memory.pop(key, None)
    memory[key] = value
    if len(memory) > most:
        del memory[next(iter(memory))]
