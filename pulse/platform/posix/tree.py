"""A command and its descendants, contained.

On Linux the supervisor adopts every orphan, so the tree is exactly its descendants. Elsewhere
orphans go to init, and are found by a `processes.Tracer`.
"""

import os
import resource  # noqa: F401 (`os.wait4` would load it only after the command has started)
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from pulse.platform import processes
from pulse.platform.model import Event, Inbox, Launch, Process, Source, Tree
from pulse.platform.posix.spawn import spawn
from pulse.platform.posix.streams import PipeSource
from pulse_io.hints import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pulse.platform.posix.terminal import Terminal

#: Of a core. A build forks all the time.
_LOOKING_SHARE = 0.03


def start(launch: Launch, inbox: Inbox) -> Tree:
    """Start the command, or raise OSError. Its exit will arrive in `inbox`."""
    return PosixTree(launch, inbox)


class PosixTree:
    def __init__(self, launch: Launch, inbox: Inbox) -> None:
        self._tracer = None
        if not processes.adopt_orphans():
            self._tracer = processes.Tracer(launch.marker, processes.myself())
            self._tracer.rule_out_present()
        self._terminal: Terminal | None = None
        self._cpu_s, self._largest = 0.0, 0
        self.sources: list[Source] = []
        stdio = self._connect_terminal(launch) if launch.pty else self._connect_pipes(launch)
        self._keyboard = self._terminal and self._terminal.keyboard
        try:
            self.root = spawn(launch, stdio, in_our_session=bool(self._keyboard))
        finally:
            for fd in set(stdio) - {0, 1, 2}:
                os.close(fd)
        if self._tracer:  # The command leads a session, or else shares ours.
            self._tracer.members(sessions=(self.root, os.getpid()))
        threading.Thread(target=self._reap, args=(inbox,), daemon=True).start()
        if self._tracer and hasattr(select, "kqueue"):
            threading.Thread(target=_follow_forks, args=(self.members,), daemon=True).start()
        if self._terminal and launch.keys_pipe:
            self._terminal.listen_at(launch.keys_pipe)
        if self._terminal and launch.stdin:
            self._terminal.pass_input()

    def members(self) -> list[Process]:
        if not self._tracer:
            return processes.descendants(os.getpid())
        # A member may have forked and gone between our listing and our asking.
        return self._tracer.members() or self._tracer.members()

    def resize(self) -> None:
        if self._terminal:
            self._terminal.match_size()

    def usage(self) -> tuple[float, int]:
        return self._cpu_s, self._largest

    def _connect_pipes(self, launch: Launch) -> tuple[int, int, int]:
        stdin = 0 if launch.stdin else os.open(os.devnull, os.O_RDONLY)
        if launch.stdout == "ours":
            return stdin, 1, 2 if launch.merged else self._pipe(2)
        stdout = self._pipe(1)
        return stdin, stdout, stdout if launch.merged else self._pipe(2)

    def _connect_terminal(self, launch: Launch) -> tuple[int, int, int]:
        from pulse.platform.posix.terminal import Terminal

        self._terminal = terminal = Terminal()
        apart = launch.stdout == "pipe"
        self.sources.append(PipeSource(terminal.master, 2 if apart else 1))
        return terminal.slave, self._pipe(1) if apart else terminal.slave, terminal.slave

    def _pipe(self, stream: int) -> int:
        ours, theirs = os.pipe()
        self.sources.append(PipeSource(ours, stream))
        return theirs

    def _reap(self, inbox: Inbox) -> None:
        with suppress(ChildProcessError):
            while True:
                pid, status, usage = os.wait4(-1, os.WUNTRACED if self._keyboard else 0)
                if os.WIFSTOPPED(status):
                    self._stopped(pid, os.WSTOPSIG(status))
                    continue
                self._cpu_s += usage.ru_utime + usage.ru_stime
                unit = 1 if sys.platform == "darwin" else 1024
                self._largest = max(self._largest, usage.ru_maxrss * unit)
                if pid == self.root:
                    self._exited(inbox, os.waitstatus_to_exitcode(status))

    def _stopped(self, pid: int, number: int) -> None:
        """When Ctrl+Z has stopped the command, the front must stop too, for its shell to see."""
        assert self._terminal
        # Some editors answer the key with a plain STOP.
        if pid == self.root and (self._terminal.took_suspend_key() or number == signal.SIGTSTP):
            self._terminal.suspend_front()

    def _exited(self, inbox: Inbox, code: int) -> None:
        by_interrupt = code in (-signal.SIGINT, 128 + signal.SIGINT)
        if by_interrupt and self._keyboard and self._keyboard.interrupted:
            inbox.put(Event("interrupt", signal.SIGINT))  # No failure, to count or to retry.
        inbox.put(Event("exited", code))


def _follow_forks(members: Callable[[], list[Process]]) -> None:
    """Look as soon as a member forks, while a daemon-to-be still has its parent.

    macOS says that a process has forked, but not who the child is.
    """
    bsd: Any = select
    with suppress(OSError):
        queue, watched = bsd.kqueue(), set[int]()
        flags = bsd.KQ_EV_ADD | bsd.KQ_EV_CLEAR
        while True:
            began = time.thread_time()
            pids = {member.pid for member in members()}
            for pid in pids - watched:
                event = bsd.kevent(pid, bsd.KQ_FILTER_PROC, flags, bsd.KQ_NOTE_FORK)
                with suppress(OSError):  # It has ended.
                    queue.control([event], 0)
            time.sleep((time.thread_time() - began) / _LOOKING_SHARE)
            # A new member may have forked before it was watched.
            queue.control(None, 256, 0 if pids - watched else 1)
            watched = pids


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
        if leader.group == leader.pid > 1 and processes.send(leader, 0):
            with suppress(OSError):
                os.killpg(leader.group, signal.SIGKILL)
    send(doomed, "KILL")
