"""How some files and folders are used during a stretch of time. Only Linux tells.

It never tells by whom, so all that is known of a user is what lies between an open and its close.
"""

import os
import struct
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from pulse.platform.evidence.linux import procfs

#: From <sys/inotify.h>.
ACCESS, MODIFY, CLOSE_WRITE, CLOSE_NOWRITE, OPEN = 0x1, 0x2, 0x8, 0x10, 0x20
DELETE_SELF, MOVE_SELF, _OVERFLOW, _ONESHOT = 0x400, 0x800, 0x4000, 1 << 31
#: A file that was mapped into memory shows only its close.
_READ = ACCESS | CLOSE_NOWRITE
_CLOSE, _CHANGE = CLOSE_WRITE | CLOSE_NOWRITE, MODIFY | DELETE_SELF | MOVE_SELF
#: A watch, a mask, a cookie, and the length of the name that follows.
_EVENT = struct.Struct("iIII")
_MOST_WATCHES = 1000


class Use(NamedTuple):
    """A stretch in which a file was open, or a change that was made outside of one."""

    read: bool = False
    changed: bool = False
    writable: bool = False
    #: More than one had it open, so whoever read it need not be the one who changed it.
    shared: bool = False


class FileUses:
    """It starts to watch when it is made. Of a folder it notes one read, of it or a file in it."""

    def __init__(self, root: str, files: Collection[str], folders: Collection[str]) -> None:
        self._root, self._fd = root, -1
        self._watched: dict[int, str] = {}
        if sys.platform != "linux" or not 0 < len(files) + len(folders) <= _MOST_WATCHES:
            return
        try:
            import ctypes
        except ImportError:  # Python can be built without it.
            return
        libc = ctypes.CDLL(None)
        self._fd = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        for name in (*files, *folders):
            mask = _READ | (_ONESHOT if name in folders else OPEN | _CLOSE | _CHANGE)
            path = os.fsencode(os.path.join(root, name))
            if (watch := libc.inotify_add_watch(self._fd, path, ctypes.c_uint32(mask))) >= 0:
                self._watched[watch] = name

    def stop(self) -> dict[str, list[Use]]:
        """The uses of each, in order. One of which the system did not tell is left out."""
        if self._fd < 0:
            return {}
        events: dict[int, list[int]] = {watch: [] for watch in self._watched}
        with open(self._fd, "rb", buffering=0) as queue:
            for watch, mask in _events(queue.read(1 << 20) or b""):
                events.setdefault(watch, []).append(mask)
        found = {name: self._uses(name, events[watch]) for watch, name in self._watched.items()}
        if _OVERFLOW in events.get(-1, ()):  # What came first still shows who writes a file.
            return {name: uses for name, uses in found.items() if any(use.changed for use in uses)}
        return found

    def _uses(self, name: str, events: list[int]) -> list[Use]:
        uses = uses_in(events)
        in_place = any(use.read and use.changed for use in uses)
        # A server that opened it before we watched writes with no open of its own.
        if in_place and _is_open(os.path.join(self._root, name)):
            return [use._replace(shared=True) for use in uses]
        return uses


def uses_in(events: Iterable[int]) -> list[Use]:
    """From the masks of one file's events."""
    uses, seen, opened, closed = [], 0, 0, 0
    for mask in events:
        seen |= mask
        opened, closed = opened + bool(mask & OPEN), closed + bool(mask & _CLOSE)
        if closed >= opened:
            uses.append(_use(seen, opened))
            seen = opened = closed = 0
    return [*uses, _use(seen, opened)] if opened else uses


def _use(seen: int, opened: int) -> Use:
    changed, only_read = bool(seen & _CHANGE), bool(seen & CLOSE_NOWRITE)
    return Use(bool(seen & _READ), changed, not only_read, opened > 1 or (changed and only_read))


def _is_open(path: str) -> bool:
    tables = (f"/proc/{pid}/fd" for pid in procfs.numbers("/proc"))
    links = (procfs.link(f"{table}/{fd}") for table in tables for fd in procfs.numbers(table))
    return os.path.realpath(path) in links


def _events(data: bytes) -> Iterator[tuple[int, int]]:
    at = 0
    while at < len(data):
        watch, mask, _, length = _EVENT.unpack_from(data, at)
        yield watch, mask
        at += _EVENT.size + length
