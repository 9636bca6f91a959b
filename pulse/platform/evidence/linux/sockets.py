"""The kernel's tables of sockets, by inode."""

import socket
import sys
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from pulse.platform.evidence.linux import netlink, procfs
from pulse.platform.evidence.model import Kind, Traffic

_SYN_SENT, _CLOSED, _LISTEN = 2, 7, 10
_ANY_HOST = ("0.0.0.0", "[::]")


class Socket(NamedTuple):
    kind: Kind
    name: str
    #: The inode of the other end, if that is on this machine.
    peer: int = 0
    #: On this side of a TCP connection that it made.
    port: int = 0


#: Listing TCP sockets walks a huge hash table, however few they are. A listener stays one, so
#: a server that is looked at four times a second need not cost that each time.
_LISTENERS: dict[int, Socket] = {}


class SocketRow(NamedTuple):
    near: str
    far: str
    state: int
    inode: int


def internet_rows(table: str) -> Iterator[SocketRow]:
    """Read /proc/net/tcp, udp, tcp6 or udp6."""
    for line in table.splitlines()[1:]:
        try:
            _, near, far, state, _, _, _, _, _, inode, *_ = line.split()
            if inode != "0":  # A busy machine has thousands that are closed and belong to nobody.
                yield SocketRow(_address(near), _address(far), int(state, 16), int(inode))
        except ValueError:
            continue


def _address(spelled: str) -> str:
    digits, port = spelled.split(":")
    raw = bytes.fromhex(digits)
    step = -1 if sys.byteorder == "little" else 1  # Printed as 32-bit words in the host's order.
    packed = b"".join(raw[at : at + 4][::step] for at in range(0, len(raw), 4))
    packed = packed.removeprefix(b"\0" * 10 + b"\xff\xff")
    host = socket.inet_ntop(socket.AF_INET if len(packed) == 4 else socket.AF_INET6, packed)
    return f"[{host}]:{int(port, 16)}" if ":" in host else f"{host}:{int(port, 16)}"


def tcp(rows: list[SocketRow]) -> dict[int, Socket]:
    served = {row.near: row.inode for row in rows if row.state == _LISTEN}
    by_ends = {(row.near, row.far): row.inode for row in rows}
    found = {}
    for row in rows:
        port, peer = row.near.rpartition(":")[2], by_ends.get((row.far, row.near), 0)
        if row.state == _LISTEN:
            found[row.inode] = Socket("listener", row.near)
        elif row.state == _SYN_SENT:
            found[row.inode] = Socket("connecting", row.far)
        elif _listener(row.near, served):
            found[row.inode] = Socket("accepted", row.near, peer)
        else:
            if not peer and row.far.startswith(("127.", "[::1]")):  # It is yet to be accepted.
                peer = _listener(row.far, served)
            found[row.inode] = Socket("connection", row.far, peer, int(port))
    return found


def _listener(address: str, served: dict[str, int]) -> int:
    anywhere = (f"{host}:{address.rpartition(':')[2]}" for host in _ANY_HOST)
    return next(filter(None, map(served.get, (address, *anywhere))), 0)


def udp(rows: list[SocketRow], ephemeral: range) -> dict[int, Socket]:
    found = {}
    for row in rows:
        host, _, port = row.near.rpartition(":")
        if row.state != _CLOSED:
            found[row.inode] = Socket("connection", f"{row.far} (UDP)")
        elif host in _ANY_HOST and int(port) in ephemeral:
            # It got this address by sending something, so it now waits for the reply.
            found[row.inode] = Socket("connection", f"the peer it wrote to from UDP port {port}")
        else:
            found[row.inode] = Socket("listener", f"{row.near} (UDP)")
    return found


def unix(table: str, peers: dict[int, int]) -> dict[int, Socket]:
    """Read /proc/net/unix. A connection has a path at its accepted end only; a pair has none."""
    rows = {}
    for line in table.splitlines()[1:]:
        words = line.split(None, 7)
        if len(words) >= 7 and words[6].isdecimal():
            rows[int(words[6])] = (words[5] == "03", "".join(words[7:]))
    found = {}
    for inode, (connected, path) in rows.items():
        peer = peers.get(inode, 0) if peers else _neighbour(inode, rows)
        peer_path = rows[peer][1] if peer and peer in rows else None
        if "/pymp-" in path and not connected:  # Only Python's own workers know of this one.
            found[inode] = Socket("wakeup", path)
        elif path:
            found[inode] = Socket("accepted" if connected else "listener", path, peer)
        elif peer_path == "":
            found[inode] = Socket("pipe", "a socket pair", peer)
        else:
            found[inode] = Socket("connection", peer_path or "a Unix socket", peer)
    return found


def _neighbour(inode: int, rows: dict[int, tuple[bool, str]]) -> int:
    # Where the kernel will not name peers: the two ends of a pair are numbered one after the other.
    return next((n for n in (inode + 1, inode - 1) if rows.get(n) == (True, "")), 0)


class Tables:
    """The sockets in the network namespace of one process. Each table is read when needed."""

    def __init__(self, pid: int) -> None:
        self._pid = pid

    def find(self, inode: int) -> Socket:
        found = _LISTENERS.get(inode) or self._unix_and_udp.get(inode) or self._tcp.get(inode)
        return found or Socket("other", "a socket")

    @cached_property
    def traffic(self) -> dict[int, Traffic]:
        return netlink.tcp_traffic() if self._ours else {}

    @cached_property
    def _ours(self) -> bool:
        return procfs.link(f"/proc/{self._pid}/ns/net") == procfs.link("/proc/self/ns/net")

    @cached_property
    def _unix_and_udp(self) -> dict[int, Socket]:
        ports = procfs.text("/proc/sys/net/ipv4/ip_local_port_range") or "32768 60999"
        low, high = map(int, ports.split())
        found = unix(
            procfs.text(f"/proc/{self._pid}/net/unix"), netlink.unix_peers() if self._ours else {}
        )
        return found | udp(self._rows("udp", "udp6"), range(low, high + 1))

    @cached_property
    def _tcp(self) -> dict[int, Socket]:
        found = tcp(self._rows("tcp", "tcp6"))
        _LISTENERS.clear()
        _LISTENERS.update({inode: one for inode, one in found.items() if one.kind == "listener"})
        return found

    def _rows(self, *tables: str) -> list[SocketRow]:
        texts = (procfs.text(f"/proc/{self._pid}/net/{table}") for table in tables)
        return [row for text in texts for row in internet_rows(text)]
