"""The watchers of a project, for `ps`, `top` and `stop`."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.platform import locks, processes, system
from pulse.platform.model import DETACHED, Process
from pulse.runs import lookup, records
from pulse.watcher.arm_summary import LOCK, ArmSummary, ObserverProcess, is_ours, summary_in

_LEAVING_S, _NOTICING_S = 15.0, 3.0


class Watcher(NamedTuple):
    #: A worker's own id, or `watch-` and the id of a run.
    id: str
    watches: str
    folder: str
    arm: ArmSummary
    alive: bool

    @property
    def of_worker(self) -> bool:
        return self.id == self.watches

    @property
    def pid(self) -> int:
        return self.arm.observer["pid"] if self.arm.observer else 0

    @property
    def detached(self) -> bool:
        return bool(self.arm.observer and self.arm.observer.get("detached"))

    def to_json(self) -> dict[str, Any]:
        wake = self.arm.last_wake
        return {
            "watcher": self.id,
            "watches": self.watches,
            "pid": self.pid,
            "state": "watching" if self.alive else "died",
            "outcome": wake["outcome"] if wake else None,
        }


def find(workspace: Workspace, runs: list[records.Run] | None = None) -> list[Watcher]:
    """Those at work, and those that died while what they watched goes on."""
    found = list(map(of_run, lookup.unfinished(workspace) if runs is None else runs))
    with suppress(OSError):
        names = sorted(os.listdir(workspace.private("workers")))
        found += [_found_in(name, name, workspace.private("workers", name)) for name in names]
    return list(filter(None, found))


def of_run(run: records.Run) -> Watcher | None:
    return _found_in(f"watch-{run.id}", run.id, run.lasting_folder)


def stop(watcher: Watcher) -> bool:
    """End it, and never what it watches. True once it has gone."""
    from pulse.watcher.arm import stored_in

    file = stored_in(watcher.folder)
    if not ((arm := file.read()) and arm.observer and is_ours(arm, file.path)):
        return False
    process = _process_of(arm.observer)
    if watcher.alive and system.request_stop(process):
        _await_end(process, _LEAVING_S)
    if locks.is_held(os.path.join(watcher.folder, LOCK)):
        return False
    if (arm := file.read()) and arm.observer:
        arm.observer.update({"left": True, "killed": False})
        file.write(arm)
    return True


def await_departure(stopped: Iterable[records.Run]) -> None:
    """A watcher in the background leaves by itself, a moment after its run."""
    for run in stopped:
        with suppress(stored.Unreadable):
            holder = (summary_in(run.lasting_folder).read() or ArmSummary()).observer
            if holder and holder.get("detached"):
                _await_end(_process_of(holder), _NOTICING_S)


def _process_of(holder: ObserverProcess) -> Process:
    pid = holder["pid"]
    if "started" not in holder and DETACHED in processes.command_line(pid):  # 0.1 noted no start.
        return processes.inspect(pid) or Process(pid, "")
    return Process(pid, holder.get("started", ""))


def _await_end(process: Process, within: float) -> None:
    deadline = time.monotonic() + within
    while processes.lives(process) and time.monotonic() < deadline:
        time.sleep(0.02)


def _found_in(id: str, watches: str, folder: str) -> Watcher | None:
    file, lock = summary_in(folder), os.path.join(folder, LOCK)
    # Asked before and after: one that leaves says so first, and one that arrives locks first.
    alive = locks.is_held(lock)
    with suppress(stored.Unreadable, OSError):
        if not ((arm := file.read()) and arm.should_be_watched):
            return None
        if alive or locks.is_held(lock):
            return Watcher(id, watches, folder, arm, alive=True)
        if is_ours(arm, file.path) and (not arm.process or processes.lives(Process(*arm.process))):
            return Watcher(id, watches, folder, arm, alive=False)
    return None
