"""The process table, read from /proc. `portable` offers the same through psutil."""

import os
import signal
from contextlib import suppress
from functools import cache

from pulse.platform.model import Process

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> bool:
    """Become the parent of every descendant whose own parent dies, so that none can hide."""
    try:
        import ctypes

        return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
    except (ImportError, OSError, AttributeError):
        return False


def inspect(pid: int) -> Process | None:
    head, _, tail = _read(f"/proc/{pid}/stat").rpartition(b")")
    fields = tail.split()
    if len(fields) < 31:
        return None
    return Process(
        pid=pid,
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


def everyone() -> list[Process]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [process for pid in pids if (process := inspect(pid))]


def children(pid: int) -> list[int] | None:
    """None if this kernel does not list them, and the whole table must be read instead."""
    if not _lists_children():
        return None
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    listed = (_read(f"/proc/{pid}/task/{thread}/children") for thread in threads)
    return [int(child) for text in listed for child in text.split()]


def command_line(pid: int) -> list[str]:
    text = os.fsdecode(_read(f"/proc/{pid}/cmdline")).rstrip("\0")
    return text.split("\0") if text else []


def environment(pid: int) -> dict[str, str]:
    """The variables that the process was started with."""
    entries = os.fsdecode(_read(f"/proc/{pid}/environ")).split("\0")
    return dict(entry.partition("=")[::2] for entry in entries if entry)


def fair_memory(process: Process) -> int:
    """Its memory, with each shared page divided among the sharers. Slow to measure."""
    return _counter(f"/proc/{process.pid}/smaps_rollup", b"Pss:") * 1024 or process.memory_bytes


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
