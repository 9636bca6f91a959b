"""`--live-port` and `--live-url`: whether a run that once answered still does."""

import time
from collections.abc import Callable

from pulse.base.addresses import Address
from pulse.probes.checks import PortOpen
from pulse.probes.waiting import ReadyCheck, wait_for
from pulse.probes.web import UrlAnswers
from pulse.runs.spec import Spec

#: A probe may take as long as the time between probes, within these bounds.
_SHORTEST_S, _LONGEST_S = 1.0, 30.0


class Liveness:
    def __init__(self, spec: Spec, clock: Callable[[], float] = time.monotonic) -> None:
        self._checks: list[ReadyCheck] = []
        if spec.live_port:
            self._checks.append(PortOpen(Address("localhost", spec.live_port)))
        if spec.live_url:
            self._checks.append(UrlAnswers(spec.live_url))
        self._every, self._clock = spec.live_every, clock
        #: When a probe last counted. None until one has succeeded.
        self._counted_at: float | None = None
        self._failures = 0

    def failures_in_a_row(self) -> int:
        """Probe once more. A job that has never answered is still starting, and has none."""
        patience = min(max(self._every, _SHORTEST_S), _LONGEST_S)
        if wait_for(self._checks, patience, once=True).ready:
            self._failures, self._counted_at = 0, self._clock()
        # A young run is measured more often. That must not shorten the outage it may have.
        elif self._counted_at is not None and self._clock() - self._counted_at >= self._every * 0.9:
            self._failures, self._counted_at = self._failures + 1, self._clock()
        return self._failures
