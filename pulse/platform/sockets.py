"""Where sockets differ by system."""

import errno
import socket
import struct
import sys

HAS_UNIX = hasattr(socket, "AF_UNIX")
#: What `connect_ex` gives, on a socket that does not block, unless it has already failed.
CONNECTING = (0, errno.EINPROGRESS, errno.EWOULDBLOCK, getattr(errno, "WSAEWOULDBLOCK", 0))
_SIO_TCP_INITIAL_RTO = 0x98000011
_USUAL_TIMING, _NO_RETRIES = 0xFFFF, 0xFE


def acknowledge_at_once(client: socket.socket) -> None:
    """Call this before each read. Linux would otherwise hold up a reply in two parts for 40 ms."""
    if quick := getattr(socket, "TCP_QUICKACK", None):
        client.setsockopt(socket.IPPROTO_TCP, quick, 1)


def accept_refusal(client: socket.socket) -> None:
    """Windows answers a refused connection by trying again, and gives up only after two seconds.

    Call this before connecting, and only to this machine, where no packet is ever lost.
    """
    if sys.platform != "win32":
        return
    import ctypes

    wish = struct.pack("HBx", _USUAL_TIMING, _NO_RETRIES)
    # If it fails, the refusal is merely slow.
    ctypes.WinDLL("ws2_32").WSAIoctl(
        *(ctypes.c_size_t(client.fileno()), ctypes.c_ulong(_SIO_TCP_INITIAL_RTO), wish, len(wish)),
        *(None, 0, ctypes.byref(ctypes.c_ulong()), None, None),
    )
