"""How far a live run is, for whoever waits for it."""

import time
from contextlib import suppress

from pulse.base import stored
from pulse.runs.records import Run
from pulse.tracking.model import Progress
from pulse.tracking.tracker import Tracker, start_time

_EVERY_S = 1.0


class HowFar:
    """Ask as often as you like: it looks once a second, and its estimate gets better."""

    def __init__(self, run: Run) -> None:
        self._run, self._looked = run, float("-inf")
        self._tracker: Tracker | None = None
        self._progress = Progress(0.0)

    def now(self) -> Progress:
        """See its `fraction`, `left_s` and `describe`. What cannot be read is simply not known."""
        if time.monotonic() - self._looked >= _EVERY_S:
            self._looked = time.monotonic()
            with suppress(OSError, stored.Unreadable):
                if self._tracker is None:
                    record = self._run.read()
                    self._tracker = Tracker(self._run, record.spec, start_time(self._run, record))
                self._progress = self._tracker.look(time.time()).as_of(time.time())
        return self._progress
