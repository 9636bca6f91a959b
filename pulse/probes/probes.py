"""From what the user asked to wait for, to the checks that find out."""

from collections.abc import Mapping, Sequence
from typing import Any

from pulse.base.addresses import Address
from pulse.base.errors import UsageError
from pulse.probes.checks import FileSettled, PortFree, PortOpen, SocketOpen
from pulse.probes.waiting import ReadyCheck

#: Each has a thread and a socket or two while it is looked at.
MOST_TARGETS = 100


def for_ports(addresses: Sequence[Address], *, free: bool = False) -> list[ReadyCheck]:
    if not addresses:
        raise UsageError("give a port to wait for, as in `pulse wait-port 3000`")
    return _within_limit([(PortFree if free else PortOpen)(each) for each in addresses])


def for_targets(
    urls: Sequence[str],
    query: Mapping[str, Any],
    files: Sequence[str],
    sockets: Sequence[str],
    log: str | None,
    match: str | None,
) -> list[ReadyCheck]:
    """`query` holds the values of `QueryOptions`."""
    checks = [*_for_urls(urls, query), *map(FileSettled, files), *map(SocketOpen, sockets)]
    if (log is None) != (match is None):
        raise UsageError("--log RUN and --match REGEX go together")
    if log is not None and match is not None:
        from pulse.base.workspace import Workspace
        from pulse.probes.logs import LogMatches
        from pulse.runs import lookup

        run = lookup.find(Workspace.find(), log)
        checks.append(LogMatches(run, run.read(), match))
    if not checks:
        raise UsageError("give something to wait for: --url, --file, --socket or --log")
    return _within_limit(checks)


def _for_urls(urls: Sequence[str], query: Mapping[str, Any]) -> list[ReadyCheck]:
    from pulse.probes.web import Query, UrlAnswers

    asked = Query.of(query, urls)
    return [UrlAnswers(url, asked) for url in urls]


def _within_limit(checks: list[ReadyCheck]) -> list[ReadyCheck]:
    if len(checks) > MOST_TARGETS:
        raise UsageError(f"{len(checks):,} targets are too many; one wait takes {MOST_TARGETS}")
    return checks
