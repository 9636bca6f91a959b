"""The pipe through which `pulse send` types at a run's terminal. Only its owner can open it."""

import errno
import fcntl
import os
import stat
import termios
import threading
import time
from contextlib import suppress

from pulse.platform.posix.streams import wait_for, write_patiently


def listen(path: str, terminal: int) -> None:
    """In the supervisor. Without a pipe the run goes on, and `send` says that it cannot type."""

    def copy() -> None:
        with suppress(OSError):
            while keys := os.read(pipe, 4096):
                write_patiently(terminal, keys)

    with suppress(OSError):
        os.mkfifo(path, 0o600)
        pipe = os.open(path, os.O_RDWR)  # As a writer too, or it would end with each sender.
        threading.Thread(target=copy, daemon=True).start()


def send(path: str, keys: bytes, within: float) -> None:
    """Return once the supervisor has taken them. Raises OSError."""
    deadline = time.monotonic() + within
    pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        info = os.fstat(pipe)
        if not stat.S_ISFIFO(info.st_mode) or info.st_uid != os.geteuid():
            raise PermissionError(errno.EACCES, "it is another user's")
        while keys or any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))):
            if time.monotonic() > deadline:
                raise TimeoutError(errno.ETIMEDOUT, "it is not reading its input")
            if keys and wait_for(writable=[pipe], within=0.1):
                keys = keys[os.write(pipe, keys[:512]) :]
            else:
                time.sleep(0.005)
    finally:
        os.close(pipe)
