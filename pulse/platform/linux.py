"""The process table, read from /proc. `portable` offers the same through psutil.

A pid is the number by which we would signal a process. An entry is the one that /proc has for it.
They differ where /proc was mounted for another PID namespace, as in some sandboxes.
"""

import os
import signal
from contextlib import suppress
from functools import cache

from pulse.platform import prctl
from pulse.platform.model import HIDDEN, Process
from pulse.platform.posix.locale import first_environment


def adopt_orphans() -> bool:
    """Become the parent of every descendant whose own parent dies, so that none can hide."""
    return prctl.call(prctl.SET_CHILD_SUBREAPER, 1)


def entry(pid: int) -> int:
    """0 if it has none."""
    return _foreign.entry(pid) if _foreign else pid


def pid_of(entry: int) -> int:
    """0 if that process is outside our namespace."""
    return _foreign.pid_of(entry) if _foreign else entry


def inspect(pid: int) -> Process | None:
    found = inspect_entry(entry(pid))
    if found and not _foreign:
        return found
    try:
        group = os.getpgid(pid or -1)
    except (OSError, OverflowError):
        return None
    if not found:  # Under `hidepid`, or with no /proc at all. It can be signalled all the same.
        return Process(pid, HIDDEN, group=group, name="a hidden process")
    return found._replace(pid=pid, parent=pid_of(found.parent), group=group)


def inspect_entry(entry: int) -> Process | None:
    """With the numbers that /proc gives."""
    head, _, tail = _read(f"/proc/{entry}/stat").rpartition(b")")
    fields = tail.split()
    if len(fields) < 31:
        return None
    return Process(
        pid=entry,
        # Clock ticks start again at every boot.
        started=f"{_boot()}:{int(fields[19])}",
        parent=int(fields[1]),
        group=max(int(fields[2]), 0),
        name=os.fsdecode(head.partition(b"(")[2]),
        # A process whose first thread has exited looks dead while the others run.
        zombie=fields[0] in b"ZX" and int(fields[17]) <= 1,
        memory_bytes=int(fields[21]) * os.sysconf("SC_PAGE_SIZE"),
        cpu_s=sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK"),
        ignoring=int(fields[30]),
    )


def pids() -> list[int]:
    try:
        return [
            pid for name in os.listdir("/proc") if name.isdigit() and (pid := pid_of(int(name)))
        ]
    except OSError:
        return []


def descendants(pid: int) -> list[int] | None:
    """Parents first. None if this kernel does not list them, and all must be read instead."""
    if _foreign and _foreign.USELESS:
        return _foreign.probed_descendants() if pid == os.getpid() else []
    if not _lists_children():
        return None
    waiting, seen = [pid], {pid}
    for parent in waiting:
        waiting += (new := [child for child in _children(parent) if child not in seen])
        seen.update(new)
    return waiting[1:]


def _children(pid: int) -> list[int]:
    tasks = f"/proc/{entry(pid)}/task"
    try:
        listed = b" ".join(_read(f"{tasks}/{thread}/children") for thread in os.listdir(tasks))
    except OSError:  # It has ended, or it is hidden and its children may not be.
        others = map(inspect, pids() if inspect(pid) else ())
        return [each.pid for each in others if each and each.parent == pid]
    return [child for number in listed.split() if (child := pid_of(int(number)))]


def command_line(pid: int) -> list[str]:
    return command_line_of_entry(entry(pid))


def command_line_of_entry(entry: int) -> list[str]:
    text = os.fsdecode(_read(f"/proc/{entry}/cmdline")).rstrip("\0")
    return text.split("\0") if text else []


def environment(pid: int) -> dict[str, str]:
    return first_environment(entry(pid))


def fair_memory(process: Process) -> int:
    """Its memory, with each shared page divided among the sharers. Slow to measure."""
    rollup = f"/proc/{entry(process.pid)}/smaps_rollup"
    return _counter(rollup, b"Pss:") * 1024 or process.memory_bytes


def oom_kills() -> int:
    """How many processes the kernel has killed for memory since it booted."""
    return _counter("/proc/vmstat", b"oom_kill ")


def send(process: Process, number: int) -> bool:
    """Signal exactly this process, never a later holder of its pid. False if it was not done."""
    try:
        handle = os.pidfd_open(process.pid)
    except (OSError, AttributeError):  # Gone, or an old kernel, or a sandbox.
        handle = None
    try:
        # The handle pins one process, so what is checked after opening it still holds.
        now = inspect(process.pid)
        if not now or now.started != process.started:
            return False
        if handle is not None:
            with suppress(PermissionError):
                signal.pidfd_send_signal(handle, number)
                return True
        os.kill(process.pid, number)
    except OSError:
        return False
    finally:
        if handle is not None:
            os.close(handle)
    return True


@cache
def _boot() -> str:
    return _read("/proc/sys/kernel/random/boot_id")[:8].decode()


@cache
def _lists_children() -> bool:
    return os.path.exists("/proc/thread-self/children")


def _counter(path: str, label: bytes) -> int:
    words = _read(path).partition(b"\n" + label)[2].split(maxsplit=1)
    return int(words[0]) if words else 0


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:  # Processes end at any moment, and some are not ours to read.
        return b""


def _proc_is_ours() -> bool:
    # `NSpid` has a number for each namespace from that of /proc down to ours. gVisor has none.
    status = _read("/proc/self/status")
    numbers = status.partition(b"\nNSpid:")[2] or status.partition(b"\nPid:")[2]
    return numbers.partition(b"\n")[0].split() == [b"%d" % os.getpid()]


_foreign = None
if not _proc_is_ours():
    from pulse.platform import foreign_proc

    _foreign = foreign_proc
