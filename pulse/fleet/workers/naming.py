"""From what the user typed to a worker, in this process or in a detached one."""

import json
import sys
from typing import NamedTuple

from pulse.errors import PulseError
from pulse.fleet.workers.minder import Minder, Orders
from pulse.fleet.workers.nudges import Schedule
from pulse.fleet.workers.pane import PaneWorker
from pulse.fleet.workers.process import ProcessWorker
from pulse.fleet.workers.tmux import Server
from pulse.fleet.workers.worker import Worker
from pulse.watcher import companion
from pulse.watcher.arming import NotArmed
from pulse.watcher.observer import Observer, Request, Say
from pulse.workspace import Workspace


class Named(NamedTuple):
    workspace: Workspace
    pid: int | None
    target: str | None
    socket: str | None
    orders: Orders

    def find(self) -> Worker:
        """Raises NotArmed."""
        try:
            if self.pid:
                return ProcessWorker(self.workspace, self.pid)
            return PaneWorker(self.workspace, Server(self.socket), self.target or "")
        except PulseError as error:
            raise NotArmed(f"not armed: {error}") from None


def main() -> None:
    """The other end of a `Companion`."""
    (workspace, pid, target, socket, (schedule, done)), request, _, _ = json.load(sys.stdin)
    orders = Orders(schedule and Schedule(tuple(schedule[0]), schedule[1]), done)
    named = Named(Workspace(*workspace), pid, target, socket, orders)

    def minder(say: Say) -> Observer:
        return Minder(named.find(), Request(*request), orders, say)

    companion.serve(minder, wants_watchdog=False)
