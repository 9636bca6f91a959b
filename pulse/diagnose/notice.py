"""Decide when to say, once, that a run looks dead. Nothing is ended on this evidence."""

from collections.abc import Callable

from pulse.diagnose.context import RunContext
from pulse.diagnose.stuck import StuckDetector

DEAD_FOR_S = 10.0
_RAREST_LOOK_S = 5.0


class DeadNotice:
    def __init__(self, members: Callable[[], list[int]], context: Callable[[], RunContext]) -> None:
        self._members, self._context = members, context
        self._detector = StuckDetector()
        self._next_look = 0.0

    def due(self, now: float, quiet: float) -> str | None:
        """The reason to give, if it is time to speak."""
        if now < self._next_look:
            return None
        still = self._detector.look(self._members, self._context(), now)
        # A job that is silent and well should not pay for a look every second.
        self._next_look = now + min(quiet / 2, _RAREST_LOOK_S)
        if not still.dead_s or still.serving_s:  # To sit idle is a server's job.
            return None
        if still.dead_s < DEAD_FOR_S:
            self._next_look = min(self._next_look, now + DEAD_FOR_S - still.dead_s)
            return None
        self._next_look = float("inf")
        return still.summary
