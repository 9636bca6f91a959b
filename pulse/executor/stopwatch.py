"""A run's own clock: monotonic, and stopped while the run is suspended."""

import time


class Stopwatch:
    def __init__(self) -> None:
        # One value, so that other threads never read half of a change.
        self._state: tuple[float, float | None] = (0.0, time.monotonic())

    def __call__(self) -> float:
        banked, running_since = self._state
        return banked if running_since is None else banked + time.monotonic() - running_since

    def stop(self) -> None:
        self._state = (self(), None)

    def resume(self) -> None:
        self._state = (self(), time.monotonic())
