"""`pulse wait-port`."""

from pulse.base.addresses import Address
from pulse.cli.options import argument, flag
from pulse.cli.probe_options import ProbeOptions
from pulse.probes import probes


class WaitPort(ProbeOptions):
    """Wait until TCP ports accept connections.

    A port with no host is looked for on localhost, over both IPv4 and IPv6.
    """

    ports: list[Address] = argument(
        "PORT", "Such as `3000`, `db:5432` or `[::1]:3000`.", parse=Address.parse, many=True
    )
    free: bool = flag("Wait until nothing listens on them.")

    def execute(self) -> int:
        return self.wait_for(probes.for_ports(self.ports, free=self.free))
