"""A run's log: every byte as it arrives, up to a limit past which the head and tail are kept."""

import os
import threading
from collections import deque

from pulse.base import units
from pulse.runs.records import Run
from pulse_io.files import explain, open_regular, write_all

_REMEMBERED = 1 << 18
_LONGEST_TAIL = 4 << 20
_BLOCK = 1 << 20


class Log:
    """Written from several threads. It never raises: what went wrong is in `notes`."""

    def __init__(self, run: Run, limit: int, *, deferred: bool = False) -> None:
        """A `deferred` log is kept in a temporary file, until `restore` puts it in its place."""
        self.total = 0
        self._run, self._limit, self._deferred = run, limit, deferred
        self._guard = threading.Lock()
        self._recent: deque[bytes] = deque()
        self._recent_bytes = 0
        self._size = self._dropped = self._unsaved = 0
        self._notice = b""
        self._error: OSError | None = None
        self._fd: int | None = None
        try:
            self._fd = _temporary() if deferred else self._create()
        except OSError as error:
            self._error = error

    @property
    def path(self) -> str | None:
        return None if self._fd is None else self._run.log

    def write(self, chunk: bytes) -> None:
        with self._guard:
            self.total += len(chunk)
            self._recent.append(chunk)
            self._recent_bytes += len(chunk)
            while self._recent_bytes - len(self._recent[0]) >= _REMEMBERED:
                self._recent_bytes -= len(self._recent.popleft())
            if self._fd is None or self._error:
                self._unsaved += len(chunk)
                return
            try:
                self._append(self._fd, chunk)
            except OSError as error:
                # Later writes might succeed, but a log with a silent hole in it would mislead.
                self._error = error
                saved = os.fstat(self._fd).st_size - len(self._notice) + self._dropped
                self._unsaved = self.total - saved

    def recent(self) -> bytes:
        """The last output, from memory, so that it is there even if the disk is full."""
        # Without the lock, which a write to a hung disk may hold. Copying a deque is atomic.
        return b"".join(self._recent.copy())

    def restore(self) -> None:
        """Put the log back if the job deleted it, as `git clean -x` does."""
        with self._guard:
            if self._fd is None or (os.fstat(self._fd).st_nlink and not self._deferred):
                return
            try:
                fresh = self._create()
                os.lseek(self._fd, 0, os.SEEK_SET)
                while block := os.read(self._fd, _BLOCK):
                    write_all(fresh, block)
                self._fd = fresh
            except OSError as error:
                self._fd, self._error, self._unsaved = None, error, self.total

    def notes(self) -> list[str]:
        notes = []
        if self._dropped:
            notes.append(
                f"the log passed --max-log ({units.show_size(self._limit)}): it has the head and "
                f"the tail, and {self._dropped:,} bytes between them were dropped"
            )
        if self._error:
            lost = f"the last {self._unsaved:,} bytes of the log were"
            what = "the log was" if self._fd is None else lost
            notes.append(f"{what} not saved: {explain(self._error)}")
        return notes

    def _create(self) -> int:
        self._run.workspace.make("logs")
        return open_regular(self._run.log, os.O_RDWR | os.O_CREAT | os.O_EXCL)

    def _append(self, fd: int, chunk: bytes) -> None:
        while self._limit and self._size + len(chunk) > self._limit:
            room = self._limit - self._size
            write_all(fd, chunk[:room])
            chunk = chunk[room:]
            self._cut(fd)
        write_all(fd, chunk)
        self._size += len(chunk)

    def _cut(self, fd: int) -> None:
        """Drop the middle of a full log. Done on disk, so the newest output is always there."""
        head, kept = self._limit // 2, min(self._limit // 4, _LONGEST_TAIL)
        os.lseek(fd, self._limit - kept, os.SEEK_SET)
        tail = os.read(fd, kept)
        self._dropped += self._limit - head - len(self._notice) - len(tail)
        self._notice = f"\n[pulse: {self._dropped:,} bytes dropped here by --max-log]\n".encode()
        os.lseek(fd, head, os.SEEK_SET)
        write_all(fd, self._notice + tail)
        self._size = head + len(self._notice) + len(tail)
        os.ftruncate(fd, self._size)


def _temporary() -> int:
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
