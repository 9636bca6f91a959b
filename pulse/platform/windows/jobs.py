"""The Job Object that holds a run's processes.

No process may break away from it, not even pulse's own services. Git Bash and Cygwin take that
way out for everything they start whenever a job offers it.
"""

import ctypes
import sys

from pulse.platform.model import Process
from pulse.platform.windows import api

assert sys.platform == "win32"

_ACCOUNTS, _PROCESS_LIST, _LIMITS = 1, 3, 9
_KILL_ON_CLOSE = 0x2000
_MAY_QUERY = 0x4
_ALREADY_EXISTS, _MORE_DATA = 183, 234


def shared_name(kind: str, owner: Process) -> str:
    """The name by which other pulse processes, in any logon session, find an object of ours."""
    return f"Global\\pulse-{kind}-{owner.pid}-{owner.started}"


class JobObject:
    """Windows kills its processes when the handle closes, and so also when we are killed."""

    def __init__(self, owner: Process) -> None:
        handle = api.CreateJobObject(None, shared_name("job", owner))
        if handle and ctypes.get_last_error() == _ALREADY_EXISTS:
            # An earlier attempt's, with whatever that one spared still in it.
            api.CloseHandle(handle)
            handle = None
        self.handle = api.checked(handle or api.CreateJobObject(None, None))
        self._limit(_KILL_ON_CLOSE)

    def pids(self) -> list[int]:
        return _pids(self.handle)

    def cpu_s(self) -> float:
        accounts = api.JobAccounts()
        api.QueryJob(self.handle, _ACCOUNTS, ctypes.byref(accounts), ctypes.sizeof(accounts), None)
        return float(accounts.user + accounts.kernel) / api.TICKS_PER_S

    def terminate(self, code: int) -> None:
        api.TerminateJobObject(self.handle, code)

    def spare(self) -> None:
        """Let what is still in the job outlive it."""
        self._limit(0)

    def close(self) -> None:
        api.CloseHandle(self.handle)

    def _limit(self, flags: int) -> None:
        limits = api.JobLimits()
        limits.basic.flags = flags
        api.checked(api.SetJob(self.handle, _LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)))


def supervised_by(owner: Process) -> list[int]:
    """The processes of the run that `owner` supervises; none if it is no supervisor."""
    with api.closing(api.OpenJobObject(_MAY_QUERY, False, shared_name("job", owner))) as handle:
        return _pids(handle) if handle else []


def _pids(handle: int) -> list[int]:
    # Two 32-bit counts, of which the second says how many pointer-sized pids follow.
    answer = ctypes.create_string_buffer(4096)
    while not api.QueryJob(handle, _PROCESS_LIST, answer, len(answer), None):
        if ctypes.get_last_error() != _MORE_DATA:
            raise ctypes.WinError(ctypes.get_last_error())
        answer = ctypes.create_string_buffer(len(answer) * 4)
    view = memoryview(answer.raw)
    return list(view[8:].cast("P")[: view[:8].cast("I")[1]])
