"""File locks, and who holds them."""

from collections.abc import Iterator
from typing import NamedTuple


class Lock(NamedTuple):
    #: FLOCK, POSIX or OFDLCK.
    style: str
    exclusive: bool
    #: Whoever took it, who may have ended since. -1 for a lock that belongs to an open file.
    pid: int
    device: tuple[int, int]
    inode: int


def held(table: str) -> Iterator[Lock]:
    """Read /proc/locks, or the `lock:` lines of an fdinfo file. Waiters are left out."""
    for line in table.splitlines():
        try:
            _, style, _, mode, pid, file, _, _ = line.removeprefix("lock:").split()
            major, minor, inode = file.split(":")
            device = (int(major, 16), int(minor, 16))
            lock = Lock(style, mode == "WRITE", int(pid), device, int(inode))
        except ValueError:
            continue
        if style in ("FLOCK", "POSIX", "OFDLCK"):
            yield lock


def rivals(on_file: list[Lock], own: list[Lock], pid: int) -> list[Lock]:
    """The locks on one file that stand in the way of a process which has `own` through it.

    An inherited lock is listed under the parent's pid, but is the child's own as well.
    """
    return [lock for lock in on_file if lock not in own and lock.pid != pid]


def device_of(mountinfo: str, mount: str) -> tuple[int, int] | None:
    """A mount's device as locks name it. On btrfs and overlays, `stat` gives another."""
    for line in mountinfo.splitlines():
        if line.startswith(f"{mount} "):
            major, minor = line.split()[2].split(":")
            return int(major), int(minor)
    return None
