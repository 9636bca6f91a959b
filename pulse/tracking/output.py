"""Whether ordinary output shows a job getting somewhere.

A line is news if, apart from noise, it has not been seen. So is a meter that fills again, as a bar
does for each epoch, and so are the old steps that follow a new line such as `Epoch 2`. Where output
could mean either, the job gets the benefit.
"""

import re
from typing import Any, NamedTuple

from pulse.base import sameness
from pulse.tracking import meters, reports
from pulse.tracking.meters import Meter, OutputLine
from pulse.tracking.overall import Count, Overall
from pulse.tracking.progress_history import ProgressHistory, checksum, remember

_MOST_METERS, _MOST_STEPS = 256, 2048
#: A look can easily miss a bar's last drawings.
_FULL = 0.75
_TICKS = re.compile(r"\.$|[.#*=+FEsx\u2588]{4}$")
_ROW_OF_DOTS = re.compile(r"\s*\.[.FEsx*]{19,}\s*")


class _MeterValue(NamedTuple):
    value: float
    #: The value before that.
    earlier: float
    #: It fell back after the same old failure, so up to `best` it only does the same again.
    retrying: bool = False
    best: float = 0


class Advance(NamedTuple):
    text: str
    #: If it tells how far the job is.
    how_far: Count | None = None


class OutputHistory:
    def __init__(self, said: ProgressHistory, stored: dict[str, Any] | None = None) -> None:
        stored, self._said = stored or {}, said
        self._meters = {int(key): _MeterValue(*rest) for key, *rest in stored.get("meters", ())}
        self._overall = Overall(stored)
        #: An old failure has come again since the last advance.
        self._failed = bool(stored.get("failed"))
        #: The last bar before it was far from full, and has started over as no outer bar does.
        self._unfinished = bool(stored.get("unfinished"))
        #: A line has been new since a meter last moved.
        self._fresh = bool(stored.get("fresh"))
        #: Since the last advance, a meter has been doing the same again.
        self.retrying = bool(stored.get("retrying"))
        self._took_s = float(stored.get("took_s", 0))
        #: The lines since the last one that was never seen before.
        self._since_new = set(map(int, stored.get("since_new", ())))

    def to_json(self) -> dict[str, Any]:
        return self._overall.to_json() | {
            "meters": [[key, *seen] for key, seen in self._meters.items()],
            "failed": self._failed,
            "unfinished": self._unfinished,
            "fresh": self._fresh,
            "retrying": self.retrying,
            "took_s": self._took_s,
            "since_new": list(self._since_new),
        }

    def hear(
        self, text: str, at: float, *, in_order: bool = True, unread: int = 0
    ) -> Advance | None:
        """A screen that is read whole, again and again, does not give its lines `in_order`."""
        line = meters.read(text, at)
        report = reports.keyed_milestone(text, line.key)
        news, count = self._said.hear(report), self._overall.hear(line.meters, unread)
        if in_order:
            if news := self._moves_on(line, news) or bool(_ROW_OF_DOTS.fullmatch(text)):
                self._failed = self.retrying = False
                self._since_new.clear()
            else:
                self._failed = self._failed or line.failure
            news = (self._is_next_step(line) and report.kind == "milestone") or news
        return Advance(text.strip(), count) if news else None

    def _moves_on(self, line: OutputLine, unseen: bool) -> bool:
        if sum(map(self._rises, line.meters)):
            return True
        if line.is_drawing and not line.failure:
            self.retrying = self._meters[checksum(line.meters[-1].name)].retrying
            return unseen and not self.retrying
        self._fresh = self._fresh or unseen
        if line.took_s is None:
            return unseen
        # A time that keeps growing is a stopwatch, and the line tells of nothing more being done.
        before, self._took_s = self._took_s, line.took_s
        return unseen or (line.took_s <= before and not self._failed)

    def _is_next_step(self, line: OutputLine) -> bool:
        known = len(self._since_new)
        if known < _MOST_STEPS:
            self._since_new.add(checksum(line.key))
        idle = line.is_drawing or line.failure or sameness.is_waiting(line.key)
        return len(self._since_new) > known and not idle

    def _rises(self, meter: Meter) -> bool:
        key, value = checksum(meter.name), meter.value
        last, earlier, retrying, best = self._meters.get(key, _MeterValue(value, value))
        # Two bars that look alike and stand still are drawn by turns.
        rose = last < value and (value != earlier or value == meter.total)
        if value < 0 and not meter.certain:  # A delay may fall by chance, but not evenly.
            rose = rose and value - last == last - earlier
        if value < last:
            # A round that failed in its last bar fills the earlier ones again too.
            was_done = meter.total and last >= _FULL * meter.total and not self._unfinished
            best = max(last, best) if retrying else last
            retrying = self._failed and not (self._fresh or was_done)
        if value != last:
            earlier, retrying, self._fresh = last, retrying and value <= best, False
        if meter.total and not self._failed:
            self._unfinished = best > 0 and value < _FULL * meter.total
        remember(self._meters, key, _MeterValue(value, earlier, retrying, best), _MOST_METERS)
        return rose and not retrying


def is_ticking(line: str) -> bool:
    """Whether a line that has grown counts in dots, as many test runners do."""
    return bool(_TICKS.search(line[-4:])) and not sameness.is_waiting(line[:200].lower())
