"""`--fail-on`: search all of a run's output as it passes, without ever holding it up."""

import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from pulse.base import matching
from pulse_io.lines import Lines

_AT_ONCE, _MOST_BYTES = 1 << 19, 64 << 20


class FailOn:
    def __init__(self, pattern: str) -> None:
        #: The first line that matched.
        self.line: str | None = None
        #: Whether some output went unsearched.
        self.missed = False
        self._pattern, self._lines = pattern, Lines()
        self._waiting: deque[bytes] = deque()
        self._fed = self._taken = 0
        self._searching = threading.Lock()

    def feed(self, chunk: bytes) -> None:
        if self._fed - self._taken > _MOST_BYTES:
            self.missed = True
        elif self.line is None:
            self._fed += len(chunk)
            self._waiting.append(chunk)

    def search_buffers(self, buffers: Iterable[bytes]) -> None:
        """What a program has printed and still holds could take hours to reach us."""
        lines = [line for held in buffers for line in Lines().feed(held)]
        with self._searching, suppress(matching.TooSlow, OSError):
            self.line = self.line or matching.first_match(self._pattern, lines)

    def search(self) -> bool:
        """Search what has been fed. True once a line has matched."""
        with self._searching:
            while self._waiting and self.line is None:
                block = bytearray()
                while self._waiting and len(block) < _AT_ONCE:
                    block += self._waiting.popleft()
                self._taken += len(block)
                try:
                    self.line = matching.first_match(self._pattern, self._lines.feed(bytes(block)))
                except (matching.TooSlow, OSError):
                    self.missed = True
        return self.line is not None
