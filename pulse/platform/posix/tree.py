"""A command and its descendants, contained.

On Linux the supervisor adopts every orphan, so the tree is exactly its descendants. Elsewhere
orphans go to init, and are traced by process group, by having been seen, and by a marker.
"""

import os
import resource  # noqa: F401 (`os.wait4` would load it only after the command has started)
import signal
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress

from pulse.platform import processes
from pulse.platform.model import Event, Inbox, Launch, Process, Source, Tree
from pulse.platform.posix.spawn import spawn
from pulse.platform.posix.streams import PipeSource


def start(launch: Launch, inbox: Inbox) -> Tree:
    """Start the command, or raise OSError. Its exit will arrive in `inbox`."""
    return PosixTree(launch, inbox)


class PosixTree:
    def __init__(self, launch: Launch, inbox: Inbox) -> None:
        self._marker = launch.marker
        self._adopts = processes.adopt_orphans()
        self._terminal: int | None = None
        self._cpu_s, self._largest = 0.0, 0
        self.sources: list[Source] = []
        stdio = self._connect_terminal(launch) if launch.pty else self._connect_pipes(launch)
        try:
            self.root = spawn(launch, stdio)
        finally:
            for fd in set(stdio) - {0}:
                os.close(fd)
        self._seen = [root] if (root := processes.inspect(self.root)) else []
        threading.Thread(target=self._reap, args=(inbox,), daemon=True).start()
        if self._terminal is not None and launch.stdin:
            from pulse.platform.posix import terminal

            terminal.pass_input(self._terminal)

    def members(self) -> list[Process]:
        if self._adopts:
            return processes.descendants(os.getpid())
        self._seen = processes.traced(self._marker, self._seen, group=self.root)
        return self._seen

    def resize(self) -> None:
        if self._terminal is not None:
            from pulse.platform.posix import terminal

            terminal.match_size(self._terminal)

    def usage(self) -> tuple[float, int]:
        return self._cpu_s, self._largest

    def _connect_pipes(self, launch: Launch) -> tuple[int, int, int]:
        pipes = {stream: os.pipe() for stream in ((1,) if launch.merged else (1, 2))}
        self.sources += [PipeSource(ours, stream) for stream, (ours, _) in pipes.items()]
        stdin = 0 if launch.stdin else os.open(os.devnull, os.O_RDONLY)
        return stdin, pipes[1][1], pipes.get(2, pipes[1])[1]

    def _connect_terminal(self, launch: Launch) -> tuple[int, int, int]:
        from pulse.platform.posix import terminal

        self._terminal, theirs = terminal.open_terminal(typed_at=launch.stdin and os.isatty(0))
        self.sources.append(PipeSource(self._terminal, 1))
        return theirs, theirs, theirs

    def _reap(self, inbox: Inbox) -> None:
        with suppress(ChildProcessError):
            while True:
                pid, status, usage = os.wait4(-1, 0)
                self._cpu_s += usage.ru_utime + usage.ru_stime
                unit = 1 if sys.platform == "darwin" else 1024
                self._largest = max(self._largest, usage.ru_maxrss * unit)
                if pid == self.root:
                    inbox.put(Event("exited", os.waitstatus_to_exitcode(status)))


def send(members: Iterable[Process], name: str) -> None:
    """Send a signal, named without its `SIG`."""
    number = signal.Signals[f"SIG{name}"]
    signalled = [member for member in members if processes.send(member, number)]
    if name not in ("STOP", "CONT", "KILL"):
        # A stopped process cannot run its handler, and would sleep through the grace period.
        send(signalled, "CONT")


def kill(members: Iterable[Process]) -> None:
    doomed = list(members)
    # A group is killed in one step, with any child forked since the list was made.
    # While its leader is one of ours, the group's id cannot have passed to a stranger.
    for leader in doomed:
        if leader.group == leader.pid and processes.send(leader, 0):
            with suppress(OSError):
                os.killpg(leader.group, signal.SIGKILL)
    send(doomed, "KILL")
