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

#: How long before a limit the code is loaded, which is slow on a busy machine; and the tree read.
_LOADING_LEAD_S, _LEAD_S = 2.5, 0.6
_SAMPLING_S = 0.4
#: A slow read may go this far into the grace period, rather than be cut off and begun again.
_OVERRUN_SHARE, _LONGEST_OVERRUN_S = 0.3, 0.9
_LONGEST_DELAY_S = 1.0


class EarlyDiagnosis:
    def __init__(
        self, spec: Spec, pids: Callable[[], list[int]], context: Callable[[], RunContext]
    ) -> None:
        self._pids, self._context = pids, context
        # Evidence from a command's first moments would only show it starting.
        half = min(limit / 2 or _LOADING_LEAD_S for limit in (spec.timeout, spec.idle))
        self._lead, self._loading_lead = min(_LEAD_S, half), min(_LOADING_LEAD_S, half)
        self._overrun = min(max(spec.grace * _OVERRUN_SHARE, _SAMPLING_S), _LONGEST_OVERRUN_S)
        #: How long the limit had to wait for the diagnosis.
        self.delay = 0.0
        self._loading: BackgroundCall[object] | None = None
        self._call: BackgroundCall[None] | None = None
        self._inquiry: Inquiry | None = None
        self._fresh_until = float("-inf")

    def anticipate(self, now: float, time_left: float) -> float:
        """Begin if a limit is near. Returns how long the supervisor may now sleep."""
        if time_left > self._loading_lead:
            return time_left - self._loading_lead
        self._loading = self._loading or BackgroundCall(
            lambda: __import__("pulse.diagnose.collect")
        )
        if time_left > self._lead:
            return time_left - self._lead
        if now + time_left > self._fresh_until:
            self._begin(now, time_left)
        return time_left

    def complete(self, now: float) -> None:
        began = time.monotonic()
        if now > self._fresh_until + _LEAD_S or not self._call:
            self._call = self._begin(now)
        self._call.value(_LONGEST_DELAY_S)
        self.delay = time.monotonic() - began

    @property
    def inquiry(self) -> Inquiry:
        """The latest. It is empty if there was no time, and raises if it cannot be loaded."""
        from pulse.diagnose.collect import Inquiry

        self._inquiry = self._inquiry or Inquiry(self._pids, self._context())
        return self._inquiry

    def afresh(self) -> Inquiry:
        self._inquiry = None
        return self.inquiry

    def _begin(self, now: float, time_left: float = 0) -> BackgroundCall[None]:
        self._inquiry = None
        deadline = time.monotonic() + time_left + self._overrun
        self._call = BackgroundCall(lambda: self._read(deadline))
        self._fresh_until = now + self._lead + 0.05
        return self._call

    def _read(self, deadline: float) -> None:
        inquiry = self.inquiry
        inquiry.sample(time.monotonic() + _SAMPLING_S)
        inquiry.read(deadline)
