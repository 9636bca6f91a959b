"""Which processes have a file as their standard output."""

import os
from contextlib import suppress


def of(ending: str) -> dict[int, str]:
    """Each pid whose stdout is a file with a path that ends so, with that path."""
    return {pid: path for pid, path in _outputs().items() if path.endswith(ending)}


def _outputs() -> dict[int, str]:
    found = {}
    if os.path.isdir("/proc/self/fd"):
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                found[int(name)] = os.readlink(f"/proc/{name}/fd/1")
        return found
    import psutil

    from pulse.platform.portable import UNREADABLE

    for process in psutil.process_iter() if os.name != "nt" else ():  # Windows gives no numbers.
        with suppress(*UNREADABLE):
            found.update((process.pid, file.path) for file in process.open_files() if file.fd == 1)
    return found
