"""Runs that another process supervises: finding them, and waiting for their end."""

import os
import time
from collections.abc import Callable

from pulse.base import stored, units
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.platform import locks, processes
from pulse.platform.model import MARKER_VARIABLE
from pulse.runs import excerpt, records
from pulse.runs.records import Record, Run
from pulse.runs.result import Result

#: The exit code of a wait that ended before its run did. It is EX_TEMPFAIL: try again.
STILL_RUNNING = 75
_POLL_S = 0.03
#: Told a few words on how a wait is going, several times a second. It may raise to end the wait.
ShowStatus = Callable[[str], None]


class RunPoller:
    """Keeps an eye on one run, even through a job that deletes `work/`, as `git clean` does."""

    def __init__(self, run: Run, record: Record) -> None:
        self._run, self.record = run, record

    def has_ended(self) -> bool:
        if self.record.result.ending is None and not locks.is_held(self._run.lock):
            # Asked first: a supervisor writes the ending before it goes.
            supervised = processes.lives(self.record.supervisor)
            try:
                self.record = self._run.read()
            except stored.Unreadable:
                if not supervised:
                    raise
        return self.record.result.ending is not None


def wait(run: Run, timeout: float = 0, progress: ShowStatus | None = None) -> Result:
    """The run's result. If `timeout` (0 for none) comes first, its `ending` is still None."""
    poller, began = RunPoller(run, run.read()), time.monotonic()
    if poller.record.result.ending is None and encloses_us(run, poller.record):
        raise PulseError(f"this command is part of {run.id}, which cannot end while it waits")
    while not poller.has_ended():
        waited = time.monotonic() - began
        if timeout and waited >= timeout:
            again = f"pulse wait {run.id} --timeout {units.show_duration(timeout)}"
            return Result(_so_far(run, poller.record), next=again)
        if progress:
            limit = f" of {units.show_duration(timeout)}" if timeout else ""
            last = "".join(excerpt.last_lines_of(run.log, 1))
            progress(f"{units.show_duration(int(waited))}{limit}  {last}")
        time.sleep(_POLL_S)
    result = poller.record.result
    return _so_far(run, poller.record) if result.ending == "lost" else result


def named(workspace: Workspace, name: str) -> list[tuple[Run, Record]]:
    """The runs of this name that are live, or lost with processes left."""
    found, _ = records.read_all(records.unfinished(workspace))
    return [
        (run, record)
        for run, record in found
        if record.spec.name == name
        and run.is_ours(record)
        and (record.result.ending is None or run.members(record))
    ]


def pids(record: Record) -> list[int]:
    """The processes of a live run known to be ours. This works without its folder too."""
    return [each.pid for each in record.supervised() if not each.zombie]


def encloses_us(run: Run, record: Record) -> bool:
    """Whether this very process belongs to the run."""
    if record.marker in os.environ.get(MARKER_VARIABLE, "").split():
        return True
    return any(member.pid == os.getpid() for member in run.members(record))


def _so_far(run: Run, record: Record) -> Result:
    tail = excerpt.fit(excerpt.last_lines_of(run.log, excerpt.TAIL_LINES), excerpt.TAIL_BYTES)
    return Result(record.result, tail=tail, duration_s=record.elapsed(time.time()))
