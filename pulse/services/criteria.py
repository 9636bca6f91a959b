"""What a service must show to count as ready."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

from pulse.base import units, urls
from pulse.base.addresses import Address, is_loopback
from pulse.base.params import declared, flag, option
from pulse.probes.checks import PortOpen
from pulse.probes.logs import LogMatches
from pulse.probes.waiting import ReadyCheck
from pulse.probes.web import QUERY_OPTIONS, Query, QueryOptions, UrlAnswers
from pulse.runs.records import Record, Run
from pulse.services.ownership import PortOwned
from pulse_io.text import HIDDEN

DEFAULT_READY_TIMEOUT_S = 60.0


def _line(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("give a command, such as pg_isready")
    return text


# fmt: off
class ReadyOptions(QueryOptions):
    port: list[Address] = option(
        "PORT", Address.parse, "Ready once its own processes listen here.", many=True)
    url: list[str] = option("URL", urls.checked, "Ready once this answers 2xx.", many=True)
    ready_log: str | None = option("REGEX", units.pattern, "Ready once it prints such a line.")
    ready_cmd: str | None = option(
        "LINE", _line, "Ready once this line of shell, such as `pg_isready`, exits 0.")
    any_port: bool = flag("Wait until it listens on some port. After 20s without one, carry on.")
    any_owner: bool = flag("Accept a port that a helper, such as Docker's, opens for it.")
    ready_timeout: float = option(
        "D", units.duration,
        "End a service that is not ready by then: exit 124 (60s; `0` for never).",
        default=DEFAULT_READY_TIMEOUT_S, spell=units.show_duration)
# fmt: on


READY_OPTIONS = declared(ReadyOptions) | QUERY_OPTIONS


class Criteria(NamedTuple):
    ports: tuple[Address, ...] = ()
    urls: tuple[str, ...] = ()
    ready_log: str | None = None
    #: 0 for no limit.
    ready_timeout: float = DEFAULT_READY_TIMEOUT_S
    any_owner: bool = False
    #: Give it time to open a port. That is no criterion: one that opens none has started too.
    any_port: bool = False
    ready_cmd: str | None = None
    query: Query = Query()

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Criteria":
        """From the values of `ReadyOptions`."""
        named = {key: given[key] for key in cls._fields if given.get(key) is not None}
        ports, addresses = tuple(given.get("port", ())), tuple(given.get("url", ()))
        return cls(ports, addresses, query=Query.of(given, addresses), **named)

    @property
    def empty(self) -> bool:
        return not (self.ports or self.urls or self.ready_log or self.ready_cmd)

    @property
    def addresses(self) -> list[Address]:
        """The ports that the service is to open, with those of its URLs on this machine."""
        behind = [Address(*urls.host_and_port(url)) for url in self.urls]
        return list(dict.fromkeys([*self.ports, *(a for a in behind if is_loopback(a.host))]))

    def checks(
        self, run: Run, record: Record, env: Mapping[str, str] | None = None
    ) -> list[ReadyCheck]:
        found: list[ReadyCheck] = [UrlAnswers(url, self.query) for url in self.urls]
        if self.ready_cmd:
            from pulse.probes.command import CommandPasses

            found.append(CommandPasses(self.ready_cmd, record.spec, env))
        if self.any_owner:
            found += map(PortOpen, self.ports)
        else:
            found += [PortOwned(address, run, record) for address in self.addresses]
        return found + ([LogMatches(run, record, self.ready_log)] if self.ready_log else [])

    def flags(self) -> list[str]:
        """The flags that would ask for this again."""
        ports = [str(each).removeprefix("localhost:") for each in self.ports]
        values = self._asdict() | {"port": ports, "url": map(urls.masked, self.urls)}
        own = (row.words(values[key]) for key, row in declared(ReadyOptions).items())
        return [*chain(*own), *self.query.flags()]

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
            "ready_cmd": self.ready_cmd,
            "query": self.query._asdict() | {"header": [name for name, _ in self.query.header]},
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> "Criteria":
        """What can still be checked of stored criteria. A URL that lost a secret cannot."""
        stored = stored or {}
        try:
            query = Query(**stored.get("query", {}))
            whole = () if query.header else stored.get("urls", ())
            addresses = tuple(urls.checked(url) for url in whole if HIDDEN not in url)
            return cls(
                tuple(map(Address.parse, stored.get("ports", ()))),
                addresses,
                stored.get("ready_log"),
                float(stored.get("ready_timeout_s", DEFAULT_READY_TIMEOUT_S)),
                bool(stored.get("any_owner")),
                ready_cmd=stored.get("ready_cmd"),
                query=query._replace(expect=tuple(query.expect), header=())
                if addresses
                else Query(),
            )
        except (AttributeError, TypeError, ValueError):
            return cls()
