"""What it takes to look inside a process. Whatever is refused or gone comes back empty."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

from pulse.platform import portable
from pulse.platform.portable import UNREADABLE
from pulse.platform.processes import proc_entry

#: Whether a process can be sent QUIT, INT or USR1.
HAS_SIGNALS = sys.platform != "win32"
_PROC = sys.platform == "linux" and os.environ.get("PULSE_BACKEND") != "portable"


def let_children_wait() -> None:
    """What this thread starts would inherit a supervisor's blocked CHLD, and gdb then hangs."""
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])


def executable(pid: int) -> str:
    return portable.executable(proc_entry(pid))


def position(pid: int, fd: int) -> int | None:
    """How far it has read in a file."""
    with suppress(*UNREADABLE):
        files = psutil.Process(proc_entry(pid)).open_files()
        return next((getattr(file, "position", None) for file in files if file.fd == fd), None)
    return None


def exported_integer(pid: int, name: str, offset: int = 0) -> int | None:
    if not _PROC:
        return None
    from pulse.platform.evidence.linux import symbols

    return symbols.integer(proc_entry(pid), name, offset)


def exported_name(pid: int, name: str) -> str:
    if not _PROC:
        return ""
    from pulse.platform.evidence.linux import symbols

    return symbols.name_in(proc_entry(pid), name)


def catches(pid: int, name: str) -> bool | None:
    """Whether it has a handler for this signal. None if that cannot be told."""
    if not HAS_SIGNALS:
        return None
    try:
        if _PROC:
            with open(f"/proc/{proc_entry(pid)}/status", "rb") as status:
                mask = status.read().partition(b"\nSigCgt:")[2].split()[0]
        else:
            words = ["ps", "-o", "caught=", "-p", str(pid)]
            mask = subprocess.run(words, capture_output=True, timeout=1).stdout
        return bool(int(mask, 16) >> (signal.Signals[f"SIG{name}"] - 1) & 1)
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return None


def open_memory(pid: int) -> int | None:
    """A descriptor to read its memory by, which works in a child that could not have opened it.

    Only for our own user's processes, since the caller goes on to run that process's program.
    """
    with suppress(OSError):
        entry = f"/proc/{proc_entry(pid)}"
        if sys.platform == "linux" and _PROC and os.stat(entry).st_uid == os.getuid():
            return os.open(f"{entry}/mem", os.O_RDONLY)
    return None
