"""Follow a connection or a pipe to a process on this machine that is not one of those sampled."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from pulse.platform.evidence.linux import procfs
from pulse.platform.evidence.linux.descriptors import Descriptors
from pulse.platform.evidence.model import ProcessSample, Target, Thread
from pulse.platform.linux import command_line_of_entry

_MOST_FOLLOWED = 4


class PostgresSession(NamedTuple):
    """A PostgreSQL backend, whose title tells any user what it is doing."""

    pid: int
    database: str
    #: The client's port, or 0 for a Unix socket.
    port: int
    state: str


def session(pid: int, title: str) -> PostgresSession | None:
    found = re.fullmatch(r"postgres: .*?(\S+) (?:\S+\((\d+)\)|\[local\]) (.+?) *", title)
    return PostgresSession(pid, found[1], int(found[2] or 0), found[3]) if found else None


class FarEnds:
    def __init__(self, files: Descriptors, sample: Callable[[int], ProcessSample | None]) -> None:
        self._files, self._sample = files, sample
        self._followed = 0

    def add_to(self, process: ProcessSample) -> ProcessSample:
        threads = (
            each._replace(targets=tuple(self._follow(process.pid, each, t) for t in each.targets))
            for each in process.threads
        )
        return process._replace(threads=tuple(threads))

    def _follow(self, pid: int, thread: Thread, target: Target) -> Target:
        # An event loop has pipes of its own, which are not worth the search.
        awaited = thread.state == "blocked" or pid not in target.peers
        if target.kind == "pipe" and target.peers and target.inode and awaited:
            far = target.name != "a pipe" and self._files.socket(pid, target.inode).peer
            link = f"socket:[{far}]" if far else f"pipe:[{target.inode}]"
            return target._replace(shared=self._files.is_open_outside(link))
        if target.kind != "connection" or not (far := self._files.socket(pid, target.inode).peer):
            return target
        waiting = (one for one in self._sessions if one.state.endswith(" waiting"))
        if waiter := next((one for one in waiting if self._is_of(one, pid, target.inode)), None):
            return self._database_lock(target, waiter)
        if target.peers or self._followed >= _MOST_FOLLOWED:
            return target
        self._followed += 1
        owner = self._files.search(lambda _pid, _fd, link: link == f"socket:[{far}]")
        return target._replace(remote=self._sample(owner[0]) if owner else None)

    @cached_property
    def _sessions(self) -> list[PostgresSession]:
        titles = (
            (pid, " ".join(command_line_of_entry(pid)).strip()) for pid in procfs.numbers("/proc")
        )
        return [found for pid, title in titles if (found := session(pid, title))]

    def _is_of(self, one: PostgresSession, pid: int, inode: int) -> bool:
        socket = self._files.socket(pid, inode)
        if one.port:
            return socket.port == one.port
        # The descriptors of a server that another user runs are closed to us.
        theirs = list(filter(None, self._files.links(one.pid).values()))
        return f"socket:[{socket.peer}]" in theirs if theirs else ".s.PGSQL." in socket.name

    def _database_lock(self, target: Target, waiter: PostgresSession) -> Target:
        """Titles do not say who has the lock, but it is nearly always an open transaction."""
        idle = [
            one
            for one in self._sessions
            if one.database == waiter.database and one.state.startswith("idle in transaction")
        ]
        ours = {
            pid: one
            for pid, inode in self._files.sockets()
            for one in idle
            if self._is_of(one, pid, inode)
        }
        holder = next(iter([*ours.values(), *idle]), None)
        return target._replace(
            kind="database",
            name=f"{waiter.state.removesuffix(' waiting')} in database {waiter.database}",
            peers=tuple(ours),
            holder=f"session {holder.pid}" if holder else "",
        )
