"""`pulse wait-port` and `pulse probe`."""

from pulse.base import units, urls
from pulse.base.addresses import Address
from pulse.cli import output
from pulse.cli.options import Command, argument, flag, option
from pulse.probes import probes, waiting, web
from pulse.runs.options import path


class ProbeOptions(Command):
    timeout: float = option(
        "D",
        units.duration,
        "Give up after this long, whatever happens: exit 124 (30s; `0` for never).",
        default=waiting.DEFAULT_TIMEOUT_S,
    )
    once: bool = flag("Look a single time, and exit 0 or 1.")

    def wait_for(self, checks: list[waiting.ReadyCheck]) -> int:
        with output.StatusLine() as status:
            outcome = waiting.wait_for(checks, self.timeout, once=self.once, progress=status.show)
        output.tell(self.json, outcome, waiting.words(outcome))
        return outcome.exit_code


class WaitPortCommand(ProbeOptions):
    """Wait until TCP ports accept connections.

    A port with no host is looked for on localhost, over both IPv4 and IPv6.
    """

    ports: list[Address] = argument(
        "PORT", "Such as `3000`, `db:5432` or `[::1]:3000`.", parse=Address.parse, many=True
    )
    free: bool = flag("Wait until nothing listens on them.")

    def execute(self) -> int:
        return self.wait_for(probes.for_ports(self.ports, free=self.free))


class ProbeCommand(ProbeOptions, web.QueryOptions):
    """Wait for a URL, a file, a Unix socket or a line in a run's log.

    Given several, all must hold together. A failure says what was last seen.
    """

    url: list[str] = option("URL", urls.checked, "It answers as expected.", many=True)
    file: list[str] = option("PATH", path, "It is not empty, and no longer growing.", many=True)
    socket: list[str] = option("PATH", path, "It accepts connections.", many=True)
    log: str | None = option("RUN", str, "This run has printed a line that fits `--match`.")
    match: str | None = option("REGEX", units.pattern, "What to look for with `--log`.")

    def execute(self) -> int:
        return self.wait_for(
            probes.for_targets(self.url, vars(self), self.file, self.socket, self.log, self.match)
        )
