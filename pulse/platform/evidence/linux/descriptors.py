"""What a file descriptor refers to, and who is at its other end."""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice

from pulse.platform.evidence.linux import locks, procfs, timeouts
from pulse.platform.evidence.linux.sockets import Socket, Tables
from pulse.platform.evidence.model import Kind, Target
from pulse.platform.linux import command_line_of_entry, inspect_entry

_MOST_DESCRIPTORS = 4096
_HOLDER_SEARCH_S = 0.05
_ANONYMOUS: dict[str, Kind] = {
    "[eventfd]": "wakeup",
    "[signalfd]": "signal",
    "[pidfd]": "child",
    "[fanotify]": "watch",
}


class Descriptors:
    """The open files of some processes at one moment. Each table is read when first needed."""

    def __init__(self, pids: Iterable[int]) -> None:
        self._pids = list(pids)
        self._links: dict[int, dict[int, str]] = {}
        self._sockets: dict[str, Tables] = {}

    def links(self, pid: int) -> dict[int, str]:
        if pid not in self._links:
            fds = procfs.numbers(f"/proc/{pid}/fd")[:_MOST_DESCRIPTORS]
            self._links[pid] = {fd: procfs.link(f"/proc/{pid}/fd/{fd}") for fd in fds}
        return self._links[pid]

    def target(self, pid: int, fd: int, writing: bool = False) -> Target:
        link = self.links(pid).get(fd) or procfs.link(f"/proc/{pid}/fd/{fd}")
        target = self._identify(pid, fd, link)
        return target._replace(fd=fd, writing=writing or target.writing)

    def polled(self, pid: int, fd: int, writing: bool, depth: int = 0) -> list[Target]:
        """What polling this descriptor waits for: one thing, or all of an epoll set."""
        if self.links(pid).get(fd) == "anon_inode:[eventpoll]" and depth < 3:
            return [
                target
                for member, output in _epoll_set(_info(pid, fd))
                for target in self.polled(pid, member, output, depth + 1)
            ]
        target = self.target(pid, fd, writing)
        # `tail -f` and asyncio watch what they write to, only to learn when the reader has gone.
        return [target] if target.writing == writing else []

    def _identify(self, pid: int, fd: int, link: str) -> Target:
        family, _, rest = link.partition(":")
        if family == "socket":
            return self._socket(pid, int(rest.strip("[]")))
        if family == "pipe":
            return self._pipe(pid, fd, Target("pipe", "a pipe", inode=int(rest.strip("[]"))))
        if family == "anon_inode":
            return self._anonymous(pid, fd, rest)
        if link.endswith("/ptmx"):
            slave = "/dev/pts/" + procfs.field(_info(pid, fd), "tty-index")
            return Target("pipe", "a pseudo-terminal", peers=self._owners(slave))
        # /dev/ttyS0 and /dev/ttyUSB0 are serial lines, with a device at the other end.
        if link.rstrip("0123456789") in ("/dev/tty", "/dev/pts/", "/dev/console"):
            return Target("terminal", link, mode=timeouts.terminal_mode(pid, link))
        if is_fifo(f"/proc/{pid}/fd/{fd}"):
            return self._pipe(pid, fd, Target("fifo", link))
        return Target("other", link)

    def _anonymous(self, pid: int, fd: int, name: str) -> Target:
        if name == "inotify":
            watches = _info(pid, fd).count("inotify wd:")
            return Target("watch", self._watched(pid, fd)) if watches else Target("wakeup")
        if name == "[timerfd]":
            armed = procfs.field(_info(pid, fd), "it_value") != "(0, 0)"
            return Target("timer" if armed else "wakeup")
        return Target(_ANONYMOUS.get(name, "other"), name.strip("[]"))

    def _watched(self, pid: int, fd: int) -> str:
        """inotify lists only inodes. Name those that are open, or in the current folder."""
        lines = [line for line in _info(pid, fd).splitlines() if line.startswith("inotify wd:")]
        inodes = {int(line.split()[2].removeprefix("ino:"), 16) for line in lines}
        known = {_inode(pid, n): link for n, link in self.links(pid).items() if link[:1] == "/"}
        folder = procfs.link(f"/proc/{pid}/cwd")
        try:
            with os.scandir(folder) as entries:
                known |= {e.inode(): e.path for e, _ in zip(entries, range(1000), strict=False)}
            known[os.stat(folder).st_ino] = folder
        except OSError:
            pass
        names = sorted(known[inode] for inode in inodes if inode in known)[:2]
        others = len(inodes) - len(names)
        if not names:
            return "a file or folder" if others == 1 else f"{others} files or folders"
        return ", ".join(names) + (f" and {others} more" if others else "")

    def socket(self, pid: int, inode: int) -> Socket:
        return self._tables(pid).find(inode)

    def sockets(self) -> Iterator[tuple[int, int]]:
        """The pid and the inode of each socket that these processes have open."""
        for link, ends in list(self._holders.items()):
            if link.startswith("socket:"):
                yield from ((pid, int(link[8:-1])) for pid, _ in ends)

    def _tables(self, pid: int) -> Tables:
        return self._sockets.setdefault(procfs.link(f"/proc/{pid}/ns/net"), Tables(pid))

    def _socket(self, pid: int, inode: int) -> Target:
        found = self.socket(pid, inode)
        peers = self._owners(f"socket:[{found.peer}]")
        traffic = self._tables(pid).traffic.get(inode) if found.port else None
        return Target(found.kind, found.name, inode=inode, peers=peers, traffic=traffic)

    def _pipe(self, pid: int, fd: int, target: Target) -> Target:
        writing = _writes(pid, fd)
        ends = self._holders[self.links(pid).get(fd, "")]
        # A jobserver's pipe is open in every process of a build; a few of them tell enough.
        holders = (holder for holder, end in ends[:64] if _writes(holder, end) != writing)
        return target._replace(writing=writing, peers=tuple(dict.fromkeys(holders)))

    def _owners(self, link: str) -> tuple[int, ...]:
        return tuple(dict.fromkeys(pid for pid, _ in self._holders[link]))

    @cached_property
    def _holders(self) -> dict[str, list[tuple[int, int]]]:
        found = defaultdict(list)
        for pid in self._pids:
            for fd, link in self.links(pid).items():
                found[link].append((pid, fd))
        return found

    @cached_property
    def _locks(self) -> dict[int, list[locks.Lock]]:
        found = defaultdict(list)
        for lock in locks.held(procfs.text("/proc/locks")):
            found[lock.inode].append(lock)
        return dict(found)

    def lock(self, pid: int, fd: int) -> Target:
        """The lock that this process is queueing for."""
        rivals, own = self._rivals(pid, fd)
        # With no rival, it has the lock itself through another descriptor.
        others = [lock for lock in self._locks.get(_inode(pid, fd), ()) if lock not in own]
        return self._lock(pid, fd, rivals or others)

    def contested(self, pid: int) -> Iterator[Target]:
        """Open files that another process has locked. Those who poll for a lock look like this."""
        if not self._locks:
            return
        for fd, link in self.links(pid).items():
            if fd > 2 and link.startswith("/") and not link.startswith("/dev/pts"):
                rivals, own = self._rivals(pid, fd)
                # Readers share. They are in the way only of one that has begun to write.
                if not any(lock.exclusive for lock in own):
                    rivals = [lock for lock in rivals if lock.exclusive]
                if rivals:
                    yield self._lock(pid, fd, rivals)

    def contested_by_itself(self, pid: int) -> Iterator[Target]:
        """A database that it has open twice, and has locked for writing, as SQLite does."""
        links = self.links(pid)
        writing = {
            link.removesuffix("-shm")
            for fd, link in links.items()
            if link.startswith("/")
            and any(
                lock.exclusive and lock.pid == pid for lock in self._locks.get(_inode(pid, fd), ())
            )
        }
        for path in writing:
            if list(links.values()).count(path) > 1:
                yield Target("lock", path, peers=(pid,))

    def _rivals(self, pid: int, fd: int) -> tuple[list[locks.Lock], list[locks.Lock]]:
        if not (candidates := self._locks.get(_inode(pid, fd))):
            return [], []
        info = _info(pid, fd)
        mounts = procfs.text(f"/proc/{pid}/mountinfo")
        device = locks.device_of(mounts, procfs.field(info, "mnt_id"))
        own = list(locks.held(info))
        on_file = [lock for lock in candidates if device in (lock.device, None)]
        return locks.rivals(on_file, own, pid), own

    def _lock(self, pid: int, fd: int, rivals: list[locks.Lock]) -> Target:
        path = self.links(pid).get(fd, "a file")
        holders = [lock.pid for lock in sorted(rivals, key=lambda lock: not lock.exclusive)]
        holders = [holder for holder in holders if command_line_of_entry(holder)]
        if rivals and not holders:
            # It names no pid, or the pid of a `flock 9` that is long gone.
            holders = self.search(
                lambda pid, fd, link: link == path and any(locks.held(_info(pid, fd)))
            )
        command = " ".join(command_line_of_entry(holders[0])) if holders else ""
        return Target("lock", path, fd, peers=tuple(dict.fromkeys(holders)), holder=command)

    def is_open_outside(self, link: str) -> bool:
        """Whether another process has it too: inherited, sent over a socket, or through /proc."""
        return link in self._open_outside

    @cached_property
    def _open_outside(self) -> set[str]:
        ours = set(self._pids)
        return {link for pid, _, link in self._on_this_machine() if pid not in ours}

    def search(self, wanted: Callable[[int, int, str], bool]) -> list[int]:
        """The first process on this machine with such a descriptor, if one is found quickly."""
        return list(islice((each[0] for each in self._on_this_machine() if wanted(*each)), 1))

    def _on_this_machine(self) -> Iterator[tuple[int, int, str]]:
        """Open descriptors, for as long as is quick. The likeliest processes come first."""
        family = dict.fromkeys(self._pids)
        for pid in self._pids:
            while (process := inspect_entry(pid)) and (pid := process.parent) not in family:
                family[pid] = None
        deadline = time.thread_time() + _HOLDER_SEARCH_S
        for pid in family | dict.fromkeys(reversed(procfs.numbers("/proc"))):
            yield from ((pid, fd, link) for fd, link in self.links(pid).items())
            if pid not in family and time.thread_time() > deadline:
                return


def is_fifo(path: str) -> bool:
    try:
        return stat.S_ISFIFO(os.stat(path).st_mode)
    except OSError:
        return False


def _info(pid: int, fd: int) -> str:
    return procfs.text(f"/proc/{pid}/fdinfo/{fd}")


def _inode(pid: int, fd: int) -> int:
    # fdinfo first (Linux 5.14), because `stat` hangs with the file's server.
    if listed := procfs.field(_info(pid, fd), "ino"):
        return int(listed)
    try:
        return os.stat(f"/proc/{pid}/fd/{fd}").st_ino
    except OSError:
        return 0


def _writes(pid: int, fd: int) -> bool:
    return int(procfs.field(_info(pid, fd), "flags") or "0", 8) & os.O_ACCMODE == os.O_WRONLY


def _epoll_set(info: str) -> Iterator[tuple[int, bool]]:
    """Each descriptor that is waited for, and whether only for room to write."""
    readable, writable = 0x1, 0x4
    for line in info.splitlines()[:_MOST_DESCRIPTORS]:
        if line.startswith("tfd:"):
            _, fd, _, mask, *_ = line.split()
            if events := int(mask, 16):
                yield int(fd), events & (readable | writable) == writable
