"""Gets a diagnosis ready just before a limit is due, so that the limit itself is not late."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from pulse.base.threads import BackgroundCall
from pulse.runs.spec import Spec

if TYPE_CHECKING:
    from pulse.diagnose import Diagnosis, RunContext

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
        self._call: BackgroundCall[Diagnosis] | None = None
        self._fresh_until = float("-inf")

    def anticipate(self, now: float, time_left: float) -> float:
        """Begin if a limit is near. Returns how long the supervisor may now sleep."""
        if time_left > self._lead:
            return time_left - self._lead
        if now + time_left > self._fresh_until:
            self._begin(now)
        return time_left

    def finding(self, now: float) -> Diagnosis | None:
        if now > self._fresh_until + _LEAD_S or not self._call:
            self._call = self._begin(now)
        return self._call.value(_LONGEST_DELAY_S)

    def missing(self) -> Diagnosis:
        """What to say when there was no finding."""
        from pulse.diagnose.context import unknown

        error = self._call and self._call.error
        return unknown(f"reading it failed: {error!r}" if error else "the evidence took too long")

    def _begin(self, now: float) -> BackgroundCall[Diagnosis]:
        def gather() -> Diagnosis:
            from pulse.diagnose.collect import diagnose

            return diagnose(self._pids, self._context(), _GATHERING_S)

        self._call, self._fresh_until = BackgroundCall(gather), now + self._lead + 0.05
        return self._call
