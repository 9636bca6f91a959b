"""Which of the meters that a job draws tells how far the whole job is.

Mostly that is the one drawn last. But of meters that move by turns, as epochs and batches do, it is
the outer one: the oldest that has neither finished nor started over.
"""

from typing import Any, NamedTuple

from pulse.tracking.meters import Meter
from pulse.tracking.progress_history import checksum, remember

_MOST_METERS, _MOST_TOTALS = 256, 32
#: The lines for which an outer meter is at least waited for.
_PATIENCE = 20


class Count(NamedTuple):
    meter: Meter
    #: What it rose from, if that was too soon to be taken for a count.
    earlier: float | None = None
    #: Other meters are drawn inside this one.
    outer: bool = False


class _Course(NamedTuple):
    value: float
    #: The lines at which it last started and last moved.
    began: int
    moved: int


class Overall:
    def __init__(self, stored: dict[str, Any]) -> None:
        self._courses = {int(key): _Course(*rest) for key, *rest in stored.get("courses", ())}
        #: The last value that was drawn towards each total, the latest last.
        self._totals: dict[float, float] = dict(stored.get("totals", ()))
        #: The number of this line, and of the last whose meter did not follow on from the others.
        self._line, self._jumped = map(int, stored.get("lines", (0, 0)))
        #: The outer meter, and the line until which it is waited for.
        self._outer, self._until = map(int, stored.get("outer", (0, 0)))

    def to_json(self) -> dict[str, Any]:
        return {
            "courses": [[key, *course] for key, course in self._courses.items()],
            "totals": list(self._totals.items()),
            "lines": [self._line, self._jumped],
            "outer": [self._outer, self._until],
        }

    def hear(self, meters: tuple[Meter, ...], unread: int) -> Count | None:
        """Take in one line's meters, after `unread` lines that were left out."""
        self._line += unread + 1
        counts = []
        for meter in meters:
            if not meter.total:
                continue
            before = self._totals.get(meter.total, meter.value)
            if meter.value < before or meter.total != next(reversed(self._totals), None):
                self._jumped = self._line
            remember(self._totals, meter.total, meter.value, _MOST_TOTALS)
            self._follow(meter, meter.total)
            # A lone `3/4` may be anything. One that rises is the job's progress.
            if meter.value > before or (meter.certain and len(meters) == 1):
                counts.append(Count(meter, None if meter.certain else before))
        if self._line < self._until:
            counts = [Count(m, outer=True) for m in meters if checksum(m.name) == self._outer]
        return counts[0] if counts else None

    def _follow(self, meter: Meter, total: float) -> None:
        key, line = checksum(meter.name), self._line
        was = course = self._courses.get(key, _Course(meter.value, line, line))
        if meter.value != was.value:
            course = _Course(meter.value, was.began if meter.value > was.value else line, line)
        remember(self._courses, key, course, _MOST_METERS)
        outer = self._courses.get(self._outer) if line < self._until else None
        by_turns = was.value < meter.value < total and self._jumped > was.moved
        if by_turns and (not outer or course.began <= outer.began):
            self._outer, self._until = key, line + 3 * (line - was.moved) + _PATIENCE
        elif outer is course:
            goes_on = was.value <= meter.value < total
            self._until = max(self._until, line + _PATIENCE) if goes_on else 0
