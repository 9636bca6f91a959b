"""Who listens on which TCP port."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

from pulse.platform import processes
from pulse.platform.portable import UNREADABLE


class ListeningSocket(NamedTuple):
    host: str
    port: int
    #: None if the socket shows but its process does not, as with another user's.
    pid: int | None


def listeners() -> list[ListeningSocket]:
    """Every listening socket that this user may see."""
    try:
        sockets = _listening(psutil.net_connections("tcp"))
        return [_listener(each, each.pid and processes.pid_of_entry(each.pid)) for each in sockets]
    except UNREADABLE:
        # macOS shows the whole table only to root, but anyone may ask about their own processes.
        return held_by(filter(None, map(processes.pid_of_entry, psutil.pids())))


def held_by(pids: Iterable[int]) -> list[ListeningSocket]:
    found = []
    for pid in pids:
        with suppress(*UNREADABLE):
            sockets = _listening(psutil.Process(processes.proc_entry(pid)).net_connections("tcp"))
            found += [_listener(each, pid) for each in sockets]
    return found


def hides_sockets(pid: int) -> bool:
    """True of a process that runs as someone else, or with capabilities of its own."""
    try:
        psutil.Process(processes.proc_entry(pid)).net_connections("tcp")
    except psutil.AccessDenied:
        return True
    except UNREADABLE:
        return False
    return False


def numbers(found: Iterable[ListeningSocket], pids: Iterable[int]) -> list[int]:
    """The ports that these processes listen on. One `listeners()` serves any number of runs."""
    wanted = set(pids)
    return sorted({listener.port for listener in found if listener.pid in wanted})


def _listening(sockets: Iterable[Any]) -> list[Any]:
    return [each for each in sockets if each.status == psutil.CONN_LISTEN]


def _listener(found: Any, pid: int | None) -> ListeningSocket:
    return ListeningSocket(found.laddr.ip.removeprefix("::ffff:"), found.laddr.port, pid or None)


def has_clients(pid: int) -> bool:
    """Whether anything is connected to a port or a Unix socket that this process serves."""
    try:
        sockets = psutil.Process(processes.proc_entry(pid)).net_connections("all")
    except UNREADABLE:
        return False
    served = {each.laddr.port for each in _listening(sockets)}
    connected = (each for each in sockets if each.status == psutil.CONN_ESTABLISHED)
    # A Unix socket that was accepted bears the name of the one that listens.
    names = [each.laddr for each in sockets if each.laddr and isinstance(each.laddr, str)]
    by_port = any(each.laddr and each.laddr.port in served for each in connected)
    return by_port or len(set(names)) < len(names)
