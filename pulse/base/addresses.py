"""`[HOST:]PORT`, and which hosts are this machine."""

import re
import socket
from typing import NamedTuple

from pulse.base import units

#: A server told to use `localhost` takes either, and /etc/hosts may name only one.
LOOPBACKS = ("127.0.0.1", "::1")
WILDCARDS = ("0.0.0.0", "::")


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """From `3000`, `:3000`, `db:5432` or `[::1]:3000`."""
        if "/" in text or "@" in text:  # Not repeated, since it may hold a password.
            raise ValueError(
                "give a port such as 3000 or db:5432; a URL goes with --url, as in `pulse probe`"
            )
        host, _, port = text.strip().rpartition(":")
        bare = host[1:-1] if host.startswith("[") and host.endswith("]") else host
        if host and (not is_host(bare) or (":" in bare) == (bare == host)):
            raise ValueError(f"{text!r} is not a port such as 3000, db:5432 or [::1]:3000")
        return cls(bare.lower() or "localhost", units.port(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def numeric_hosts(self) -> tuple[str, ...]:
        """Where a connection goes, if that is known without looking a name up."""
        if self.host in WILDCARDS:
            return (LOOPBACKS[WILDCARDS.index(self.host)],)
        if _is_localhost(self.host):
            return LOOPBACKS
        return (self.host,) if _packed(self.host) else ()


def is_host(text: str) -> bool:
    if ":" in text or re.fullmatch(r"[0-9]+(\.[0-9]+){3}", text):
        return bool(_packed(text))
    labels = text.removesuffix(".").split(".")
    return len(text) <= 253 and all(re.fullmatch(r"[\w-]{1,63}", label) for label in labels)


def is_loopback(host: str) -> bool:
    if _is_localhost(host) or host in WILDCARDS:
        return True
    packed = _packed(host).removeprefix(b"\0" * 10 + b"\xff\xff")
    if not packed and re.fullmatch(r"127(\.[0-9]+){1,2}", host):  # As in 127.1.
        return True
    return packed[0] == 127 if len(packed) == 4 else packed == b"\0" * 15 + b"\1"


def _is_localhost(host: str) -> bool:
    return host.lower().removesuffix(".").rpartition(".")[2] == "localhost"


def _packed(host: str) -> bytes:
    """An IP address as bytes. Empty for anything else."""
    try:
        if ":" in host:
            return socket.inet_pton(socket.AF_INET6, host.partition("%")[0])
        return socket.inet_pton(socket.AF_INET, host)
    except (OSError, ValueError):
        return b""
