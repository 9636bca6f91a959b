"""From what the user typed to a worker, in this process or in a detached one."""

import json
import sys
from typing import NamedTuple

from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.fleet.workers.nudges import Schedule
from pulse.fleet.workers.pane import PaneWorker
from pulse.fleet.workers.process import ProcessWorker
from pulse.fleet.workers.tmux import Server
from pulse.fleet.workers.worker import Worker
from pulse.fleet.workers.worker_watch import NudgeOptions, WorkerWatch
from pulse.watcher import watcher_process
from pulse.watcher.arming import NotArmed
from pulse.watcher.observer import Observer, Request, Say


class Named(NamedTuple):
    workspace: Workspace
    pid: int | None
    target: str | None
    socket: str | None
    orders: NudgeOptions

    def find(self) -> Worker:
        """Raises NotArmed."""
        try:
            if self.pid:
                return ProcessWorker(self.workspace, self.pid)
            return PaneWorker(self.workspace, Server(self.socket), self.target or "")
        except PulseError as error:
            raise NotArmed(f"not armed: {error}") from None


def main() -> None:
    """The other end of a `WatcherProcess`."""
    (workspace, pid, target, socket, (schedule, done)), request, _, _ = json.load(sys.stdin)
    orders = NudgeOptions(schedule and Schedule(tuple(schedule[0]), schedule[1]), done)
    named = Named(Workspace(*workspace), pid, target, socket, orders)

    def worker_watch(say: Say) -> Observer:
        return WorkerWatch(named.find(), Request(*request), orders, say)

    watcher_process.serve(worker_watch, wants_watchdog=False)
