"""The process table through psutil, for systems with no /proc. `linux` explains each function."""

import os
import sys
from contextlib import suppress

import psutil

from pulse.platform.model import Process

_UNREADABLE = (psutil.Error, OSError)


def adopt_orphans() -> bool:
    return False


def inspect(pid: int) -> Process | None:
    try:
        process = psutil.Process(pid)
        with process.oneshot():
            found = Process(pid, f"{process.create_time():.2f}", process.ppid())
            # Another user's process shows only some of this.
            with suppress(*_UNREADABLE):
                if sys.platform != "win32":
                    found = found._replace(group=os.getpgid(pid))
                found = found._replace(zombie=process.status() == psutil.STATUS_ZOMBIE)
                found = found._replace(
                    memory_bytes=process.memory_info().rss, cpu_s=sum(process.cpu_times()[:4])
                )
                found = found._replace(name=process.name())
    except _UNREADABLE:
        return None
    return found


def everyone() -> list[Process]:
    return [process for pid in psutil.pids() if (process := inspect(pid))]


def children(pid: int) -> list[int] | None:
    return None


def command_line(pid: int) -> list[str]:
    try:
        return psutil.Process(pid).cmdline()
    except _UNREADABLE:
        return []


def environment(pid: int) -> dict[str, str]:
    try:
        return psutil.Process(pid).environ()
    except _UNREADABLE:
        return {}


def fair_memory(process: Process) -> int:
    try:
        return int(psutil.Process(process.pid).memory_full_info().uss)
    except _UNREADABLE:
        return process.memory_bytes


def oom_kills() -> int:
    return 0


def send(process: Process, number: int) -> bool:
    try:
        target = psutil.Process(process.pid)
        if f"{target.create_time():.2f}" != process.started:
            return False
        target.send_signal(number)
    except _UNREADABLE:
        return False
    return True
