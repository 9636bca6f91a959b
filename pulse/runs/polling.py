"""Runs that another process supervises: finding them, and waiting for their end."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice, takewhile

from pulse.base import stored
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.diagnose.context import RunContext
from pulse.platform import locks, processes
from pulse.platform.model import MARKER_VARIABLE, Process
from pulse.runs import excerpt, lookup
from pulse.runs.records import Record, Run
from pulse.runs.result import Result

#: The exit code of a wait that ended before its run did. It is EX_TEMPFAIL: try again.
STILL_RUNNING = 75
#: To say how a run stands takes some looks at it, which begin this long before that is due.
LEAD_S = 6.0
_POLL_S = 0.03
_RECENT = 50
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


class JobPoller:
    """As `RunPoller`, and for a job in the background, on to its last try and its step."""

    def __init__(self, run: Run) -> None:
        self.run, self._try = run, RunPoller(run, run.read())
        if self.record.result.ending is None and encloses_us(run, self.record):
            raise PulseError(f"this command is part of {run.id}, which cannot end while it waits")

    @property
    def record(self) -> Record:
        return self._try.record

    def has_ended(self) -> bool:
        while self._try.has_ended():
            if not self.record.spec.front:
                return True
            working = front(self.record)  # Asked first: it records a try before it goes.
            if later := _next_try(self.run, self.record):
                self.run, self._try = later, RunPoller(later, later.read())
                continue
            if not working:
                with suppress(stored.Unreadable):
                    self._try.record = self.run.read()  # With what was added after its last try.
            return not working
        return False


def front(record: Record) -> Process | None:
    """The process that may yet begin another try of this run, or record its step."""
    process = Process(*record.spec.front) if record.spec.front else None
    return process if process and processes.lives(process) else None


def between_tries(workspace: Workspace, **wanted: object) -> list[tuple[Run, Record]]:
    """Jobs in the background that wait out their `--backoff`, each as its last try."""
    found, _ = lookup.read_all(list(islice(lookup.recent(workspace, **wanted), _RECENT)))
    return [
        (run, record)
        for run, record in found
        if record.result.failed and record.spec.attempts > 1 and run.is_ours(record)
        if front(record) and not _next_try(run, record)
    ]


def _next_try(run: Run, record: Record) -> Run | None:
    newer = takewhile(run.__ne__, lookup.recent(run.workspace, job=record.spec.job))
    tries = lookup.read_all(list(islice(newer, _RECENT)))[0]
    return next((each for each, its in tries if its.spec.front == record.spec.front), None)


def wait_for_try(run: Run, timeout: float) -> Result:
    """The run's result. If `timeout` comes first, its `ending` is still None."""
    poller, deadline = RunPoller(run, run.read()), time.monotonic() + timeout
    while not poller.has_ended() and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    return so_far(run, poller.record)


def named(workspace: Workspace, name: str) -> list[tuple[Run, Record]]:
    """The runs of this name that are live, or lost with processes left."""
    found, _ = lookup.read_all(lookup.unfinished(workspace))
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


def context(run: Run, record: Record) -> RunContext:
    """What another process can tell a diagnosis about a live run."""
    spec, quiet_s = record.spec, None
    with suppress(OSError):
        quiet_s = max(time.time() - os.path.getmtime(run.log), 0)
    tail = excerpt.last_lines_of(run.log, 40)
    return RunContext(spec.command, spec.cwd, tail, quiet_s, stdin=spec.stdin, again=spec.again)


def so_far(run: Run, record: Record) -> Result:
    """The result as recorded or, for a live or lost run, with its output and time until now."""
    if record.result.ending not in (None, "lost"):
        return record.result
    tail = excerpt.fit(excerpt.last_lines_of(run.log, excerpt.TAIL_LINES), excerpt.TAIL_BYTES)
    return Result(record.result, tail=tail, duration_s=record.elapsed(time.time()))
