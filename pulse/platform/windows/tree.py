"""A command and its descendants, contained: the tree is exactly the members of a job.

Windows has no signals. A request to stop is a console break, and KILL is termination.
"""

import _winapi
import msvcrt
import os
import signal
import sys
import threading
from collections.abc import Iterable
from contextlib import ExitStack

from pulse.platform.model import Event, Inbox, Launch, Process, Source, Tree
from pulse.platform.windows import api, console, jobs, spawn, stopping, streams, table

assert sys.platform == "win32"

_KILL = 9


class WindowsTree:
    _current: "WindowsTree | None" = None

    def __init__(self, launch: Launch, inbox: Inbox) -> None:
        self.pipes: list[streams.PipeSource] = []
        self.seen: set[int] = set()
        self.job = jobs.JobObject(stopping.myself())
        try:
            with ExitStack() as theirs:
                stdio = self._connect(launch, theirs)
                self.root, self._handle = spawn.create(launch, stdio, self.job)
        except OSError:
            self._let_go()
            raise
        threading.Thread(target=self._await_exit, args=(inbox,), daemon=True).start()

    @property
    def sources(self) -> list[Source]:
        return list(self.pipes)

    def members(self) -> list[Process]:
        # One that ended as we looked may have started another, which is in the next listing.
        while pids := self.job.pids():
            found = table.programs(pids)
            if found or pids == self.job.pids():
                self.seen = {process.pid for process in found}
                return _with_guardians(sorted(found, key=lambda each: int(each.started)))
        return []

    def resize(self) -> None:
        pass

    def usage(self) -> tuple[float, int]:
        return self.job.cpu_s(), table.memory(self._handle).peak

    def close(self) -> None:
        """This kills whatever is left, unless the job has been told to spare it."""
        WindowsTree._current = None
        self._let_go()

    def _let_go(self) -> None:
        self.job.close()
        for pipe in self.pipes:
            pipe.hang_up()

    def _connect(self, launch: Launch, theirs: ExitStack) -> tuple[int, int, int]:
        outputs = []
        for stream in (1,) if launch.merged else (1, 2):
            ours, handle = streams.output_pipe()
            theirs.callback(api.CloseHandle, handle)
            self.pipes.append(streams.PipeSource(ours, stream))
            outputs.append(handle)
        stdin = os.dup(0) if launch.stdin else os.open(os.devnull, os.O_RDONLY)
        theirs.callback(os.close, stdin)
        return msvcrt.get_osfhandle(stdin), outputs[0], outputs[-1]

    def _await_exit(self, inbox: Inbox) -> None:
        # The handle stays open, so that the pid, which also names the group, stays ours.
        _winapi.WaitForSingleObject(self._handle, _winapi.INFINITE)
        inbox.put(Event("exited", _winapi.GetExitCodeProcess(self._handle)))


def start(launch: Launch, inbox: Inbox) -> Tree:
    """Start the command, or raise OSError. Its exit will arrive in `inbox`."""
    WindowsTree._current = WindowsTree(launch, inbox)
    return WindowsTree._current


def current() -> WindowsTree | None:
    """The tree that this process is supervising. There is never more than one at a time."""
    return WindowsTree._current


def send(members: Iterable[Process], name: str) -> None:
    """Do what is nearest to the signal `name`. Nothing is near to STOP and CONT."""
    asked = list(members)
    if name == "KILL":
        kill(asked)
    elif name not in ("STOP", "CONT") and not _ask_to_stop(asked):
        # Nobody heard, so the grace period would be a wait for nothing.
        for member in asked:
            table.send(member, signal.SIGTERM)


def kill(members: Iterable[Process]) -> None:
    doomed, tree = list(members), current()
    if tree and doomed and tree.seen <= {member.pid for member in doomed}:
        # In one step, with any child started since the list was made.
        tree.job.terminate(128 + _KILL)
    for member in doomed:
        table.send(member, _KILL)


def _ask_to_stop(members: list[Process]) -> bool:
    tree = current()
    heard = bool(tree and console.send_break(tree.root, [member.pid for member in members]))
    # A pulse inside the run has given its own command another group, and must pass the word on.
    supervisors = [member for member in members if stopping.request(member)]
    return heard or bool(supervisors)


def _with_guardians(members: list[Process]) -> list[Process]:
    """Give each orphan of a run within this one to its supervisor, as Linux does.

    That is how the orphans of a service are known to be the service's.
    """
    pids = {member.pid for member in members}
    if all(member.parent in pids for member in members[1:]):
        return members
    # Oldest first, so the innermost supervisor has the last word.
    guardians = {pid: member.pid for member in members for pid in jobs.supervised_by(member)}
    return [
        each if each.parent in pids else each._replace(parent=guardians.get(each.pid, each.parent))
        for each in members
    ]
