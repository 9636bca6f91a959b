"""A run's log: every byte as it arrives, up to a limit past which the head and tail are kept."""

import os
import re
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from pulse.base import units
from pulse.runs import outside
from pulse.runs.records import MASKS, NO_LOG_LIMIT, Run
from pulse_io.files import append_line, explain, free_space, open_regular, write_all
from pulse_io.text import ADD_MASK, hide_from_now_on

#: The output kept in memory. Without a log, this is all that can explain a failure.
_REMEMBERED, _REMEMBERED_WITHOUT_LOG = 1 << 18, 16 << 20
_LONGEST_TAIL = 4 << 20
#: A disk that others fill does not take this much from a log that has it already.
_SPARED = 1 << 20
_SMALLEST = 1 << 13
_MOST_MASKS, _LONGEST_MASK = 1000, 1 << 14
_MOST_SPANS = 100_000


class Log:
    """Written from several threads. It never raises: what went wrong is in `notes`."""

    def __init__(self, run: Run, limit: int, folder: str | None, *, apart: bool = False) -> None:
        """Until `restore` it is in the `folder` outside. With none, if `apart`, it has no name."""
        self.total = 0
        #: Also given every chunk. It must not block.
        self.tap: Callable[[bytes], None] | None = None
        self._run, self._folder = run, folder
        self._limit = self._asked = limit or NO_LOG_LIMIT
        self._disks = [*filter(None, (folder, run.workspace.root))]
        self._next_look = 0
        #: The start and end of each stretch that came from stderr. None once there are too many.
        self.stderr_spans: list[list[int]] | None = []
        self._guard = threading.Lock()
        self._recent: deque[bytes] = deque()
        self._recent_bytes = 0
        self._size = self._dropped = self._unsaved = 0
        self._notice = self._unfinished = b""
        self._masks: set[str] = set()
        # The search would slow a flood by a fifth. A container in a job may lack the variable.
        self._masks_until = NO_LOG_LIMIT if os.environ.get("GITHUB_ACTIONS") else 16 << 20
        self._error: OSError | None = None
        self._fd: int | None = None
        try:
            self._fd = self._temporary() if apart and not folder else self._create()
        except OSError as error:
            self._error = error

    @property
    def path(self) -> str | None:
        return None if self._fd is None else self._run.log

    def write(self, chunk: bytes, stream: int = 1) -> None:
        with self._guard:
            if stream == 2 and (spans := self.stderr_spans) is not None:
                start = spans.pop()[0] if spans and spans[-1][1] == self.total else self.total
                spans.append([start, self.total + len(chunk)])
                self.stderr_spans = spans if len(spans) <= _MOST_SPANS else None
            self.total += len(chunk)
            if self.tap:
                self.tap(chunk)
            if self.total < self._masks_until:
                self._note_masks(chunk)
            self._recent.append(chunk)
            self._recent_bytes += len(chunk)
            most = _REMEMBERED_WITHOUT_LOG if self._error else _REMEMBERED
            while self._recent_bytes - len(self._recent[0]) >= most:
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

    @property
    def whole(self) -> bool:
        """Whether the file has the end of the output."""
        return self._error is None

    def remembered(self) -> bytes:
        """The last output, from memory, so that it is there even if the disk is full."""
        # Without the lock, which a write to a hung disk may hold. Copying a deque is atomic.
        return b"".join(self._recent.copy())

    def recent(self) -> bytes:
        chunks, size = self._recent.copy(), 0
        newest: list[bytes] = []
        while chunks and size < _REMEMBERED:
            newest.append(chunks.pop())
            size += len(newest[-1])
        return b"".join(reversed(newest))

    def restore(self) -> None:
        """Make it a real file in `work/logs`, also if the job deleted that, as `git clean` does."""
        with self._guard:
            try:
                if self._fd is not None:
                    run = self._run
                    self._fd = outside.move_log_in(run.workspace, run.id, self._folder, self._fd)
            except OSError as error:
                if not os.path.exists(self._run.log):  # Otherwise its link still leads to it.
                    self._fd, self._error, self._unsaved = None, error, self.total

    def notes(self) -> list[str]:
        notes = []
        if self._dropped:
            size = units.show_size(self._limit)
            why = f"passed --max-log ({size})"
            if self._limit < self._asked:
                why = f"was kept to {size}, to leave room on its disk"
            notes.append(
                f"the log {why}: it has the head and the tail, "
                f"and {self._dropped:,} bytes between them were dropped"
            )
        if self._error:
            lost = f"the last {self._unsaved:,} bytes of the log were"
            what = "the log was" if self._fd is None else lost
            notes.append(f"{what} not saved: {explain(self._error)}")
        return notes

    def _note_masks(self, chunk: bytes) -> None:
        """Obey `::add-mask::` here, and leave the values for other processes that repeat output."""
        end = chunk.rfind(b"\n") + 1
        if end and (b"add-mask" in chunk or b"add-mask" in self._unfinished + chunk[:8]):
            lines = (self._unfinished + chunk[:end]).decode(errors="replace")
            found = {mask.strip() for _, mask in re.findall(ADD_MASK, lines)} - self._masks - {""}
            if found and len(self._masks) < _MOST_MASKS:
                self._masks |= found
                hide_from_now_on(found)
                with suppress(OSError):
                    append_line(self._run.file(MASKS), "\n".join(found))
        start = chunk[end : end + _LONGEST_MASK]
        self._unfinished = start if end else (self._unfinished + start)[:_LONGEST_MASK]

    def _create(self) -> int:
        if self._folder:
            return open_regular(os.path.join(self._folder, "log"), os.O_RDWR)
        self._run.workspace.make("logs")
        return open_regular(self._run.log, os.O_RDWR | os.O_CREAT | os.O_EXCL)

    def _temporary(self) -> int:
        import tempfile

        self._disks.append(tempfile.gettempdir())
        with tempfile.TemporaryFile() as file:
            return os.dup(file.fileno())

    def _append(self, fd: int, chunk: bytes) -> None:
        if self.total > self._next_look:
            self._leave_room()
        while self._size + len(chunk) > self._limit:
            room = max(self._limit - self._size, 0)
            write_all(fd, chunk[:room])
            self._size, chunk = self._size + room, chunk[room:]
            self._cut(fd)
        write_all(fd, chunk)
        self._size += len(chunk)

    def _leave_room(self) -> None:
        """Take at most a quarter of what is free, where the log is and where it is going."""
        for folder in self._disks:
            with suppress(OSError):
                share = (free_space(folder) + self._size) // 4
                floor = max(min(self._size, _SPARED), _SMALLEST)
                # By halves, so that a follower knows where to look for the notice.
                while share < self._limit and self._limit // 2 >= floor:
                    self._limit //= 2
        self._next_look = self.total + min(self._limit // 8, 16 << 20)

    def _cut(self, fd: int) -> None:
        """Drop the middle of a full log. Done on disk, so the newest output is always there."""
        head, kept = self._limit // 2, min(self._limit // 4, _LONGEST_TAIL)
        os.lseek(fd, self._size - kept, os.SEEK_SET)
        tail = os.read(fd, kept)
        self._dropped += self._size - head - len(self._notice) - len(tail)
        why = "by --max-log" if self._limit == self._asked else "for lack of disk space"
        self._notice = f"\n[pulse: {self._dropped:,} bytes dropped here {why}]\n".encode()
        # Cut first: a follower must never find the new notice with old output behind it.
        os.ftruncate(fd, os.lseek(fd, head, os.SEEK_SET))
        write_all(fd, self._notice + tail)
        self._size = head + len(self._notice) + len(tail)
