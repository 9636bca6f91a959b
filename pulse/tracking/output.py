"""Whether ordinary output shows a job getting somewhere.

A line is news if, apart from noise, it has not been seen. So is a meter that fills again, as a bar
does for each epoch, and so are the old steps that follow a new line such as `Epoch 2`. Where output
could mean either, the job gets the benefit.
"""

import re
import zlib
from typing import Any, NamedTuple

from pulse.base import sameness
from pulse.tracking import meters, reports
from pulse.tracking.meters import Meter, OutputLine
from pulse.tracking.progress_history import ProgressHistory, remember

_MOST_METERS, _MOST_TOTALS, _MOST_STEPS = 256, 32, 2048
#: A look can easily miss a bar's last drawings.
_FULL = 0.75
#: The lines for which an outer meter is at least waited for.
_PATIENCE = 20
_TICKS = re.compile(r"\.$|[.#*=+FEsx\u2588]{4}$")
_ROW_OF_DOTS = re.compile(r"\s*\.[.FEsx*]{19,}\s*")


class _MeterValue(NamedTuple):
    value: float
    #: The value before that.
    earlier: float
    #: It fell back after the same old failure, so up to `best` it only does the same again.
    retrying: bool = False
    best: float = 0
    #: When it last started and last moved, as numbers of lines.
    began: int = 0
    moved: int = 0


class Advance(NamedTuple):
    text: str
    #: If it tells how far the job is.
    meter: Meter | None = None
    #: What it rose from, if that was too soon to be taken for a count.
    earlier: float | None = None
    #: Other meters are drawn inside this one.
    outer: bool = False


class OutputHistory:
    def __init__(self, said: ProgressHistory, stored: dict[str, Any] | None = None) -> None:
        stored, self._said = stored or {}, said
        self._meters = {int(key): _MeterValue(*rest) for key, *rest in stored.get("meters", ())}
        #: The last value that was counted towards each total.
        self._totals: dict[float, float] = dict(stored.get("totals", ()))
        #: An old failure has come again since the last advance.
        self._failed = bool(stored.get("failed"))
        #: A line has been new since a meter last moved.
        self._fresh = bool(stored.get("fresh"))
        self._took_s = float(stored.get("took_s", 0))
        #: The lines since the last one that was never seen before.
        self._since_new = set(map(int, stored.get("since_new", ())))
        #: The meter of the whole job, if others are drawn beside it, and until when it is believed.
        self._outer, self._outer_until, self._lines = map(int, stored.get("outer", (0, 0, 0)))

    def to_json(self) -> dict[str, Any]:
        return {
            "meters": [[key, *seen] for key, seen in self._meters.items()],
            "totals": list(self._totals.items()),
            "failed": self._failed,
            "fresh": self._fresh,
            "took_s": self._took_s,
            "since_new": list(self._since_new),
            "outer": [self._outer, self._outer_until, self._lines],
        }

    @property
    def retrying(self) -> bool:
        """Whether the meter that was drawn last is only doing the same again."""
        return bool(self._meters) and next(reversed(self._meters.values())).retrying

    def hear(
        self, text: str, at: float, *, in_order: bool = True, unread: int = 0
    ) -> Advance | None:
        """A screen that is read whole, again and again, does not give its lines `in_order`."""
        self._lines += unread + 1
        line = meters.read(text, at)
        report = reports.keyed_milestone(text, line.key)
        news = self._said.hear(report)
        if in_order:
            news = self._moves_on(line, news) or bool(_ROW_OF_DOTS.fullmatch(text))
            self._failed = not news and (self._failed or line.failure)
            news = (self._is_next_step(line, news) and report.kind == "milestone") or news
        if not news:
            return None
        totals = dict(self._totals)
        meter = self._how_far(line.meters)
        earlier = totals.get(meter.total or 0) if meter and not meter.certain else None
        return Advance(text.strip(), meter, earlier, self._lines < self._outer_until)

    def _moves_on(self, line: OutputLine, unseen: bool) -> bool:
        if sum(map(self._rises, line.meters)):
            return True
        if line.meters and not line.failure:
            return unseen and not self.retrying
        self._fresh = self._fresh or unseen
        if line.took_s is None:
            return unseen
        # A time that keeps growing is a stopwatch, and the line tells of nothing more being done.
        before, self._took_s = self._took_s, line.took_s
        return unseen or (line.took_s <= before and not self._failed)

    def _is_next_step(self, line: OutputLine, news: bool) -> bool:
        if news:
            self._since_new.clear()
        known = len(self._since_new)
        if known < _MOST_STEPS:
            self._since_new.add(_hash(line.key))
        drawn = any(meter.value >= 0 for meter in line.meters)  # `took 3s` is no countdown.
        idle = drawn or line.failure or sameness.is_waiting(line.key)
        return len(self._since_new) > known and not idle

    def _rises(self, meter: Meter) -> bool:
        key, value, now = _hash(meter.name), meter.value, self._lines
        seen = self._meters.get(key) or _MeterValue(value, value, False, value, now, now)
        # Two bars that look alike and stand still are drawn by turns.
        rose = seen.value < value != seen.earlier
        if value < 0 and not meter.certain:  # A delay may fall by chance, but not evenly.
            rose = rose and value - seen.value == seen.value - seen.earlier
        if value < seen.value:
            was_full = meter.total and seen.value >= _FULL * meter.total
            retrying = self._failed and not (self._fresh or was_full)
            best = max(seen.value, seen.best * retrying)
            seen = seen._replace(retrying=retrying, best=best, began=now)
        if key == self._outer and now < self._outer_until:
            self._outer_until = max(self._outer_until, now + _PATIENCE)
        if value != seen.value:
            self._follow_outer(key, meter, seen)
            retrying, best = seen.retrying and value <= seen.best, max(seen.best, value)
            seen = _MeterValue(value, seen.value, retrying, best, seen.began, now)
            self._fresh = False
        remember(self._meters, key, seen, _MOST_METERS)
        return rose and not seen.retrying

    def _follow_outer(self, key: int, meter: Meter, seen: _MeterValue) -> None:
        """Of meters that move by turns, as epochs and batches do, the oldest is the job's."""
        outer = self._meters.get(self._outer) if self._lines < self._outer_until else None
        by_turns = any(other.moved > seen.moved for other in self._meters.values())
        if not seen.value < meter.value < (meter.total or 0):
            self._outer_until *= key != self._outer
        elif by_turns and (not outer or seen.began <= outer.began):
            waited = self._lines - seen.moved
            self._outer, self._outer_until = key, self._lines + 3 * waited + _PATIENCE

    def _how_far(self, drawn: tuple[Meter, ...]) -> Meter | None:
        """A lone `3/4` may be anything. One that rises is the job's progress."""
        chosen = None
        for meter in reversed(drawn):
            if meter.total:
                rose = meter.value > self._totals.get(meter.total, meter.value)
                remember(self._totals, meter.total, meter.value, _MOST_TOTALS)
                chosen = meter if rose or (meter.certain and len(drawn) == 1) else chosen
        if self._lines < self._outer_until:
            return next((meter for meter in drawn if _hash(meter.name) == self._outer), None)
        return chosen


def is_ticking(line: str) -> bool:
    """Whether a line that has grown counts in dots, as many test runners do."""
    return bool(_TICKS.search(line[-4:])) and not sameness.is_waiting(line[:200].lower())


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
