"""When a schedule is due. Pure: times are seconds since the epoch, and the clock is passed in.

A schedule has one slot on each of its days. A time that the clocks skip comes as much later as
they jumped, and a time that they repeat counts the first time round.
"""

from datetime import datetime, time, timedelta, tzinfo
from typing import NamedTuple

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
#: Days to look either way: a week, and some for a day that a country skipped.
_REACH = 9


class Schedule(NamedTuple):
    #: Monday is 0.
    days: frozenset[int]
    at: time
    #: None for the machine's own.
    zone: tzinfo | None = None

    def due(self, since: float, now: float) -> float | None:
        """The latest slot after `since` that has come. However many were missed, that is one."""
        return max((slot for slot in self._around(now) if since < slot <= now), default=None)

    def next_after(self, now: float) -> float:
        return min(slot for slot in self._around(now) if slot > now)

    def eve(self, now: float) -> float:
        """The last second of yesterday."""
        today = datetime.fromtimestamp(now, self.zone).date()
        return datetime.combine(today, time(), self.zone).timestamp() - 1

    def show(self, slot: float) -> str:
        local = datetime.fromtimestamp(slot, self.zone)
        return f"{DAYS[local.weekday()].title()} {local:%Y-%m-%d %H:%M}"

    def _around(self, now: float) -> list[float]:
        today = datetime.fromtimestamp(now, self.zone).date()
        dates = (today + timedelta(days) for days in range(-_REACH, _REACH + 1))
        chosen = (date for date in dates if date.weekday() in self.days)
        return [datetime.combine(date, self.at, self.zone).timestamp() for date in chosen]
