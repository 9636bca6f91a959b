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
from pulse.tracking.meters import Meter
from pulse.tracking.progress_history import ProgressHistory, remember

_MOST_METERS, _MOST_TOTALS, _MOST_STEPS = 256, 32, 2048
#: A look can easily miss a bar's last drawings.
_FULL = 0.9
_TICKS = re.compile(r"[.#*=+FEsx\u2588]{4}$")
_ROW_OF_DOTS = re.compile(r"\s*\.[.FEsx*]{19,}\s*")


class _MeterValue(NamedTuple):
    value: float
    #: The value before that.
    earlier: float
    #: It fell back after a failure, so that filling again is only another try.
    retrying: bool = False


class Advance(NamedTuple):
    text: str
    #: If it tells how far the job is.
    meter: Meter | None = None


class OutputHistory:
    def __init__(self, said: ProgressHistory, stored: dict[str, Any] | None = None) -> None:
        stored, self._said = stored or {}, said
        self._meters = {int(key): _MeterValue(*rest) for key, *rest in stored.get("meters", ())}
        #: The last value that was counted towards each total.
        self._totals: dict[float, float] = dict(stored.get("totals", ()))
        self._failed = bool(stored.get("failed"))
        #: The lines since the last one that was never seen before.
        self._since_new = set(map(int, stored.get("since_new", ())))

    def to_json(self) -> dict[str, Any]:
        return {
            "meters": [[key, *seen] for key, seen in self._meters.items()],
            "totals": list(self._totals.items()),
            "failed": self._failed,
            "since_new": list(self._since_new),
        }

    def hear(self, text: str, at: float, *, in_order: bool = True) -> Advance | None:
        """A screen that is read whole, again and again, does not give its lines `in_order`."""
        key, meter, failure = meters.read(text, at)
        news = self._said.hear(report := reports.keyed_milestone(text, key))
        if in_order:
            refills = meter and self._refills(meter)
            self._failed = self._failed or (failure and not (meter and meter.certain))
            step = self._is_next_step(key, news) and report.kind == "milestone"
            step = step and not (meter or failure or sameness.is_waiting(key))
            news = bool(news or refills or step or _ROW_OF_DOTS.fullmatch(text))
        if not news:
            return None
        return Advance(text.strip(), meter if meter and self._counts(meter) else None)

    def _is_next_step(self, key: str, news: bool) -> bool:
        if news:
            self._since_new.clear()
        known = len(self._since_new)
        if known < _MOST_STEPS:
            self._since_new.add(zlib.crc32(key.encode(errors="replace")))
        return len(self._since_new) > known

    def _refills(self, meter: Meter) -> bool:
        key = zlib.crc32(meter.name.encode(errors="replace"))
        seen = self._meters.get(key, _MeterValue(meter.value, meter.value))
        # Two bars that look alike and stand still are drawn by turns.
        rose, retrying = seen.value < meter.value != seen.earlier, seen.retrying
        if meter.value < seen.value:
            retrying = self._failed and not (meter.total and seen.value >= _FULL * meter.total)
        if meter.value != seen.value:
            seen, self._failed = _MeterValue(meter.value, seen.value, retrying), False
        remember(self._meters, key, seen, _MOST_METERS)
        return rose and not retrying

    def _counts(self, meter: Meter) -> bool:
        """A lone `3/4` may be anything. One that rises is the job's progress."""
        if not meter.total:
            return False
        rose = meter.value > self._totals.get(meter.total, meter.value)
        remember(self._totals, meter.total, meter.value, _MOST_TOTALS)
        return meter.certain or rose


def is_ticking(line: str) -> bool:
    """Whether a line that has grown counts in dots alone, as many test runners do."""
    alone = not (re.search(r"\d", line[-200:]) or sameness.is_waiting(line[:200].lower()))
    return alone and bool(_TICKS.search(line[-4:]))
