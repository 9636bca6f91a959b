"""What sock_diag(7) says of sockets, and /proc does not. It sees our own namespace only."""

import socket
import struct
from collections.abc import Iterator

from pulse.platform.evidence.linux import procfs
from pulse.platform.evidence.model import Traffic

_SOCK_DIAG, _BY_FAMILY, _REQUEST_DUMP = 4, 20, 0x301
_PEER = _INFO = 2  # UNIX_DIAG_PEER, INET_DIAG_INFO
#: Of `tcp_info`: milliseconds since data was sent, since data came and since an acknowledgement
#: came; then the segments of data that came and that were sent.
_TCP_INFO = struct.Struct("=44xI4xII92xII")
_BYTES_RECEIVED = struct.Struct("=128xQ")
#: An acknowledgement that has no reply to travel with is delayed by 40 to 200 ms. One that
#: comes later still answers a keep-alive probe.
_DELAYED_ACK_MS = range(20, 500)


def unix_peers() -> dict[int, int]:
    """Which Unix socket is joined to which, by inode."""
    all_states, show_peer = 0xFFFFFFFF, 4
    request = struct.pack("=B3xI4xI8x", socket.AF_UNIX, all_states, show_peer)
    return {
        _number(head[4:8]): _number(attributes.get(_PEER, b""))
        for head, attributes in _dump(request, 16)
    }


def tcp_traffic() -> dict[int, Traffic]:
    """Of each established connection, by inode."""
    return {inode: traffic(*_TCP_INFO.unpack_from(info)) for inode, info in _tcp_infos()}


def bytes_received(pids: list[int]) -> int:
    """Over the TCP connections that these processes have open."""
    held = {
        procfs.link(f"/proc/{pid}/fd/{fd}")
        for pid in pids
        for fd in procfs.numbers(f"/proc/{pid}/fd")
    }
    ours = (info for inode, info in _tcp_infos() if f"socket:[{inode}]" in held)
    return sum(_BYTES_RECEIVED.unpack_from(info)[0] for info in ours)


def _tcp_infos() -> Iterator[tuple[int, bytes]]:
    established, show_info = 1 << 1, 1 << (_INFO - 1)
    for family in (socket.AF_INET, socket.AF_INET6):
        request = struct.pack("=BBBxI48x", family, socket.IPPROTO_TCP, show_info, established)
        for head, attributes in _dump(request, 72):
            if len(info := attributes.get(_INFO, b"")) >= _TCP_INFO.size:
                yield _number(head[68:72]), info


def traffic(sent_ms: int, heard_ms: int, acked_ms: int, came: int, went: int) -> Traffic:
    # On loopback a reply comes within the same tick of the kernel's clock as its request.
    in_same_tick = sent_ms == heard_ms and came >= went
    in_same_tick &= heard_ms - acked_ms not in _DELAYED_ACK_MS
    answered = came > 0 and (heard_ms < sent_ms or in_same_tick)
    return Traffic(
        heard_s=heard_ms / 1000 if came else None,
        sent_s=sent_ms / 1000 if went else None,
        owed=went > 0 and not answered,
    )


def _number(data: bytes) -> int:
    return int(struct.unpack("=I", data)[0]) if len(data) == 4 else 0


def _dump(request: bytes, head_size: int) -> Iterator[tuple[bytes, dict[int, bytes]]]:
    """Each socket's fixed part and its attributes. Nothing, if the kernel will not say."""
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as kernel:
            kernel.settimeout(0.1)
            header = struct.pack("=IHH8x", 16 + len(request), _BY_FAMILY, _REQUEST_DUMP)
            kernel.send(header + request)
            while True:
                for kind, body in _records(kernel.recv(1 << 16), struct.Struct("=IH10x")):
                    if kind != _BY_FAMILY:  # The end, or an error.
                        return
                    yield body[:head_size], dict(_records(body[head_size:], struct.Struct("=HH")))
    except OSError:
        return


def _records(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + header.size <= len(data):
        size, kind = header.unpack_from(data, at)
        yield kind, data[at + header.size : at + size]
        at += (max(size, header.size) + 3) & ~3
