"""Whether ordinary output shows a job getting somewhere.

A line is news if, apart from noise, it has not been seen; or if it is a meter that fills again,
as a bar does for each epoch. Where output could mean either, the job gets the benefit.
"""

import re
import zlib
from typing import Any, NamedTuple

from pulse.base import sameness
from pulse.tracking import meters, reports
from pulse.tracking.meters import Meter
from pulse.tracking.progress_history import ProgressHistory, remember

_MOST_METERS, _MOST_TOTALS = 256, 32
#: A look can easily miss a bar's last drawings.
_FULL = 0.9
_TICKS = re.compile(r"[.#*=+FEsx\u2588]{4}$")
_ROW_OF_DOTS = re.compile(r"\s*\.[.FEsx*]{19,}\s*")


class _Seen(NamedTuple):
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
        self._meters = {int(key): _Seen(*rest) for key, *rest in stored.get("meters", ())}
        #: The last value that was counted towards each total.
        self._totals: dict[float, float] = dict(stored.get("totals", ()))
        self._failed = bool(stored.get("failed"))

    def to_json(self) -> dict[str, Any]:
        return {
            "meters": [[key, *seen] for key, seen in self._meters.items()],
            "totals": list(self._totals.items()),
            "failed": self._failed,
        }

    def hear(self, text: str, at: float, *, in_order: bool = True) -> Advance | None:
        """A screen that is read whole, again and again, does not give its lines `in_order`."""
        key, meter, failure = meters.read(text, at)
        news = self._said.hear(reports.keyed_milestone(text, key))
        if in_order:
            refills = meter and self._refills(meter)
            self._failed = self._failed or (failure and not meter)
            news = bool(news or refills or _ROW_OF_DOTS.fullmatch(text))
        if not news:
            return None
        return Advance(text.strip(), meter if meter and self._counts(meter) else None)

    def _refills(self, meter: Meter) -> bool:
        key = zlib.crc32(meter.name.encode(errors="replace"))
        seen = self._meters.get(key, _Seen(meter.value, meter.value))
        # Two bars that look alike and stand still are drawn by turns.
        rose, retrying = seen.value < meter.value != seen.earlier, seen.retrying
        if meter.value < seen.value:
            retrying = self._failed and not (meter.total and seen.value >= _FULL * meter.total)
        if meter.value != seen.value:
            seen, self._failed = _Seen(meter.value, seen.value, retrying), False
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
    """Whether a line that has grown is counting in dots, as many test runners do."""
    return bool(_TICKS.search(line[-4:])) and not sameness.is_waiting(line[:200].lower())
