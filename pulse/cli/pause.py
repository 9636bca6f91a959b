"""`pulse pause`."""

import os

from pulse.base import units
from pulse.base.errors import PulseError, UsageError
from pulse.base.workspace import Workspace
from pulse.cli import output
from pulse.cli.options import Command, argument, flag, option
from pulse.runs import lookup
from pulse.runs.records import Run
from pulse.tracking import pause
from pulse.tracking.model import MAX_PAUSE_S
from pulse.watcher.status import StatusReader
from pulse.watcher.subject import RunSubject
from pulse_io.files import replace_file


class PauseCommand(Command):
    """Declare that a run will make no progress for a while, and why.

    The job is not suspended. Its watcher stays quiet, and --idle, --stuck and --stall are held
    off. --timeout is not.
    """

    run: str | None = argument("RUN", "Inside a run, it may be left out.", default=None)
    for_: float | None = option("D", units.duration, "How long the pause lasts.")
    reason: str | None = option("CODE", pause.reason_code, "One word, such as `rate-limit`.")
    clear: bool = flag("End the pause now.")

    def execute(self) -> int:
        if self.clear and (self.for_ is not None or self.reason):
            raise UsageError("--clear cannot go with --for or --reason")
        if not (self.clear or (self.for_ and self.reason)):
            raise UsageError("say how long and why, as in `--for 10m --reason rate-limit`")
        workspace, until = Workspace.find(), None
        if self.run and self.run in _workers(workspace):
            name, until = self.run, _pause_worker(workspace, self.run, self.for_, self.reason)
        elif self.for_ and self.reason:
            name, until = (run := self._run()).id, _declare(run, self.for_, self.reason)
        else:
            name = (run := self._run()).id
            pause.clear(run)
        value = {"run": name, "paused": bool(until), "until_at": until, "reason": self.reason}
        state = f"paused until {until}" if until else "not paused"
        output.tell(self.json, value, [f"{name} is {state}"])
        return 0

    def _run(self) -> Run:
        if self.run not in (None, os.environ.get("PULSE_RUN")):
            return lookup.find(Workspace.find(), self.run or "")
        if not (own := os.environ.get("PULSE_RUN")):
            raise UsageError("outside a run, name the one to pause; `pulse ps` lists them")
        return lookup.find(Workspace.of_own_run(), own)


def _workers(workspace: Workspace) -> list[str]:
    folder = workspace.private("workers")
    return os.listdir(folder) if os.path.isdir(folder) else []


def _pause_worker(
    workspace: Workspace, worker: str, seconds: float | None, reason: str | None
) -> str | None:
    until, line = pause.spell(worker, seconds, reason) if seconds and reason else (None, "")
    path = os.path.join(workspace.make(".pulse", "workers", worker), "pause")
    replace_file(path, f"{line}\n".lstrip().encode())
    return until


def _declare(run: Run, seconds: float, reason: str) -> str:
    record = run.read()
    if record.result.ending:
        raise PulseError(f"{run.id} is over ({record.result.ending}), so there is nothing to pause")
    policy = StatusReader(RunSubject(run, record)).policy
    if seconds > (longest := policy.max_pause if policy else MAX_PAUSE_S):
        limit = units.show_duration(longest)
        raise UsageError(f"--for: a pause of over {limit} would be rejected (--max-pause)")
    return pause.declare(run, record.spec, seconds, reason)
