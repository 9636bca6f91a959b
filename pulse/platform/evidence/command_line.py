"""A process's arguments. This is needed at every ending, so it loads as little as it can."""

import sys


def command_line(pid: int) -> tuple[str, ...]:
    """Empty if the process has ended, or may not be read."""
    if sys.platform == "linux":
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                words = file.read(1 << 16).rstrip(b"\0")
        except OSError:
            return ()
        return tuple(words.decode("utf-8", "replace").split("\0")) if words else ()
    import psutil

    try:
        return tuple(psutil.Process(pid).cmdline())
    except (psutil.Error, OSError):
        return ()
