"""What a tracker has made of all that it heard: when the job last moved, and how far it is."""

from itertools import pairwise
from typing import Any, NamedTuple

from pulse.tracking import pace
from pulse.tracking.model import Progress
from pulse.tracking.overall import Count
from pulse.tracking.pace import Pace
from pulse.tracking.reading import News, sample


class SampledLine(NamedTuple):
    text: str
    #: How many lines just before it were left out.
    unread: int = 0
    #: The share of the news that it and all after it make up. A few lines all have 1.
    share: float = 1.0


class Findings:
    def __init__(self, started: float, kept: dict[str, Any]) -> None:
        progress = Progress(**kept.get("progress", {"moved": started}))
        self.progress = progress._replace(moved=float(progress.moved))
        #: How many times it has been seen to advance.
        self.advances = 0
        #: How much of what was new in a file came after this look's first count.
        self.share = 1.0
        self._pace = Pace(*kept["pace"]) if kept.get("pace") else None
        #: The counts of this look, with their totals, and the job's own estimate beside the last.
        self._counts: list[tuple[float, float | None]] = []
        self._estimate: float | None = None

    def to_json(self) -> dict[str, Any]:
        return {"pace": self._pace and list(self._pace), "progress": self.progress._asdict()}

    def update(self, **changes: Any) -> None:
        self.progress = self.progress._replace(**changes)

    def advance(self, text: str, at: float, retry_at: float | None = None) -> None:
        self.advances += 1
        moved = max(at, self.progress.moved)
        self.update(moved=moved, text=text[:200], stranger="", retry_at=retry_at)

    def doubt(self, words: str) -> None:
        if words not in self.progress.doubts:
            self.update(doubts=(*self.progress.doubts, words))

    def sample(self, news: News, lines: list[str], newest: int) -> list[SampledLine]:
        """The lines that are worth judging. To leave any out is a doubt."""
        chosen = sample(lines := list(filter(str.strip, lines)), newest)
        if news.skipped or len(chosen) < len(lines):
            self.doubt("more was written than one look reads, so some lines went unseen")
        elif len(lines) <= newest:
            return list(map(SampledLine, lines))
        return [
            SampledLine(lines[index], index - before - 1, news.share * (1 - index / len(lines)))
            for before, index in pairwise([-1, *chosen])
        ]

    def count(self, count: float, total: float | None, estimate: float | None = None) -> None:
        self.update(seq=count, total=total)
        self._counts.append((count, total))
        self._estimate = estimate

    def count_drawn(self, count: Count, share: float) -> None:
        meter = count.meter
        if count.outer and meter.total != self.progress.total:
            self.drop_counts()
        if not self._counts:
            self.share = share
            if count.earlier is not None and share == 1:
                self.count(count.earlier, meter.total)
        self.count(meter.value, meter.total, meter.left_s)

    def drop_counts(self) -> None:
        self._counts = []

    def estimate(self, since: float, at: float) -> None:
        """Find the time left from the counts of one file, whose news came between these times."""
        if self._counts:
            # The newest tenth of the lines took about a tenth of the time.
            began = at - (at - since) * self.share
            self._pace = pace.follow(self._pace, self._counts, began, at)
            self.update(left_s=self._estimate or self._pace.left_s(at))
            self.drop_counts()
