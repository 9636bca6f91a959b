"""`--stall`: the watcher's idea of progress, on the executor's clock."""

import time

from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse.tracking import writes  # noqa: F401  # The job may delete pulse before it is needed.
from pulse.tracking.tracker import Tracker, start_time


class StallMeter:
    def __init__(self, run: Run, spec: Spec) -> None:
        self._tracker = Tracker(run, spec, start_time(run, run.read()))
        self._moved, self._patience = 0.0, spec.stall

    def stalled_for(self, now: float) -> float:
        """Seconds since the job last advanced, on the clock that gave `now`. 0 if unknown."""
        before = self._tracker.advances
        progress = self._tracker.look(time.time(), self._patience)
        # Time that could not be observed is not held against the job afterwards either.
        if progress.unknown or self._tracker.advances > before:
            self._moved = now
        return now - self._moved
