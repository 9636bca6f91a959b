"""Whose port it is. An open port proves nothing if yesterday's server is the one that answers."""

from collections.abc import Collection, Iterable

from pulse.base.addresses import LOOPBACKS, WILDCARDS, Address
from pulse.base.workspace import Workspace
from pulse.platform import ports
from pulse.platform.ports import ListeningSocket
from pulse.probes.checks import PortOpen
from pulse.probes.waiting import CheckResult
from pulse.runs import polling
from pulse.runs.port_holders import PortOwner, identify, name
from pulse.runs.records import Record, Run


class PortOwned(PortOpen):
    """Open, and listened on by this run's processes alone."""

    overlaps = False

    def __init__(self, address: Address, run: Run, record: Record) -> None:
        super().__init__(address)
        self._run, self._record = run, record
        self._suspect: ListeningSocket | None = None
        #: Set once the port has proved to be someone else's.
        self.holder: PortOwner | None = None

    def look(self, within: float) -> CheckResult:
        suspect, self._suspect = self._suspect, None
        if not (opened := super().look(within)).holds:
            return opened
        # In this order, so that a process which is seen listening is not missed as a member.
        found = answering(self.address, ports.listeners())
        members = polling.pids(self._record)
        if not (other := stranger(self.address, found, members)):
            return opened
        if other.pid is None and any(map(ports.hides_sockets, members)):
            return CheckResult(
                True, "open; its owner is hidden, as are some of this run's processes"
            )
        # The tables are not read in one instant, so one look can catch a socket without its owner.
        if other != suspect:
            self._suspect = other
            return CheckResult(False, "open, but not seen to be this run's")
        self.holder = identify(other, self._run.workspace)
        return CheckResult(False, f"held by {name(self.holder)}", final=True)


def answering(address: Address, found: Iterable[ListeningSocket]) -> list[ListeningSocket]:
    """The listeners that a client of this address might reach."""
    hosts = set(address.numeric_hosts)
    if hosts:  # `::` usually takes IPv4 as well.
        hosts |= {"::"} | ({"0.0.0.0"} if any("." in host for host in hosts) else set())
    return [
        each for each in found if each.port == address.port and (each.host in hosts or not hosts)
    ]


def stranger(
    address: Address, found: list[ListeningSocket], members: Collection[int]
) -> ListeningSocket | None:
    """Who, outside `members`, answers on an open port. Nobody at all means that it is forwarded."""
    others = [each for each in found if each.pid not in members]
    if found and not others:
        return None
    unseen = ListeningSocket(address.host, address.port, None)
    return max(others, key=lambda each: each.pid or 0, default=unseen)


def holder(address: Address, workspace: Workspace) -> PortOwner:
    """Who has a port that was found open."""
    other = stranger(address, answering(address, ports.listeners()), ())
    assert other
    return identify(other, workspace)


def address_of(listener: ListeningSocket) -> Address:
    """Where a client reaches this listener."""
    host = "localhost" if listener.host in (*LOOPBACKS, *WILDCARDS) else listener.host
    return Address(host, listener.port)
