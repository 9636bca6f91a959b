"""Which of some files and folders are read during a stretch of time. Only Linux tells."""

import os
import struct
import sys
from collections.abc import Collection

#: inotify's IN_ACCESS, and IN_CLOSE_NOWRITE for a file that was mapped into memory.
_IN_READ = 0x1 | 0x10
_IN_ONESHOT = 1 << 31
#: A watch, a mask, a cookie, and the length of the name that follows.
_EVENT = struct.Struct("iIII")
_MOST_WATCHES = 1000


class FileReads:
    """It starts to watch when it is made. Reading a folder's own files is reading the folder."""

    def __init__(self, root: str, names: Collection[str]) -> None:
        self._fd = -1
        self._watched: dict[int, str] = {}
        if sys.platform != "linux" or not 0 < len(names) <= _MOST_WATCHES:
            return
        try:
            import ctypes
        except ImportError:  # Python can be built without it.
            return
        libc = ctypes.CDLL(None)
        self._fd = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        # One event is enough, so a job that reads a lot pays nothing.
        mask = ctypes.c_uint32(_IN_READ | _IN_ONESHOT)
        for name in names:
            watch = libc.inotify_add_watch(self._fd, os.fsencode(os.path.join(root, name)), mask)
            if watch >= 0:
                self._watched[watch] = name

    def stop(self) -> dict[str, bool]:
        """Whether anybody has read each. One that could not be watched is left out."""
        if self._fd < 0:
            return {}
        with open(self._fd, "rb", buffering=0) as queue:
            events, at, read = queue.read(1 << 20) or b"", 0, set()
        while at < len(events):
            watch, mask, _, length = _EVENT.unpack_from(events, at)
            read |= {watch} if mask & _IN_READ else set()
            at += _EVENT.size + length
        return {name: watch in read for watch, name in self._watched.items()}
