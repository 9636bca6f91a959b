"""`pulse probe`."""

from pulse.base import units, urls
from pulse.cli.options import flag, option
from pulse.cli.probe_options import ProbeOptions
from pulse.probes import probes, web


class Probe(ProbeOptions):
    """Wait for a URL, a file, a Unix socket or a line in a run's log.

    Given several, all must hold together. A failure says what was last seen.
    """

    url: list[str] = option("URL", urls.checked, "It answers as expected.", many=True)
    expect: list[tuple[str, ...]] = option(
        "STATUS", web.statuses, "Such as `200`, `2xx` (the default) or `200,401`.", many=True
    )
    contains: str | None = option("TEXT", str, "The body must have this text.")
    header: list[tuple[str, str]] = option(
        "HEADER", web.header, "Send `Name: value`. The value is never printed.", many=True
    )
    method: str | None = option("METHOD", web.method, "Instead of GET.")
    insecure: bool = flag("Accept any certificate.")
    ca: str | None = option("PATH", web.authorities, "Trust the certificates in this PEM file.")
    file: list[str] = option(
        "PATH", probes.path, "It is not empty, and no longer growing.", many=True
    )
    socket: list[str] = option("PATH", probes.path, "It accepts connections.", many=True)
    log: str | None = option("RUN", str, "This run has printed a line that fits `--match`.")
    match: str | None = option("REGEX", units.pattern, "What to look for with `--log`.")

    def execute(self) -> int:
        query = {field: getattr(self, field) for field in web.Query._fields}
        query |= {"expect": sum(self.expect, ()), "header": tuple(self.header)}
        return self.wait_for(
            probes.for_targets(self.url, query, self.file, self.socket, self.log, self.match)
        )
