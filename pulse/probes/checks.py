"""The checks on ports, Unix sockets and files."""

import errno
import os
import selectors
import socket
import stat
import time
from contextlib import ExitStack
from typing import Any

from pulse.base import units
from pulse.base.addresses import Address, is_loopback
from pulse.platform import sockets
from pulse.probes.waiting import CheckResult, ReadyCheck, explain

#: Long enough for a lost packet to be sent again, and for Windows to give up on a closed port.
_CONNECT_S = 5.0
#: What an address gives on a machine that has no such network, typically IPv6.
_NO_NETWORK = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL, errno.ENETUNREACH)
#: How long a file must have stayed as it is.
SETTLED_S = 1.0


class PortOpen(ReadyCheck):
    kind = "port"
    overlaps = True

    def __init__(self, address: Address) -> None:
        self.address, self.target = address, str(address)
        if not address.numeric_hosts:
            self.unanswered = f"no answer to the lookup of {address.host}"

    def look(self, within: float) -> CheckResult:
        error = _connect(self.address, min(within, _CONNECT_S))
        return CheckResult(False, explain(error)) if error else CheckResult(True, "open")


class PortFree(PortOpen):
    kind = "free"

    def look(self, within: float) -> CheckResult:
        error = _connect(self.address, min(within, _CONNECT_S))
        # Only a refusal shows that nobody listens. A full backlog gives silence.
        if isinstance(error, ConnectionRefusedError):
            return CheckResult(True, "free")
        return CheckResult(False, explain(error) if error else "still open")


class SocketOpen(ReadyCheck):
    kind = "socket"

    def __init__(self, path: str) -> None:
        self.target = path

    def look(self, within: float) -> CheckResult:
        if not sockets.HAS_UNIX:
            return CheckResult(False, "this system has no Unix sockets", final=True)
        if not stat.S_ISSOCK(os.stat(self.target).st_mode):
            return CheckResult(False, "not a socket")
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(min(within, _CONNECT_S))
            # An address holds about 100 bytes, which a full path can pass.
            client.connect(min(self.target, os.path.relpath(self.target), key=len))
        return CheckResult(True, "accepts connections")


class FileSettled(ReadyCheck):
    kind = "file"
    every = 0.05

    def __init__(self, path: str) -> None:
        self.target = path

    def look(self, within: float) -> CheckResult:
        before = os.stat(self.target)
        if not stat.S_ISREG(before.st_mode):
            return CheckResult(False, "not a regular file")
        if not before.st_size:
            return CheckResult(False, "empty")
        # Its age counts as quiet time, but not as all of it: another clock may have stamped it.
        age = time.time() - max(before.st_mtime, before.st_ctime)
        needed = min(max(SETTLED_S - age, 0.1), SETTLED_S)
        time.sleep(min(needed, within))
        after = os.stat(self.target)
        size = units.show_count(after.st_size, "byte")
        if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
            return CheckResult(False, f"still growing, at {size}")
        if needed > within:
            return CheckResult(
                False, f"{size}, not yet unchanged for {units.show_duration(SETTLED_S)}"
            )
        return CheckResult(True, size)


def _connect(address: Address, within: float) -> OSError | None:
    """Connect to all of a host's addresses at once. None if one accepted, else the best reason."""
    try:
        places = _resolve(address)
    except (socket.gaierror, UnicodeError):
        return OSError(f"the name {address.host} was not found")
    deadline = time.monotonic() + within
    errors: list[OSError] = []
    with ExitStack() as stack:
        pending = stack.enter_context(selectors.DefaultSelector())
        for family, place in places:
            try:
                client = stack.enter_context(socket.socket(family))
                client.setblocking(False)
                if is_loopback(address.host):
                    sockets.accept_refusal(client)
                if (code := client.connect_ex(place)) not in sockets.CONNECTING:
                    raise OSError(code, os.strerror(code))
                pending.register(client, selectors.EVENT_WRITE, client)
            except OSError as error:
                errors.append(error)
        while pending.get_map():
            if not (answered := pending.select(max(deadline - time.monotonic(), 0))):
                return OSError("no answer to the connection")
            for key, _ in answered:
                pending.unregister(key.data)
                if not (failure := _outcome(key.data)):
                    return None
                errors.append(failure)
    return min(
        errors, key=lambda e: (e.errno in _NO_NETWORK, isinstance(e, ConnectionRefusedError))
    )


def _resolve(address: Address) -> list[tuple[socket.AddressFamily, Any]]:
    if (hosts := address.numeric_hosts) and "%" not in address.host:
        return [(socket.AF_INET6 if ":" in h else socket.AF_INET, (h, address.port)) for h in hosts]
    found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    return [(family, place) for family, _, _, _, place in found]


def _outcome(client: socket.socket) -> OSError | None:
    if code := client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        return OSError(code, os.strerror(code))
    try:
        # Connect often enough to a closed high port, and the kernel gives us that very port.
        return ConnectionRefusedError() if client.getsockname() == client.getpeername() else None
    except OSError:  # Accepted, and hung up on already.
        return None
