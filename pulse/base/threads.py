"""Put a deadline on a call that has none."""

import threading
from collections.abc import Callable

from pulse_io.hints import Generic, TypeVar

T = TypeVar("T")


class BackgroundCall(Generic[T]):
    """A call made in a thread that nobody has to wait for."""

    def __init__(self, call: Callable[[], T]) -> None:
        self.error: Exception | None = None
        self._value: T | None = None
        self._thread = threading.Thread(target=self._run, args=(call,), daemon=True)
        try:
            self._thread.start()
        except RuntimeError as error:  # The job may have used up every process id.
            self.error = error

    @property
    def done(self) -> bool:
        return not self._thread.is_alive()

    def value(self, within: float) -> T | None:
        """None if the call failed, or has not returned in time."""
        if not self.done:
            self._thread.join(max(within, 0))
        return self._value

    def _run(self, call: Callable[[], T]) -> None:
        try:
            self._value = call()
        except Exception as error:
            self.error = error
