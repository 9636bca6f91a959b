"""Run the rest of this process in a child, which can later be cut loose from the caller."""

import os
import signal
import stat
import time
from contextlib import suppress

from pulse.platform import prctl, processes
from pulse.platform.posix import stand_in
from pulse.platform.posix.front import leave_caller

#: Ignored by default, so it harms no child that does not expect it.
_RELEASE = signal.SIGURG
_POLL_S = 0.005


class Front:
    """The child, as the process that the caller started sees it."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._code: int | None = None

    def has_ended(self, within: float) -> bool:
        deadline = time.monotonic() + within
        while self._code is None:
            self._code = stand_in.wait(self.pid, os.WNOHANG)
            if time.monotonic() >= deadline:
                break
            time.sleep(_POLL_S)
        return self._code is not None

    def exit_alike(self) -> None:
        stand_in.exit_as(self._code or 0)

    def release(self) -> None:
        """Have it and its supervisor let go of the caller. Asking twice does no harm."""
        if self._code is None:
            os.kill(self.pid, _RELEASE)


def split(*, keep_files: bool) -> Front | None:
    """As `os.fork`: None in the child. `keep_files`: output to a regular file goes on there."""

    def let_go(_number: int, _frame: object) -> None:
        files = [fd for fd in (1, 2) if keep_files and stat.S_ISREG(os.fstat(fd).st_mode)]
        leave_caller(but=files)
        if os.getpid() == front:  # The supervisor is a fork, and has this handler too.
            prctl.call(prctl.SET_PARENT_DEATH_SIGNAL, 0)
            with suppress(OSError):
                os.setsid()
            below = processes.descendants(front)
            for child in (each for each in below if each.parent == front):
                processes.send(child, _RELEASE)

    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [_RELEASE])
    if not (pid := stand_in.fork()):
        front = os.getpid()
        stand_in.die_with_parent()
        signal.signal(_RELEASE, let_go)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return Front(pid) if pid else None
