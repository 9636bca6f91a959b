"""What `locks` needs, with the behaviour that flock has."""

import _winapi
import ctypes
import msvcrt
import os
import sys

from pulse.platform.windows import api
from pulse_io.files import refuse_link

assert sys.platform == "win32"

_SHARE_EVERYTHING, _OPEN_ALWAYS = 0x7, 4
_AT_ONCE, _EXCLUSIVE = 0x1, 0x2
_LOCKED = 33
#: Windows lets nobody else read a locked byte, so the one we lock is far past any file's end.
_FAR_AWAY = 1 << 30


def open_lock(path: str, flags: int = os.O_RDONLY) -> int:
    """Unlike `os.open`, this lets the file be removed while it is held, as a run's lock is."""
    access, how = _winapi.GENERIC_READ, _winapi.OPEN_EXISTING
    if flags & os.O_CREAT:
        refuse_link(path)
        access, how = access | _winapi.GENERIC_WRITE, _OPEN_ALWAYS
    handle = api.CreateFile(path, access, _SHARE_EVERYTHING, None, how, 0, None)
    if handle == api.INVALID_HANDLE:
        error = ctypes.WinError(ctypes.get_last_error())
        raise OSError(error.errno, error.strerror, path)
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def try_lock(fd: int, *, shared: bool) -> bool:
    how = _AT_ONCE | (0 if shared else _EXCLUSIVE)
    if api.LockFileEx(msvcrt.get_osfhandle(fd), how, 0, 1, 0, api.Position(high=_FAR_AWAY)):
        return True
    if ctypes.get_last_error() == _LOCKED:
        return False
    raise ctypes.WinError(ctypes.get_last_error())
