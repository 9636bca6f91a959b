"""The shell behind `pulse-shell`, with a copy of its output. POSIX only.

A terminal and a regular file are left as they are, and the file is read back when that is needed.
Only a pipe or a socket is relayed. Like `stand_in`, this must be quick to load.
"""

import _thread
import os
import stat
import sys
import time

from pulse.platform import prctl
from pulse.platform.posix import stand_in
from pulse.platform.posix.locale import without_coerced_locale

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
else:
    import _signal as signal

exit_as = stand_in.exit_as

#: Says which `pulse-shell` is watching, and which stderr it gave to its shell.
_WATCHED = "PULSE_WATCHED"
#: Of output that nobody has taken yet, only this much of each end is kept.
_HEAD_BYTES, _KEPT_BYTES = 32 << 10, 8 << 20
_DESCRIPTORS = 32


def is_long(size: int, lines: int) -> bool:
    """Whether output is more than can be taken in at a glance, or than an agent is shown."""
    return size >= 10_000 or lines > 200


def become(words: list[str], environment: dict[str, str] | None = None) -> None:
    """Replace this process with the shell."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these for itself.
        signal.signal(number, signal.SIG_DFL)
    given, problem = without_coerced_locale({**os.environ, **(environment or {})}), "not found"
    # Not `os.execvpe`, which first loads `warnings`. A Makefile may have narrowed PATH.
    folders = [*given.get("PATH", os.defpath).split(os.pathsep), "/bin"]
    for folder in [""] if os.sep in words[0] else folders:
        try:
            if os.path.exists(path := os.path.join(folder, words[0])):
                os.execve(path, words, given)
        except OSError as error:
            problem = str(error.strerror)
    os.write(2, os.fsencode(f"pulse-shell: {words[0]}: {problem}\n"))
    os._exit(127)


def is_watched() -> bool:
    """Whether an outer `pulse-shell` speaks to the same reader, as under a recursive make."""
    pid, _, stderr = os.environ.get(_WATCHED, "").partition(" ")
    try:
        os.kill(int(pid), 0)
        return stderr == _identity(2)
    except (OSError, ValueError, OverflowError):
        return False


class RealShell:
    def __init__(self, words: list[str]) -> None:
        """Start it. Raises OSError, with nothing started, if a descriptor is closed or missing."""
        if 0 < os.sysconf("SC_OPEN_MAX") < _DESCRIPTORS:
            raise OSError("too few descriptors to relay its output")
        mode = os.fstat(0).st_mode
        piped = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
        self.input = "terminal" if os.isatty(0) else "pipe" if piped else "other"
        self.began = time.monotonic()
        self.at_terminal = os.isatty(1) or os.isatty(2)
        #: Its exit code, or minus the signal that it died of.
        self.code: int | None = None
        merged = _identity(1) == _identity(2)
        modes = {fd: os.fstat(fd).st_mode for fd in ((1,) if merged else (1, 2))}
        kept = {} if self.at_terminal else modes
        self._files = {fd: os.fstat(fd).st_size for fd in kept if stat.S_ISREG(kept[fd])}
        pipes = {fd: os.pipe() for fd in kept if stat.S_ISFIFO(kept[fd]) or stat.S_ISSOCK(kept[fd])}
        parent = os.getpid()
        prctl.call(prctl.SET_CHILD_SUBREAPER, 1)  # An orphan may be what holds the rest up.
        self.pid = stand_in.fork()
        if self.pid == 0:
            stand_in.die_with_parent()
            for fd, (_, theirs) in pipes.items():
                for target in (1, 2) if merged else (fd,):
                    os.dup2(theirs, target)
            become(words, {_WATCHED: f"{parent} {_identity(2)}"})
        self._running = _in_thread(self._wait)
        self._chunks: list[bytes] = []
        self._guard, self._held, self._dropped = _thread.allocate_lock(), 0, 0
        self.relays = [_ShellOutput(self, fd, *ends, merged=merged) for fd, ends in pipes.items()]
        _let_go(0)  # So that a writer learns of it when the shell closes its stdin.

    @property
    def has_person(self) -> bool:
        """Whether a prompt could be answered at a terminal."""
        try:
            os.close(os.open("/dev/tty", os.O_RDONLY))
        except OSError:
            return self.at_terminal or self.input == "terminal"
        return True

    def has_ended(self, within: float) -> bool:
        """-1 waits for as long as it takes."""
        if self._running.acquire(timeout=within):
            self._running.release()
        return self.code is not None

    def finish(self) -> None:
        """Pass on all that it wrote before it ended."""
        while self.relays:
            self.relays.pop().finish()

    def new_output(self) -> bytes:
        """What it has printed since the last call."""
        with self._guard:
            parts, self._chunks, self._held = self._chunks, [], 0
            dropped, self._dropped = self._dropped, 0
        parts.insert(1, _gap(dropped))
        for fd, start in self._files.items():
            end = self._files[fd] = os.fstat(fd).st_size
            head_end = min(start + _HEAD_BYTES, end)
            tail = max(end - _KEPT_BYTES, head_end)
            parts += (
                _read_back(fd, start, head_end),
                _gap(tail - head_end),
                _read_back(fd, tail, end),
            )
        return b"".join(parts)

    def keep(self, chunk: bytes) -> None:
        with self._guard:
            # The first piece stays, and there are fewer for `pop` to move.
            if self._chunks and len(self._chunks[-1]) < _HEAD_BYTES:
                self._chunks[-1] += chunk
            else:
                self._chunks.append(chunk)
            self._held += len(chunk)
            while self._held > _KEPT_BYTES:
                self._held -= (size := len(self._chunks.pop(1)))
                self._dropped += size

    def _wait(self) -> None:
        self.code = stand_in.wait(self.pid)


class _ShellOutput:
    def __init__(self, shell: RealShell, fd: int, ours: int, theirs: int, *, merged: bool) -> None:
        from pulse.platform.posix.streams import PipeSource

        os.close(theirs)
        self._shell, self._fd, self._ours, self._merged = shell, fd, ours, merged
        self.source, self._finishing = PipeSource(ours, fd), False
        self._pumping = _in_thread(self._pump)

    def finish(self) -> None:
        self._finishing = True
        self.source.finish()
        with self._pumping:
            if self.source.reopen():
                self._leave_to_cat()

    def _pump(self) -> None:
        from pulse.platform.posix.streams import write_patiently

        try:
            while chunk := self.source.read():
                self._shell.keep(chunk)
                write_patiently(self._fd, chunk)
        except OSError:  # The reader has left, and the shell must find that out.
            self.source.hang_up()
        if self._fd == 1 and not (self._merged or self._finishing):
            _let_go(1)

    def _leave_to_cat(self) -> None:
        """Something in the background still has the pipe, and may write for as long as it likes."""
        from subprocess import DEVNULL, Popen

        os.set_blocking(self._ours, True)
        Popen(
            ["cat"],
            stdin=self._ours,
            stdout=self._fd,
            stderr=DEVNULL,
            cwd=os.sep,
            start_new_session=True,
        )


def _in_thread(call: "Callable[[], None]") -> _thread.LockType:
    """Returns a lock that is held until the call is over."""

    def run() -> None:
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, stand_in.PASSED_ON)
            call()
        finally:
            busy.release()

    busy = _thread.allocate_lock()
    busy.acquire()
    _thread.start_new_thread(run, ())
    return busy


def _gap(size: int) -> bytes:
    return f"\n[pulse: {size:,} bytes were not kept here]\n".encode() if size else b""


def _read_back(fd: int, start: int, end: int) -> bytes:
    """The descriptor is open for writing only, so its file is opened again."""
    try:
        path: str | bytes = f"/dev/fd/{fd}"
        if sys.platform == "darwin":
            import fcntl

            path = fcntl.fcntl(fd, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0")
        with open(path, "rb", buffering=0) as file:
            return os.pread(file.fileno(), max(end - start, 0), start)
    except OSError:
        return b""


def _identity(fd: int) -> str:
    info = os.fstat(fd)
    return f"{info.st_dev}:{info.st_ino}"


def _let_go(fd: int) -> None:
    os.dup2(null := os.open(os.devnull, os.O_RDWR), fd)
    os.close(null)
