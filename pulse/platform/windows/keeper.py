"""Holds the far end of the pipes of processes that `--keep-background` spared.

Without a reader their next write would fail. A POSIX supervisor stays behind for this; here
the supervisor is the process that the caller waits for, so it hands the pipes on.
"""

import _winapi
import os
import sys
import threading
from contextlib import suppress

from pulse.base.installation import own_command
from pulse.platform.model import DETACHED
from pulse.platform.windows import streams
from pulse_io.files import open_regular, write_all

assert sys.platform == "win32"

#: Past this size the log takes no more, though the pipes are still read.
_LARGEST_LOG = 1 << 30


def hand_over(pipes: list[int], log: str | None) -> None:
    from subprocess import DEVNULL, STARTUPINFO, Popen

    for pipe in pipes:
        os.set_handle_inheritable(pipe, True)
    with suppress(OSError):  # The run is over, and its result stands either way.
        Popen(
            own_command("platform.windows.keeper", DETACHED, log or "", *map(str, pipes)),
            # A process keeps its current folder from being deleted.
            cwd=os.path.dirname(sys.executable),
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=DEVNULL,
            startupinfo=STARTUPINFO(lpAttributeList={"handle_list": pipes}),
            creationflags=_winapi.CREATE_NO_WINDOW,
        )


def main() -> None:
    _, log, *pipes = sys.argv[1:]
    writing = threading.Lock()

    def drain(source: streams.PipeSource) -> None:
        while chunk := source.read():
            with writing, suppress(OSError):
                _append(log, chunk)

    for pipe in pipes:
        threading.Thread(target=drain, args=(streams.PipeSource(int(pipe), 1),)).start()


def _append(log: str, chunk: bytes) -> None:
    # Opened for each write, since an open file could not be removed by `pulse clean`.
    fd = open_regular(log, os.O_WRONLY | os.O_APPEND)
    try:
        if os.fstat(fd).st_size < _LARGEST_LOG:
            write_all(fd, chunk)
    finally:
        os.close(fd)
