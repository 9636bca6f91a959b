"""Pipes: the command's outputs, and pulse's own standard streams."""

import _winapi
import io
import msvcrt
import os
import stat
import sys
import time
from contextlib import suppress

from pulse.platform.windows import api, console

assert sys.platform == "win32"

_PIPE_BYTES = 1 << 20
_READ_BYTES = 1 << 16
_REFUSE_REMOTE_CLIENTS = 0x8
_CANCELLED = 995


class PipeSource:
    """A `Source` that reads a pipe from `output_pipe`."""

    inode = 0

    def __init__(self, handle: int, stream: int) -> None:
        self.stream = stream
        #: None once no writer is left.
        self.handle: int | None = handle
        self._allowance: int | None = None
        self._finished = api.checked(api.CreateEvent(None, True, False, None))

    def read(self) -> bytes:
        while self.handle is not None:
            # Read before the attempt: finding nothing proves nothing about a later `finish`.
            allowance = self._allowance
            try:
                if allowance is None:
                    chunk = self._next(self.handle, _READ_BYTES, self._finished)
                elif allowance > 0 and (held := _winapi.PeekNamedPipe(self.handle)[-2]):
                    chunk = self._next(self.handle, min(int(held), _READ_BYTES))
                    self._allowance = allowance - len(chunk)
                else:
                    break
            except BrokenPipeError:
                self.hang_up()
                break
            if chunk:  # An empty write wakes us too, and is not the end.
                return chunk
        return b""

    def finish(self) -> None:
        # The pipe holds no more than this, so anything beyond was written after the end.
        self._allowance = _PIPE_BYTES
        api.SetEvent(self._finished)

    def reopen(self) -> bool:
        """This process cannot stay behind. The pipe goes to a keeper instead."""
        return False

    def hang_up(self) -> None:
        handle, self.handle = self.handle, None
        if handle is not None:
            api.CloseHandle(handle)

    @staticmethod
    def _next(handle: int, size: int, *alarms: int) -> bytes:
        reading, _ = _winapi.ReadFile(handle, size, overlapped=True)
        _winapi.WaitForMultipleObjects([reading.event, *alarms], False, _winapi.INFINITE)
        # Too late if the read is done, and then its bytes are still ours.
        reading.cancel()
        _, problem = reading.GetOverlappedResult(True)
        return b"" if problem == _CANCELLED else reading.getbuffer() or b""


def output_pipe() -> tuple[int, int]:
    """Handles, as (ours, theirs). It has a name because only then can a read be called off."""
    name = f"\\\\.\\pipe\\pulse-{os.urandom(16).hex()}"
    access = _winapi.PIPE_ACCESS_INBOUND | _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE
    ours = _winapi.CreateNamedPipe(
        name, access | _winapi.FILE_FLAG_OVERLAPPED, _REFUSE_REMOTE_CLIENTS, 1, 0, _PIPE_BYTES, 0, 0
    )
    # Node and Cygwin ask a pipe for its attributes before they write to it.
    writing = _winapi.GENERIC_WRITE | 0x80
    return ours, _winapi.CreateFile(name, writing, 0, 0, _winapi.OPEN_EXISTING, 0, 0)


def prepare_streams() -> None:
    """Make Python's own stdout and stderr carry what they would on any other system."""
    for fd, stream in ((1, sys.stdout), (2, sys.stderr)):
        console.allow_escape_sequences(fd)
        if isinstance(stream, io.TextIOWrapper) and not console.is_console(fd):
            encoding = stream.encoding if "PYTHONIOENCODING" in os.environ else "utf-8"
            stream.reconfigure(encoding=encoding, errors=stream.errors, newline="\n")


def write_patiently(fd: int, data: bytes) -> None:
    """Write all of it. This goes round the C runtime, which may translate line endings."""
    if console.is_console(fd):
        console.write(fd, data)
        return
    handle = msvcrt.get_osfhandle(fd)
    while data:
        written, _ = _winapi.WriteFile(handle, data)
        data = data[written:]
        if not written:  # A full pipe that its owner has made non-blocking.
            time.sleep(0.01)


def readable(fd: int, deadline: float) -> bool:
    """Wait for data in a pipe, or for its end. Unlike a read, this lets Ctrl+C break in."""
    with suppress(OSError):
        while not _bytes_waiting(fd):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.02)
    return True


def same_destination(first: int, second: int) -> bool:
    if console.is_console(first) and console.is_console(second):
        return True
    if api.CompareObjectHandles(*map(msvcrt.get_osfhandle, (first, second))):
        return True
    # All pipes have the same `stat`, so it speaks only for files.
    one, other = os.fstat(first), os.fstat(second)
    return stat.S_ISREG(one.st_mode) and bool(one.st_ino) and os.path.samestat(one, other)


def has_unread_input() -> bool:
    """Whether our stdin is a pipe or file with data waiting in it. Nothing is consumed."""
    with suppress(OSError):
        info = os.fstat(0)
        if stat.S_ISREG(info.st_mode):
            return info.st_size > os.lseek(0, 0, os.SEEK_CUR)
        if stat.S_ISFIFO(info.st_mode):
            from pulse.base.threads import BackgroundCall

            # A peek queues behind any read that another holder of the pipe has under way.
            return bool(BackgroundCall(_bytes_waiting).value(0.2))
    return False


def _bytes_waiting(fd: int = 0) -> int:
    return int(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(fd))[-2])
