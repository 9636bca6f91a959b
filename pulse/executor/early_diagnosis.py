"""A run's diagnosis: begun just before a limit is due, so that the limit itself is not late."""

from __future__ import annotations

import time
from collections.abc import Callable

from pulse.base.threads import BackgroundCall
from pulse.runs.spec import Spec
from pulse_io.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from pulse.diagnose import RunContext
    from pulse.diagnose.collect import Inquiry

_LEAD_S = 0.6
_GATHERING_S = 0.4
#: Loading the diagnosis code on a machine under load takes time too.
_LONGEST_DELAY_S = 1.0


class EarlyDiagnosis:
    def __init__(
        self, spec: Spec, pids: Callable[[], list[int]], context: Callable[[], RunContext]
    ) -> None:
        self._pids, self._context = pids, context
        # Evidence from a command's first moments would only show it starting.
        self._lead = min(_LEAD_S, *(limit / 2 or _LEAD_S for limit in (spec.timeout, spec.idle)))
        self._call: BackgroundCall[None] | None = None
        self._inquiry: Inquiry | None = None
        self._fresh_until = float("-inf")

    def anticipate(self, now: float, time_left: float) -> float:
        """Begin if a limit is near. Returns how long the supervisor may now sleep."""
        if time_left > self._lead:
            return time_left - self._lead
        if now + time_left > self._fresh_until:
            self._begin(now)
        return time_left

    def complete(self, now: float) -> None:
        if now > self._fresh_until + _LEAD_S or not self._call:
            self._call = self._begin(now)
        self._call.value(_LONGEST_DELAY_S)

    @property
    def inquiry(self) -> Inquiry:
        """The latest. It is empty if there was no time, and raises if it cannot be loaded."""
        from pulse.diagnose.collect import Inquiry

        self._inquiry = self._inquiry or Inquiry(self._pids, self._context())
        return self._inquiry

    def afresh(self) -> Inquiry:
        self._inquiry = None
        return self.inquiry

    def _begin(self, now: float) -> BackgroundCall[None]:
        self._inquiry = None
        self._call = BackgroundCall(lambda: self.inquiry.read(time.monotonic() + _GATHERING_S))
        self._fresh_until = now + self._lead + 0.05
        return self._call
