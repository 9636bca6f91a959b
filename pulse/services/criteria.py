"""What a service must show to count as ready."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pulse.base import units, urls
from pulse.base.addresses import Address, is_loopback
from pulse.probes.checks import PortOpen
from pulse.probes.logs import LogMatches
from pulse.probes.waiting import ReadyCheck
from pulse.probes.web import UrlAnswers
from pulse.runs.records import Record, Run
from pulse.services.ownership import PortOwned
from pulse_io.text import HIDDEN

DEFAULT_READY_TIMEOUT_S = 60.0


class Criteria(NamedTuple):
    ports: tuple[Address, ...] = ()
    urls: tuple[str, ...] = ()
    ready_log: str | None = None
    #: 0 for no limit.
    ready_timeout: float = DEFAULT_READY_TIMEOUT_S
    any_owner: bool = False
    #: Give it time to open a port. That is no criterion: one that opens none has started too.
    any_port: bool = False

    @property
    def empty(self) -> bool:
        return not (self.ports or self.urls or self.ready_log)

    @property
    def addresses(self) -> list[Address]:
        """The ports that the service is to open, with those of its URLs on this machine."""
        behind = [Address(*urls.host_and_port(url)) for url in self.urls]
        return list(dict.fromkeys([*self.ports, *(a for a in behind if is_loopback(a.host))]))

    def checks(self, run: Run, record: Record) -> list[ReadyCheck]:
        found: list[ReadyCheck] = [UrlAnswers(url) for url in self.urls]
        if self.any_owner:
            found += map(PortOpen, self.ports)
        else:
            found += [PortOwned(address, run, record) for address in self.addresses]
        return found + ([LogMatches(run, record, self.ready_log)] if self.ready_log else [])

    def flags(self) -> list[str]:
        """The flags that would ask for this again."""
        pairs = [("--port", str(each).removeprefix("localhost:")) for each in self.ports]
        pairs += [("--url", urls.masked(url)) for url in self.urls]
        pairs += [("--ready-log", self.ready_log)] if self.ready_log else []
        words = [word for pair in pairs for word in pair] + ["--any-owner"] * self.any_owner
        words += ["--any-port"] * self.any_port
        if self.ready_timeout != DEFAULT_READY_TIMEOUT_S:
            words += ["--ready-timeout", units.show_duration(self.ready_timeout)]
        return words

    def as_service(self) -> dict[str, Any]:
        """The fields that make a `Spec` that of a service."""
        return {"service": self.to_json(), "verb": ("start", *self.flags())}

    def to_json(self) -> dict[str, Any]:
        """As `Spec.service` keeps it, which is without passwords."""
        return {
            "ports": [str(address) for address in self.addresses],
            "urls": [urls.masked(url) for url in self.urls],
            "ready_log": self.ready_log,
            "ready_timeout_s": self.ready_timeout,
            "any_owner": self.any_owner,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> "Criteria":
        """What can still be checked of stored criteria. A URL that lost its password cannot."""
        stored = stored or {}
        try:
            return cls(
                tuple(map(Address.parse, stored.get("ports", ()))),
                tuple(urls.checked(u) for u in stored.get("urls", ()) if HIDDEN not in u),
                stored.get("ready_log"),
                float(stored.get("ready_timeout_s", DEFAULT_READY_TIMEOUT_S)),
                bool(stored.get("any_owner")),
            )
        except (AttributeError, TypeError, ValueError):
            return cls()
