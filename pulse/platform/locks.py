"""File locks that the system releases when their holder dies.

filelock does this too, but takes longer to load than all the rest of `pulse run`.
"""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

if sys.platform == "win32":
    from pulse.platform.windows.locking import open_lock as _open
    from pulse.platform.windows.locking import try_lock as _try
else:
    import fcntl

    from pulse_io.files import open_regular as _open

    def _try(fd: int, *, shared: bool) -> bool:
        try:
            fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


#: Enough for another writer's turn, so that one stuck lock does not cost the other files too.
_MOMENT_S = 0.2
_time_left = float("inf")


def acquire(path: str, *, within: float) -> int:
    """Take the lock, or raise TimeoutError. Closing the returned descriptor releases it.

    Someone who only asks `is_held` has it for an instant, so leave a little time.
    """
    fd = _open(path, os.O_RDWR | os.O_CREAT)
    deadline = time.monotonic() + within
    try:
        while not _try(fd, shared=False):
            if time.monotonic() >= deadline:
                raise TimeoutError(errno.ETIMEDOUT, "is locked by another process", path)
            time.sleep(0.005)
    except BaseException:
        os.close(fd)
        raise
    return fd


def limit_waiting(seconds: float = float("inf")) -> None:
    """From now on, all of this process's waits in `holding` and `patience` share this much time."""
    global _time_left  # noqa: PLW0603  # It is the whole process that has a deadline.
    _time_left = seconds


@contextmanager
def patience(most: float) -> Iterator[float]:
    """How long the block may wait for a lock. The time that it takes is used up."""
    began = time.monotonic()
    try:
        yield min(most, max(_time_left, _MOMENT_S))
    finally:
        limit_waiting(_time_left - (time.monotonic() - began))


@contextmanager
def holding(path: str, *, within: float = 5.0) -> Iterator[None]:
    """Take turns at a file. Raises TimeoutError."""
    with patience(within) as seconds:
        fd = acquire(path, within=seconds)
    try:
        yield
    finally:
        os.close(fd)


def is_held(path: str) -> bool | None:
    """None if that cannot be told."""
    try:
        fd = _open(path)
    except FileNotFoundError:
        return False
    except OSError:
        return None
    try:
        return not _try(fd, shared=True)
    except OSError:
        return None
    finally:
        os.close(fd)
