"""`[HOST:]PORT`, and which hosts are this machine."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address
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
        return (self.host,) if _ip(self.host) else ()


def is_host(text: str) -> bool:
    if ":" in text or re.fullmatch(r"[0-9]+(\.[0-9]+){3}", text):
        return bool(_ip(text))
    labels = text.removesuffix(".").split(".")
    return len(text) <= 253 and all(re.fullmatch(r"[\w-]{1,63}", label) for label in labels)


def is_loopback(host: str) -> bool:
    if ip := _ip(host):
        return (getattr(ip, "ipv4_mapped", None) or ip).is_loopback or host in WILDCARDS
    return _is_localhost(host) or bool(re.fullmatch(r"127(\.[0-9]+){1,2}", host))  # As in 127.1.


def _is_localhost(host: str) -> bool:
    return host.lower().removesuffix(".").rpartition(".")[2] == "localhost"


def _ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
