"""The process table through psutil, for systems with no /proc. `linux` explains each function."""

import os
import sys
from contextlib import suppress

import psutil

from pulse.platform.model import Process

#: On macOS, psutil 7.2 raises SystemError for some processes that it may not read.
UNREADABLE = (psutil.Error, OSError, RuntimeError, SystemError)


def adopt_orphans() -> bool:
    return False


def entry(pid: int) -> int:
    return pid


pid_of = entry


def inspect(pid: int) -> Process | None:
    if pid <= 0:  # macOS lists the kernel as 0, which in any call about a process means ourselves.
        return None
    try:
        process = psutil.Process(pid)
        with process.oneshot():
            if process.status() == psutil.STATUS_ZOMBIE:
                return Process(pid, _started(process), process.ppid(), zombie=True)
            found = Process(pid, _started(process), process.ppid())
            # Another user's process shows only some of this.
            with suppress(*UNREADABLE):
                if sys.platform != "win32":
                    found = found._replace(group=os.getpgid(pid))
                found = found._replace(name=process.name())
            with suppress(*UNREADABLE):
                memory, cpu_s = process.memory_info().rss, sum(process.cpu_times()[:4])
                found = found._replace(memory_bytes=memory, cpu_s=cpu_s)
    except UNREADABLE:
        return None
    return found


def _started(process: psutil.Process) -> str:
    """As the kernel noted it. psutil's public figure shifts whenever the clock is corrected."""
    try:
        return f"{process._proc.create_time(monotonic=True):.2f}"  # type: ignore[attr-defined]
    except (TypeError, AttributeError):  # Where it cannot be asked for, nothing is shifted.
        return f"{process.create_time():.2f}"


def pids() -> list[int]:
    return [pid for pid in psutil.pids() if pid > 0]


def descendants(pid: int) -> list[int] | None:
    try:
        return [child.pid for child in psutil.Process(pid).children(recursive=True)] if pid else []
    except UNREADABLE:
        return None


def command_line(pid: int) -> list[str]:
    try:
        return psutil.Process(pid).cmdline()
    except UNREADABLE:
        return []


def environment(pid: int) -> dict[str, str]:
    try:
        return psutil.Process(pid).environ()
    except UNREADABLE:
        return {}


def fair_memory(process: Process) -> int:
    with suppress(*UNREADABLE):
        return int(psutil.Process(process.pid).memory_full_info().uss)
    # macOS tells that only to root. Too low a guess is better than ending a healthy job, so a
    # fork is taken to share all that its parent holds. With no better figure, so is any worker
    # that runs its parent's program.
    footprint, parent = _footprint(process.pid), inspect(process.parent)
    likeness = command_line if footprint else executable
    shares = parent and likeness(parent.pid) == likeness(process.pid)
    own = max(process.memory_bytes - (parent.memory_bytes if parent and shares else 0), 0)
    return min(own, footprint or own)


def executable(pid: int) -> str:
    try:
        return psutil.Process(pid).exe()
    except UNREADABLE:
        return ""


def _footprint(pid: int) -> int:
    """What Activity Monitor shows, which leaves out libraries and mapped files. 0 if unknown."""
    if sys.platform == "darwin":
        import ctypes

        usage = (ctypes.c_uint64 * 12)()  # A `rusage_info_v0`, whose tenth word is the footprint.
        if ctypes.CDLL(None).proc_pid_rusage(pid, 0, usage) == 0:
            return int(usage[9])
    return 0


def oom_kills() -> int:
    return 0


def send(process: Process, number: int) -> bool:
    try:
        target = psutil.Process(process.pid)
        if process.pid <= 0 or _started(target) != process.started:
            return False
        target.send_signal(number)
    except UNREADABLE:
        return False
    return True
