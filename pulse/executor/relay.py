"""Carries output from the command to the log and to pulse's own reader.

Everything here that can block does so in a thread, never in the loop that keeps the deadlines.
Each output has a pump, which reads and logs, and a sink, which writes to our reader. They are
separate so that the log can be completed while a write to a stalled reader is still stuck.
"""

import threading
import time
from collections import deque
from collections.abc import Callable

from pulse.executor.log import Log
from pulse.platform import system
from pulse.platform.model import Source

_BACKLOG_BYTES = 1 << 20
#: Once a run is being ended, a reader that takes nothing for this long is given up on.
_PATIENCE_S = 0.25


class Sink:
    """One of pulse's own outputs. A slow reader holds the command back, as a pipe would."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.error: OSError | None = None
        self.abandoned = False
        self.blocking = False
        self._backlog: deque[bytes] = deque()
        self._bytes = 0
        self._limit: float = _BACKLOG_BYTES
        self._patience: float | None = None
        self._changed = threading.Condition()
        threading.Thread(target=self._write, daemon=True).start()

    @property
    def pending(self) -> bool:
        return bool(self._backlog) and not self.error

    def offer(self, chunk: bytes) -> None:
        with self._changed:
            while self._bytes >= self._limit and not (self.error or self.abandoned):
                self.blocking = True
                self.abandoned = not self._changed.wait(self._patience)
            if not (self.error or self.abandoned):
                self._backlog.append(chunk)
                self._bytes += len(chunk)
                self._changed.notify_all()

    def hurry(self) -> None:
        with self._changed:
            self._patience = _PATIENCE_S
            self._changed.notify_all()

    def take_the_rest(self) -> None:
        """The command has ended, so what is still to come is no more than its pipe held."""
        with self._changed:
            self._limit = float("inf")
            self._changed.notify_all()

    def wait(self, seconds: float | None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self.pending, seconds)

    def _write(self) -> None:
        while not self.error:
            with self._changed:
                self._changed.wait_for(lambda: self._backlog)
            try:
                system.write_patiently(self.fd, self._backlog[0])
            except OSError as error:
                self.error = error
            with self._changed:
                self._bytes -= len(self._backlog.popleft())
                self._changed.notify_all()


class Relay:
    def __init__(
        self, sources: list[Source], log: Log, clock: Callable[[], float], *, passthrough: bool
    ) -> None:
        self.sinks = {source.stream: Sink(source.stream) for source in sources if passthrough}
        self._sources, self.log, self._clock = sources, log, clock
        self._last_output = clock()
        self._longest_silence = 0.0
        self._ending = False
        #: Offered each chunk and its stream first. What it takes it must `carry` itself.
        self.divert: Callable[[int, bytes], bool] | None = None
        self._pumps = self._start(sources, self.sinks)

    @property
    def held_back(self) -> bool:
        """Whether the command's output is waiting for our own reader."""
        return any(sink.blocking for sink in self.sinks.values())

    @property
    def quiet(self) -> float:
        """Seconds since the last output. Waiting for our own reader is not silence."""
        return 0.0 if self.held_back else self._clock() - self._last_output

    @property
    def longest_silence(self) -> float:
        return max(self._longest_silence, self.quiet)

    def hurry(self) -> None:
        """The tree is being ended. Its last words must reach the log, whatever our reader does."""
        self._ending = True
        for sink in self.sinks.values():
            sink.hurry()

    def carry(self, stream: int, chunk: bytes) -> None:
        self.log.write(chunk, stream)
        if sink := self.sinks.get(stream):
            sink.offer(chunk)

    def finish(self, within: float) -> bool:
        """Read what the pipes still hold. False if the log's disk did not take it in time."""
        deadline = time.monotonic() + within
        for sink in self.sinks.values():
            sink.take_the_rest()
        for source in self._sources:
            source.finish()
        for pump in self._pumps:
            pump.join(max(deadline - time.monotonic(), 0))
        return not any(pump.is_alive() for pump in self._pumps)

    def delivered(self, within: float | None) -> bool:
        """Wait until our readers have taken everything, or gone."""
        return all(sink.wait(within) for sink in self.sinks.values())

    def resume_logging(self) -> list[threading.Thread]:
        """After `finish`: log what spared processes still write, so their pipes never break."""
        return self._start([source for source in self._sources if source.reopen()], {})

    def _start(self, sources: list[Source], sinks: dict[int, Sink]) -> list[threading.Thread]:
        pumps = [
            threading.Thread(target=self._pump, args=(each, sinks.get(each.stream)), daemon=True)
            for each in sources
        ]
        for pump in pumps:
            pump.start()
        return pumps

    def _pump(self, source: Source, sink: Sink | None) -> None:
        while chunk := source.read():
            self._longest_silence = max(self._longest_silence, self.quiet)
            self._last_output = self._clock()
            if (divert := self.divert) and divert(source.stream, chunk):
                continue
            self.log.write(chunk, source.stream)
            if sink is None:
                continue
            sink.offer(chunk)
            self._last_output = self._clock()
            sink.blocking = False
            if isinstance(sink.error, BrokenPipeError) and not self._ending:
                # `pulse run -- yes | head` must end as `yes | head` does.
                source.hang_up()
