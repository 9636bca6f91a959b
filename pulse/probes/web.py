"""The check on a URL: what is asked and what is expected. `fetch` does the asking."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pulse.base import urls
from pulse.base.addresses import Address
from pulse.base.errors import UsageError
from pulse.base.params import declared, flag, option
from pulse.probes.waiting import CheckResult, ReadyCheck
from pulse_io.text import HIDDEN

_TOKEN = r"[A-Za-z0-9!#$%&'*+.^_`|~-]+"


class Query(NamedTuple):
    """Each field is named after its flag."""

    #: Statuses, each like `204` or `2xx`.
    expect: tuple[str, ...] = ("2xx",)
    contains: str | None = None
    header: tuple[tuple[str, str], ...] = ()
    method: str = "GET"
    insecure: bool = False
    ca: str | None = None

    def expects(self, status: int) -> bool:
        return str(status) in self.expect or f"{status // 100}xx" in self.expect

    @classmethod
    def of(cls, given: Mapping[str, Any], urls: Sequence[str]) -> "Query":
        """From the values of `QueryOptions`, for these URLs."""
        asked = {key: given[key] for key in cls._fields if given.get(key)}
        if asked and not urls:
            raise UsageError(f"--{next(iter(asked))} means nothing without --url")
        query = cls(**asked)._replace(header=tuple(asked.get("header", ())))
        if query.insecure and query.ca:
            raise UsageError("--insecure checks no certificate, so it cannot go with --ca")
        if query.contains and query.method == "HEAD":
            raise UsageError("--contains cannot go with --method HEAD, whose answer has no body")
        return query._replace(expect=sum(asked.get("expect", ()), ()) or cls().expect)

    def flags(self) -> list[str]:
        """The flags that would ask for this again, without the values of headers."""
        usual = Query()
        values = {k: v for k, v in self._asdict().items() if v != getattr(usual, k)}
        if "expect" in values:
            values["expect"] = [",".join(self.expect)]
        if "header" in values:
            values["header"] = [f"{name}: {HIDDEN}" for name, _ in self.header]
        return [word for key, value in values.items() for word in QUERY_OPTIONS[key].words(value)]


class UrlAnswers(ReadyCheck):
    kind = "url"
    every = 0.05
    overlaps = True

    def __init__(self, url: str, query: Query | None = None) -> None:
        self._url, self._query = url, query or Query()
        self.target = urls.masked(url)
        if not (address := Address(*urls.host_and_port(url))).numeric_hosts:
            self.unanswered = f"no answer from {address.host}, or to the lookup of its name"

    def look(self, within: float) -> CheckResult:
        deadline = time.monotonic() + within
        # requests is slow to load, and here that time counts against the deadline.
        from pulse.probes.fetch import HttpRequest

        return HttpRequest(self._url, self._query, deadline).make()


def statuses(text: str) -> tuple[str, ...]:
    """From `200`, `2xx` or `200,204,3xx`."""
    found = tuple(text.lower().replace(",", " ").split())
    if not found or not all(re.fullmatch(r"[1-5]([0-9][0-9]|xx)", each) for each in found):
        raise ValueError(f"{text!r} is not a status such as 200, 2xx or 200,204")
    return found


def header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    # The text is never repeated: whatever is wrong with it, it may hold a token.
    if not (colon and re.fullmatch(_TOKEN, name.strip())):
        raise ValueError("give it as 'Name: value'")
    if not value.strip().replace("\t", " ").isprintable():
        raise ValueError("its value has a line break or another control character")
    return name.strip(), value.strip()


def method(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z-]{1,30}", text.strip()):
        raise ValueError(f"{text!r} is not a method such as GET or HEAD")
    return text.strip().upper()


def authorities(path: str) -> str:
    """A file or folder of trusted certificates."""
    import ssl

    if not os.path.isdir(path):
        if not os.path.isfile(path):
            raise ValueError(f"{path}: no such file")
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
        except OSError:
            raise ValueError(f"{path}: no PEM certificate could be read from it") from None
    return path


class QueryOptions:
    expect: list[tuple[str, ...]] = option(
        "STATUS", statuses, "The URL's status: `200`, `2xx` (the default) or `200,401`.", many=True
    )
    contains: str | None = option("TEXT", str, "Its body must have this text.")
    header: list[tuple[str, str]] = option(
        "HEADER", header, "Send `Name: value`. The value is never printed.", many=True
    )
    method: str | None = option("METHOD", method, "Instead of GET.")
    insecure: bool = flag("Accept any certificate.")
    ca: str | None = option("PATH", authorities, "Trust the certificates in this PEM file.")


QUERY_OPTIONS = declared(QueryOptions)
