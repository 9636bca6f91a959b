"""Timeouts that are set on a descriptor, and so do not show in the call that waits on it."""

import os
import socket
import termios
from typing import Literal

from pulse.platform.evidence.linux import procfs
from pulse.platform.linux import pid_of

_PIDFD_GETFD = 438


def of_socket(pid: int, fd: int, writing: bool) -> bool | None:
    """Only a copy of the descriptor shows it. None if that is refused, as in most containers."""
    import ctypes

    libc = ctypes.CDLL(None)
    try:
        process = os.pidfd_open(pid_of(pid))
    except (OSError, AttributeError):
        return None
    copy = libc.syscall(_PIDFD_GETFD, process, fd, 0)
    os.close(process)
    if copy < 0:
        return None
    # Not through a socket object, which may make the shared open file non-blocking.
    timeout, size = (ctypes.c_long * 2)(), ctypes.c_uint(16)
    option = socket.SO_SNDTIMEO if writing else socket.SO_RCVTIMEO
    libc.getsockopt(copy, socket.SOL_SOCKET, option, timeout, ctypes.byref(size))
    os.close(copy)
    return any(timeout)


def terminal_mode(pid: int, path: str) -> Literal["line", "secret", "keys", "timed", ""]:
    """What a read of this terminal waits for. `timed` is `stty min 0 time N`."""
    if path == "/dev/tty":  # To us that name means our own terminal.
        device = int(procfs.stat_field(pid, 7) or 0)
        path = f"/dev/pts/{os.minor(device)}" if os.major(device) == 136 else ""
    if not path.startswith("/dev/pts/"):  # To open a serial line can reset what is on it.
        return ""
    try:
        terminal = os.open(f"/proc/{pid}/root{path}", os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            *_, flags, _, _, characters = termios.tcgetattr(terminal)
        finally:
            os.close(terminal)
    except (OSError, termios.error):
        return ""
    if flags & termios.ICANON:
        return "line" if flags & termios.ECHO else "secret"
    return "keys" if characters[termios.VMIN] else "timed"
