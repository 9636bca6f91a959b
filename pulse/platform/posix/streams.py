"""Pipes: the command's outputs, and pulse's own. `pulse-shell` loads this for every command."""

import errno
import os
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_USUAL_PIPE_BYTES = 1 << 16
_PIPE_BYTES = 1 << 20
_READ_BYTES = 1 << 18


class PipeSource:
    """A `Source` that reads a pipe or a terminal's master side."""

    def __init__(self, fd: int, stream: int) -> None:
        self.stream = stream
        self.inode = os.fstat(fd).st_ino
        self._fd = fd
        self._open, self._enlarged = True, False
        self._allowance: int | None = None
        self._woken, self._wake = os.pipe()
        os.set_blocking(fd, False)

    def read(self) -> bytes:
        while self._open:
            # Read before the attempt: finding nothing proves nothing about a later `finish`.
            allowance = self._allowance
            if allowance is not None and allowance <= 0:
                break
            chunk = self._attempt()
            if chunk is not None:
                self._open = bool(chunk)
                if len(chunk) > _USUAL_PIPE_BYTES // 2 and not self._enlarged:
                    self._enlarge()
                if allowance is not None:
                    self._allowance = allowance - len(chunk)
                return chunk
            if allowance is not None:
                break
            wait_for(readable=[self._fd, self._woken])
        return b""

    def finish(self) -> None:
        # The pipe holds no more than this, so anything beyond was written after the end.
        self._allowance = _PIPE_BYTES
        os.write(self._wake, b"!")

    def reopen(self) -> bool:
        os.read(self._woken, 1)
        self._allowance = None
        return self._open

    def hang_up(self) -> None:
        # Closing a terminal would send HUP, which is more than a closed pipe means.
        if self._open and not os.isatty(self._fd):
            self._open = False
            os.close(self._fd)

    def _enlarge(self) -> None:
        """A roomy pipe lets the command run on while we write, and makes our reads few and large.

        Only a flood gets one: past a user's quota of pipe memory, all their new pipes are tiny.
        """
        self._enlarged = True
        if sys.platform == "linux":
            import fcntl
            from contextlib import suppress

            with suppress(OSError):
                fcntl.fcntl(self._fd, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def _attempt(self) -> bytes | None:
        try:
            return os.read(self._fd, _READ_BYTES)
        except BlockingIOError:
            return None
        except OSError as error:
            if error.errno == errno.EIO:  # How a terminal says that its last user has left.
                return b""
            raise


def write_patiently(fd: int, data: bytes) -> None:
    """Write all of it, also to a descriptor that its owner has made non-blocking."""
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(fd, view) :]
        except BlockingIOError:
            wait_for(writable=[fd])


def same_destination(first: int, second: int) -> bool:
    return os.path.samestat(os.fstat(first), os.fstat(second))


def readable(fd: int, deadline: float) -> bool:
    """Wait for data in a pipe, or for its end. False if the monotonic `deadline` comes first."""
    while not wait_for([fd], within=min(max(deadline - time.monotonic(), 0), 3600)):
        if time.monotonic() >= deadline:
            return False
    return True


def wait_for(
    readable: "Sequence[int]" = (), writable: "Sequence[int]" = (), within: float | None = None
) -> bool:
    # macOS cannot poll a terminal, and select fails past descriptor 1023.
    if sys.platform == "darwin" and any(map(os.isatty, (*readable, *writable))):
        return any(select.select(readable, writable, [], within))
    poller = select.poll()
    for fds, event in ((readable, select.POLLIN), (writable, select.POLLOUT)):
        for fd in fds:
            poller.register(fd, event)
    return bool(poller.poll(within and within * 1000))
