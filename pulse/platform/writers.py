"""Which processes have a file as their standard output, and which files ours ends up in."""

import os
from contextlib import suppress

from pulse.platform.evidence.linux import procfs


def of(ending: str) -> dict[int, str]:
    """Each pid whose stdout is a file with a path that ends so, with that path."""
    return {pid: path for pid, path in _outputs().items() if path.endswith(ending)}


def files_fed() -> list[str]:
    """As `night.log` is in `2>&1 | ts | tee night.log`. Only Linux tells."""
    pipes = [link for fd in (1, 2) if (link := procfs.link(f"/proc/self/fd/{fd}"))[:5] == "pipe:"]
    readers = {procfs.link(f"/proc/{p}/fd/0"): p for p in procfs.numbers("/proc")} if pipes else {}
    files: list[str] = []
    for pipe in pipes:
        if pid := readers.pop(pipe, None):
            is_tee = procfs.text(f"/proc/{pid}/comm") == "tee\n"
            fds = [fd for fd in procfs.numbers(f"/proc/{pid}/fd") if fd == 1 or (fd > 2 and is_tee)]
            links = [procfs.link(f"/proc/{pid}/fd/{fd}") for fd in fds]
            files += filter(os.path.isfile, links)
            pipes += (link for link in links if link.startswith("pipe:"))
    return files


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
