"""Evidence through psutil, which shows states, processor time and sockets, but not waits."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

import psutil

from pulse.platform import processes
from pulse.platform.evidence.model import ProcessSample, State, Target, Thread
from pulse.platform.portable import UNREADABLE

_MISSING = "this system does not show what a process is waiting on"


def representatives(pids: list[int]) -> list[int]:
    return pids  # Nothing here tells one wait from another.


def sample(pids: Iterable[int], thorough: bool = False) -> list[ProcessSample]:
    found = []
    for pid in pids:
        with suppress(*UNREADABLE):
            process = psutil.Process(pid)
            with process.oneshot():
                if process.status() != psutil.STATUS_ZOMBIE:
                    found.append(_describe(process))
    return found


def live_variable(pid: int, name: str) -> str | None:
    """Windows shows the environment as it is now; the others, as it was at the start."""
    try:
        return psutil.Process(pid).environ().get(name)
    except UNREADABLE:
        return None


def _describe(process: psutil.Process) -> ProcessSample:
    # On Windows psutil is slow to find a parent, and under Wine it cannot read a name.
    if not (known := processes.inspect(process.pid)):
        raise psutil.NoSuchProcess(process.pid)
    found = ProcessSample(
        process.pid,
        known.parent,
        known.name,
        started=known.started,
        age_s=time.time() - process.create_time(),
        threads=(_wait(process),),
        missing=_MISSING,
    )
    with suppress(*UNREADABLE):
        found = found._replace(argv=tuple(process.cmdline()))
    with suppress(*UNREADABLE):
        found = found._replace(cpu_s=sum(process.cpu_times()[:4]))
    if count_io := getattr(process, "io_counters", None):  # Not on macOS.
        with suppress(*UNREADABLE):
            counters = count_io()
            found = found._replace(io_bytes=counters.read_bytes + counters.write_bytes)
    return found


def _wait(process: psutil.Process) -> Thread:
    # "Running" is not believed: Windows and macOS say it of every process that is not stopped.
    if process.status() == psutil.STATUS_STOPPED:
        return Thread(process.pid, "stopped")
    targets = tuple(_sockets(process))
    state: State = "polling" if targets else "unknown"
    return Thread(process.pid, state, targets, inferred=True)


def _sockets(process: psutil.Process) -> Iterator[Target]:
    try:
        sockets = process.net_connections("tcp")
    except UNREADABLE:
        return
    ends = [(one.status, tuple(one.laddr), tuple(one.raddr)) for one in sockets]
    served = {near[1] for status, near, _ in ends if status == psutil.CONN_LISTEN}
    own = {near for _, near, _ in ends}
    for status, near, far in ends:
        if status == psutil.CONN_LISTEN:
            yield Target("listener", _address(near))
        elif status == psutil.CONN_SYN_SENT:
            yield Target("connecting", _address(far))
        # On Windows an event loop wakes itself through a connection to itself.
        elif status == psutil.CONN_ESTABLISHED and far not in own:
            yield Target("accepted" if near[1] in served else "connection", _address(far))


def _address(end: tuple[object, ...]) -> str:
    host, port = end
    return f"[{host}]:{port}" if ":" in str(host) else f"{host}:{port}"


def bytes_received(pids: list[int]) -> int:
    return 0
