"""The console: who shares it, what it shows, and the keys that interrupt."""

import codecs
import ctypes
import msvcrt
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes.wintypes import DWORD
from functools import cache

from pulse.platform.windows import api
from pulse_io.lines import Decoder

assert sys.platform == "win32"

CTRL_C, CTRL_BREAK, CLOSED = 0, 1, 2
_ESCAPE_SEQUENCES = 0x1 | 0x4
_MOST_AT_ONCE = 8192

#: Windows may be about to call a handler as it is removed, so none is ever freed.
_handlers: list[object] = []


def attached() -> list[int]:
    """The processes that share our console; none if we have no console."""
    pids = (DWORD * 64)()
    while (count := api.GetConsoleProcessList(pids, len(pids))) > len(pids):
        pids = (DWORD * (count * 2))()
    return list(pids[:count])


def send_break(group: int, pids: list[int]) -> bool:
    """Send a break to the group. False if none of `pids` can have heard it."""
    if sharing := attached():
        heard = not set(sharing).isdisjoint(pids)
        return heard and bool(api.GenerateConsoleCtrlEvent(CTRL_BREAK, group))
    # A break travels only within a console. Having none, we can visit the command's.
    if not any(map(api.AttachConsole, pids)):
        return False
    try:
        return bool(api.GenerateConsoleCtrlEvent(CTRL_BREAK, group))
    finally:
        api.FreeConsole()


@contextmanager
def handling(answer: Callable[[int], bool]) -> Iterator[None]:
    """Call `answer`, in a new thread, for each console event. It returns True if it dealt with it.

    Python's own signal handlers would not hear of a console that is being closed.
    """
    _handlers.append(handler := api.ConsoleHandler(answer))
    api.SetConsoleCtrlHandler(handler, True)
    try:
        yield
    finally:
        api.SetConsoleCtrlHandler(handler, False)


def is_console(fd: int) -> bool:
    """`os.isatty` also says yes to NUL."""
    return _mode(fd) is not None


def allow_escape_sequences(fd: int) -> None:
    if (mode := _mode(fd)) is not None:
        api.SetConsoleMode(msvcrt.get_osfhandle(fd), mode | _ESCAPE_SEQUENCES)


def write(fd: int, data: bytes) -> None:
    """Show it as text. Written as bytes, all of it would be read in the console's code page."""
    text, written = _decoder(fd).decode(data), DWORD()
    for start in range(0, len(text), _MOST_AT_ONCE):
        wide = text[start : start + _MOST_AT_ONCE].encode("utf-16-le", "replace")
        if not api.WriteConsole(msvcrt.get_osfhandle(fd), wide, len(wide) // 2, written, None):
            raise ctypes.WinError(ctypes.get_last_error())


def code_page() -> str:
    """The encoding in which cmd and the older console programs write."""
    try:
        return codecs.lookup(f"cp{api.GetConsoleOutputCP()}").name
    except LookupError:  # There is no console.
        return "oem"


@cache
def _decoder(_fd: int) -> Decoder:
    return Decoder(code_page())


def _mode(fd: int) -> int | None:
    mode = DWORD()
    found = os.isatty(fd) and api.GetConsoleMode(msvcrt.get_osfhandle(fd), mode)
    return mode.value if found else None
