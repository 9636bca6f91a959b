"""Whether something was meant for a command's stdin, which pulse did not pass on."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import suppress

from pulse.platform import processes


def has_unread_input() -> bool:
    """Whether our stdin has data waiting, or a command that may yet send some. None is read."""
    try:
        info = os.fstat(0)
        if stat.S_ISREG(info.st_mode):
            return info.st_size > os.lseek(0, 0, os.SEEK_CUR)
        if stat.S_ISFIFO(info.st_mode) or stat.S_ISSOCK(info.st_mode):
            import termios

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
