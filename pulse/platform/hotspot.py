"""The socket through which a JVM on Linux takes commands, as it does from jcmd."""

import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress

REACHABLE = sys.platform == "linux"
_LONGEST_REPLY = 1 << 24


def thread_dump(pid: int, send_quit: Callable[[], None], deadline: float) -> bytes:
    """Raises OSError."""
    assert sys.platform == "linux"
    path = f"/tmp/.java_pid{pid}"
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(max(deadline - time.monotonic(), 0.001))
        if link.connect_ex(path):
            # A JVM that finds this file on QUIT opens its socket, where otherwise it would print.
            request = f"/tmp/.attach_pid{pid}"
            os.close(os.open(request, os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600))
            try:
                send_quit()
                while link.connect_ex(path):
                    if time.monotonic() > deadline:
                        raise TimeoutError("timed out")
                    time.sleep(0.01)
            finally:
                with suppress(OSError):
                    os.unlink(request)
        peer = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        if int.from_bytes(peer[:4], sys.byteorder) != pid:
            raise OSError(f"{path} belongs to another process")
        link.sendall(b"1\0threaddump\0\0\0\0")
        with link.makefile("rb") as reply:
            return reply.read(_LONGEST_REPLY)
