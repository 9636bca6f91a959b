"""The process table. `linux` explains each function.

psutil would take a snapshot of every process to name the parent of each one, and takes long to
load, so it is asked only for what is rarely wanted.
"""

import _winapi
import ctypes
import os
import sys
from ctypes import byref, sizeof
from ctypes.wintypes import DWORD

from pulse.platform.model import Process
from pulse.platform.windows import api, jobs

assert sys.platform == "win32"

_MAY_TERMINATE, _MAY_QUERY = 0x1, 0x1000 | _winapi.SYNCHRONIZE


def adopt_orphans() -> bool:
    return False


def inspect(pid: int) -> Process | None:
    with api.closing(api.OpenProcess(_MAY_QUERY, False, pid)) as handle:
        # A process that has ended can still be opened for as long as anyone holds a handle.
        if not handle or _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_OBJECT_0:
            return None
        started, cpu_s = _times(handle)
        return Process(
            pid=pid,
            started=str(started),
            parent=_parent(handle, started),
            name=_name(handle),
            memory_bytes=memory(handle).resident,
            cpu_s=cpu_s,
        )


def entry(pid: int) -> int:
    return pid


pid_of = entry


def pids() -> list[int]:
    found, used = (DWORD * 4096)(), DWORD()
    while api.checked(api.EnumProcesses(found, sizeof(found), used)) and used.value == sizeof(
        found
    ):
        found = (DWORD * (len(found) * 4))()
    return list(found[: used.value // sizeof(DWORD)])


def descendants(pid: int) -> list[int] | None:
    """For a supervisor, all of its job: Windows has no other way to keep orphans in sight."""
    if not (process := inspect(pid)) or not (pids := jobs.supervised_by(process)):
        return None
    return [each.pid for each in programs(pids)]


def programs(pids: list[int]) -> list[Process]:
    """Those that live, but for console hosts, which go by themselves after their last program."""
    return [each for each in map(inspect, pids) if each and each.name.lower() != "conhost.exe"]


def command_line(pid: int) -> list[str]:
    from pulse.platform import portable

    return portable.command_line(pid)


def environment(pid: int) -> dict[str, str]:
    from pulse.platform import portable

    return portable.environment(pid)


def fair_memory(process: Process) -> int:
    """Nothing forks here, so processes share little but their libraries."""
    return process.memory_bytes


def oom_kills() -> int:
    return 0


def send(process: Process, number: int) -> bool:
    """Any signal but 0 ends the process at once, with the code that a shell would report."""
    access = _MAY_QUERY | (_MAY_TERMINATE if number else 0)
    with api.closing(api.OpenProcess(access, False, process.pid)) as handle:
        # The handle pins the pid, so what is checked after opening it still holds.
        now = inspect(process.pid)
        if not (handle and now and now.started == process.started):
            return False
        return not number or bool(api.TerminateProcess(handle, 128 + number))


def _times(handle: int) -> tuple[int, float]:
    """When the process started, in ticks, and the CPU seconds that it has used."""
    started, ended, kernel, user = (ctypes.c_int64() for _ in range(4))
    api.GetProcessTimes(handle, started, ended, kernel, user)
    return started.value, (kernel.value + user.value) / api.TICKS_PER_S


def memory(handle: int) -> api.MemoryCounters:
    counters = api.MemoryCounters()
    api.GetProcessMemoryInfo(handle, counters, sizeof(counters))
    return counters


def _parent(handle: int, started: int) -> int:
    """0 for an orphan. It keeps its dead parent's pid, which may by now be a stranger's."""
    kinship = api.BasicInformation()
    api.QueryProcess(handle, 0, byref(kinship), sizeof(kinship), None)
    with api.closing(api.OpenProcess(_MAY_QUERY, False, kinship.parent)) as parent:
        return int(kinship.parent) if parent and _times(parent)[0] <= started else 0


def _name(handle: int) -> str:
    path = ctypes.create_unicode_buffer(1024)
    api.QueryImageName(handle, 0, path, DWORD(len(path)))
    return os.path.basename(path.value)
