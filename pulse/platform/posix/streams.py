"""Pipes: the command's outputs, and pulse's own standard streams."""

import errno
import fcntl
import os
import select
import stat
import sys
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pulse.platform import processes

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


def has_unread_input() -> bool:
    """Whether our stdin has data waiting, or a command that may yet send some. None is read."""
    try:
        info = os.fstat(0)
        if stat.S_ISREG(info.st_mode):
            return info.st_size > os.lseek(0, 0, os.SEEK_CUR)
        if stat.S_ISFIFO(info.st_mode) or stat.S_ISSOCK(info.st_mode):
            # In this order, since a writer may send its data and leave between the two looks.
            return _is_fed_by_a_command(info) or any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    except OSError:
        pass
    return False


def _is_fed_by_a_command(stdin: os.stat_result) -> bool:
    """A pipeline's writer has the far end as its stdout. An agent only keeps that end open."""
    if not os.path.isdir("/proc/self/fd"):
        return any(_started_just_before())
    far_ends = {os.readlink("/proc/self/fd/0")}
    if stat.S_ISSOCK(stdin.st_mode):  # The two ends of a pair are numbered one after the other.
        ours = {os.fstat(fd).st_ino for fd in (1, 2)}
        far_ends = {f"socket:[{end}]" for end in {stdin.st_ino - 1, stdin.st_ino + 1} - ours}
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if os.readlink(f"/proc/{entry}/fd/1") in far_ends:
                return True
    # The descriptors of `sudo cat FILE |` are closed to us.
    return any(not os.access(f"/proc/{pid}/fd", os.R_OK) for pid in _started_just_before())


def _started_just_before() -> Iterator[int]:
    """What our parent started in our process group just before us, as it does in a pipeline."""
    for pid in range(max(os.getpid() - 8, 2), os.getpid()):
        with suppress(OSError):
            found = os.getpgid(pid) == os.getpgrp() and processes.inspect(pid)
            if found and found.parent == os.getppid() and not found.zombie:
                yield pid


def readable(fd: int, deadline: float) -> bool:
    """Wait for data in a pipe, or for its end. False if the monotonic `deadline` comes first."""
    while not wait_for([fd], within=min(max(deadline - time.monotonic(), 0), 3600)):
        if time.monotonic() >= deadline:
            return False
    return True


def wait_for(
    readable: Sequence[int] = (), writable: Sequence[int] = (), within: float | None = None
) -> bool:
    # macOS cannot poll a terminal, and select fails past descriptor 1023.
    if sys.platform == "darwin" and any(map(os.isatty, (*readable, *writable))):
        return any(select.select(readable, writable, [], within))
    poller = select.poll()
    for fds, event in ((readable, select.POLLIN), (writable, select.POLLOUT)):
        for fd in fds:
            poller.register(fd, event)
    return bool(poller.poll(within and within * 1000))
