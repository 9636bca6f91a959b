"""What is rarely asked about a process, and so can wait for psutil to load."""

import os
import sys
import time
from contextlib import suppress

import psutil

from pulse.platform import processes
from pulse.platform.portable import UNREADABLE


def age(pid: int) -> float:
    """In seconds, or 0 if it cannot be told."""
    with suppress(*UNREADABLE):
        return time.time() - _process(pid).create_time()
    return 0.0


def folder(pid: int) -> str | None:
    with suppress(*UNREADABLE):
        return _process(pid).cwd()
    return None


def output_files(pid: int) -> dict[str, int]:
    """The regular files that its stdout and stderr go to, each with one of those descriptors."""
    with suppress(*UNREADABLE):
        return {file.path: file.fd for file in _process(pid).open_files() if 0 < file.fd < 3}
    return {}


def files_written(pid: int) -> list[str]:
    """The regular files that it has open for writing or, where that is not told, open at all."""
    with suppress(*UNREADABLE):
        opened = _process(pid).open_files()
        return [file.path for file in opened if getattr(file, "mode", "w") != "r"]
    return []


def bytes_written(pid: int) -> int:
    """To files, pipes and terminals. On Linux, with the children that it has waited for."""
    with suppress(*UNREADABLE, AttributeError):  # macOS does not count.
        counters = _process(pid).io_counters()
        return int(getattr(counters, "write_chars", counters.write_bytes))
    return 0


def bytes_stored(pid: int) -> int:
    """To files on a disk, in whole pages. Only Linux counts these apart from pipes and sockets."""
    with suppress(*UNREADABLE, AttributeError):
        counters = _process(pid).io_counters()
        return int(counters.write_bytes) if hasattr(counters, "write_chars") else 0
    return 0


def hides_typing(tty: str) -> bool | None:
    """Whether a terminal collects a line without showing it. None if that cannot be told."""
    if sys.platform != "win32":
        import termios

        with suppress(OSError, termios.error):
            with open(os.open(tty, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK), "rb", 0) as file:
                modes = termios.tcgetattr(file)[3]
            return bool(modes & termios.ICANON and not modes & termios.ECHO)
    return None


def _process(pid: int) -> psutil.Process:
    return psutil.Process(processes.proc_entry(pid))
