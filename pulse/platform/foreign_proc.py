"""Finding our processes in a /proc that was mounted for another PID namespace, or in none."""

import os
import sys
import threading
from contextlib import suppress

from pulse.platform.evidence.linux import procfs

assert sys.platform == "linux"

#: How far past our own pid to look once the numbers have started again from the bottom.
_REACH = 1 << 15


def _numbers(path: str, label: str = "NSpid") -> list[int]:
    return list(map(int, procfs.field(procfs.text(path), label).split()))


#: How many namespaces lie above ours, up to that of /proc.
_DEPTH = len(_numbers("/proc/self/status")) - 1
#: /proc shows none of our processes.
USELESS = _DEPTH < 0


def entry(pid: int) -> int:
    if USELESS:
        return 0
    try:
        with open(os.pidfd_open(pid), "rb", 0) as handle:
            return max([0, *_numbers(f"/proc/self/fdinfo/{handle.fileno()}", "Pid")])
    except (ProcessLookupError, OverflowError):
        return 0
    except (OSError, AttributeError):  # An old kernel, or a sandbox that forbids the call.
        entries = procfs.numbers("/proc")
        return next((each for each in entries if _claims(each) == pid and _beside_us(each)), 0)


def pid_of(number: int) -> int:
    pid = 0 if USELESS else _claims(number)
    # A sandbox next to ours gives out the same pids.
    return pid if pid and entry(pid) == number else 0


def probed_descendants() -> list[int]:
    """Our children and the sessions that they are in, found by asking about each newer pid."""
    ours = newest = os.getpid()
    with suppress(RuntimeError):
        (thread := threading.Thread()).start()  # It takes the next free number.
        newest = thread.native_id or ours
    newer = range(ours, newest) if newest > ours else [*range(ours, ours + _REACH), *range(newest)]
    ourselves = {0, *(thread.native_id for thread in threading.enumerate())}
    sessions, wanted = {}, set()
    for pid in newer:
        with suppress(OSError):
            if pid not in ourselves:
                sessions[pid] = os.getsid(pid)
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # Or not our child.
                wanted.add(sessions[pid])
    if os.getsid(0) != ours:  # Our caller's session, which is full of strangers.
        wanted.discard(os.getsid(0))
    return [pid for pid, session in sessions.items() if session in wanted]


def _claims(number: int) -> int:
    return sum(_numbers(f"/proc/{number}/status")[_DEPTH : _DEPTH + 1])


def _beside_us(number: int) -> bool:
    with suppress(OSError):
        return os.path.samefile(f"/proc/{number}/ns/pid", "/proc/self/ns/pid")
    return False
