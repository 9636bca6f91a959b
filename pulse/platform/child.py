"""Another pulse process: one request goes down its stdin, and JSON lines come back.

Neither end starts a thread on POSIX, since either may go on to fork a supervisor.
"""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pulse.base.installation import own_command
from pulse.platform import processes, system
from pulse.platform.model import Message


class Child:
    def __init__(
        self, role: str, request: object, *words: str, cwd: str, env: Mapping[str, str] | None
    ) -> None:
        """Call `main()` of the module `pulse.<role>`, with `words` on its command line."""
        self._process = system.start_apart(own_command(role, *words), cwd, env)
        self.pid, self.ended = self._process.pid, False
        self._identity, self._unread = processes.inspect(self.pid), b""
        assert self._process.stdin
        with suppress(OSError):  # If it has died already, its silence says so.
            system.write_patiently(self._process.stdin.fileno(), _line(request))

    def messages(self, within: float | None) -> Iterator[Message]:
        """What it says until it ends, or the time is up. The next call goes on from there."""
        deadline = time.monotonic() + (float("inf") if within is None else within)
        assert self._process.stdout
        while not self.ended:
            if b"\n" in self._unread:
                line, self._unread = self._unread.split(b"\n", 1)
                with suppress(ValueError, TypeError):  # A sitecustomize may print anything.
                    yield dict(json.loads(line))
            elif not system.readable(fd := self._process.stdout.fileno(), deadline):
                return
            elif chunk := os.read(fd, 1 << 16):
                self._unread += chunk
            else:
                self.close()

    def stop(self) -> None:
        if self._identity and not self.ended:
            system.request_stop(self._identity)

    def close(self) -> None:
        """Hang up, and wait for it to exit."""
        self.ended = True
        with self._process:
            pass

    def leave(self) -> None:
        """Let it run on unheard. A thread waits for it, so fork no more after this."""
        threading.Thread(target=self.close, daemon=True).start()


def request() -> Any:
    """In the child: what its parent asked for."""
    return json.loads(sys.stdin.buffer.readline())


def send(message: Message) -> None:
    """In the child: say something to a parent that may have left."""
    with suppress(OSError):
        system.write_patiently(1, b"\n" + _line(message))


def stop_with_parent() -> None:
    """In the child: act as if asked to stop once the parent hangs up, or dies."""

    def look(deadline: float) -> None:
        if system.readable(0, deadline):
            system.request_stop(processes.myself())

    if sys.platform == "win32":
        threading.Thread(target=look, args=(float("inf"),), daemon=True).start()
    else:
        import fcntl

        signal.signal(signal.SIGIO, lambda *_: look(0))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGIO])
        fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
        look(0)  # It may have gone before we asked to be told.


def _line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"
