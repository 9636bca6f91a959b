"""Gathering evidence: what the ladder can be asked about, and a run as one such thing."""

import os
from typing import Any, Protocol

from pulse.base import stored
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.diagnose import Diagnosis
from pulse.platform import locks, processes
from pulse.runs import attempts, polling, summary
from pulse.runs.records import Record, Run
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse.tracking import pause
from pulse.tracking.model import Pause, Progress
from pulse.tracking.tracker import Tracker, start_time
from pulse.watcher.model import Policy, Recover, Recovery, RunState, WatchEvidence
from pulse_io import quoting

_DIAGNOSIS_S = 0.3


class Subject(Protocol):
    """Something to watch. It only reads; its observer keeps its files in `folder`."""

    @property
    def id(self) -> str: ...

    @property
    def folder(self) -> str: ...

    @property
    def workspace(self) -> Workspace:
        """Whose queue its alerts go to."""

    def is_ours(self) -> bool:
        """False if its folder was copied here, in which case no arm record in it is used."""

    def prepare(self) -> None:
        """Make sure that `folder` can be written without following a link. Raises OSError."""

    def gather(self, policy: Policy, now: float) -> WatchEvidence: ...

    def baselines(self) -> dict[str, Any]:
        """What it has seen so far, for `restore` in a later process."""

    def restore(self, baselines: dict[str, Any]) -> None: ...

    def excuse(self, seconds: float) -> None:
        """The wall clock has jumped by this much."""

    def may_have_ended(self) -> bool:
        """A cheap hint, asked several times a second, that brings the next wake forward."""

    def is_gone(self) -> bool:
        """Whether nothing is left that could still record an ending."""

    def diagnose(self) -> Diagnosis | None: ...

    def next_step(self, outcome: str) -> str:
        """What a person should type on an alert."""


class RunSubject:
    def __init__(self, run: Run, record: Record | None = None) -> None:
        self.run, self.id, self.folder, self.workspace = (
            run,
            run.id,
            run.lasting_folder,
            run.workspace,
        )
        self._record = record
        self._tracker: Tracker | None = None
        self._baselines: dict[str, Any] = {}

    def is_ours(self) -> bool:
        try:
            return self.run.is_ours(self.run.read())
        except (stored.Unreadable, OSError):
            return True  # Nothing says otherwise, and an arm record has a seal of its own.

    def prepare(self) -> None:
        # A job such as `git clean` may have removed it, and want it gone.
        os.stat(self.run.folder)
        self.workspace.make(".pulse", "runs", self.id)

    def gather(self, policy: Policy, now: float) -> WatchEvidence:
        try:
            record = self.run.read()
            life = _life(self.run, record)
            self._record = None if life.state == "foreign" else record
        except (stored.Unreadable, OSError) as error:
            life = RunState("unreadable", str(error))
        if self._record is None:
            return WatchEvidence(life, Pause("unknown"), Progress(0.0, unknown=life.detail))
        record, named = self._record, self._record.spec.progress_file
        return WatchEvidence(
            life,
            pause.read(self.run, record.spec, policy.max_pause),
            self.progress(record, now, policy.threshold),
            _recovery(self.run, record) if policy.recover else None,
            named if named and not os.path.exists(os.path.join(record.spec.cwd, named)) else "",
        )

    def progress(self, record: Record, now: float, patience: float) -> Progress:
        if self._tracker is None:
            started = start_time(self.run, record)
            try:
                self._tracker = Tracker(self.run, record.spec, started, self._baselines)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                return Progress(started, unknown=f"the stored baselines are damaged ({error!r})")
        return self._tracker.look(now, patience)

    def baselines(self) -> dict[str, Any]:
        return self._tracker.to_json() if self._tracker else self._baselines

    def restore(self, baselines: dict[str, Any]) -> None:
        self._baselines, self._tracker = baselines, None

    def excuse(self, seconds: float) -> None:
        if self._tracker:
            self._tracker.excuse(seconds)

    def may_have_ended(self) -> bool:
        return locks.is_held(self.run.lock) is False

    def is_gone(self) -> bool:
        supervised = self._record and processes.lives(self._record.supervisor)
        return self.may_have_ended() and not supervised

    def diagnose(self) -> Diagnosis | None:
        from pulse.diagnose.collect import diagnose

        if not (record := self._record):
            return None
        context = polling.context(self.run, record)
        return diagnose(lambda: [m.pid for m in self.run.members(record)], context, _DIAGNOSIS_S)

    def next_step(self, outcome: str) -> str:
        return {
            "lost": f"pulse reap {self.id}",
            "rejected-pause": f"pulse pause {self.id} --clear",
            "three-strikes": f"pulse logs {self.id} --tail 40",
            "unreadable-record": f"pulse logs {self.id} --tail 40",
            "failed-disarm": f"pulse show {self.id}",
            "foreign": f"pulse show {self.id}",
        }.get(outcome, f"pulse why {self.id}")


def may_be_retried(spec: Spec, result: Result) -> bool:
    """Then it is no news yet. The process that makes the tries tells how the last one ended."""
    return spec.watched and spec.attempts > 1 and result.failed


def _life(run: Run, record: Record) -> RunState:
    result = record.result
    if result.run != run.id:
        return RunState("foreign", f"its record is that of the run {result.run}")
    if result.ending not in (None, "lost"):
        words = summary.headline(result)
        state = RunState("cancelled" if result.ending == "cancelled" else "ended", words)
        return state._replace(result=None if may_be_retried(record.spec, result) else result)
    if not run.is_ours(record):
        return RunState("foreign", "its record was copied here from another folder")
    return RunState("lost", result.reason) if result.ending else RunState("running")


def _recovery(run: Run, record: Record) -> Recovery:
    spec = record.spec
    try:
        first = attempts.origin(run, spec)
        made: tuple[float, ...] | None = attempts.made(first)
        in_flight = attempts.in_flight(first, besides=run) if made else False
    except (PulseError, OSError):
        made = in_flight = None
    # Only `restart` knows the channels and the readiness checks that the record leaves out.
    plain = not spec.watched and spec.service is None
    restart = f"pulse restart {run.id} --attempt-of {run.id}"
    commands: dict[Recover, str] = {
        "restart": spec.again(attempt_of=run.id) if plain else restart,
        "resume": quoting.join(["pulse", "resume", "--run", "--attempt-of", run.id], spec.shell),
    }
    stop = f"pulse stop {run.id}"
    return Recovery(made, in_flight, _has_checkpoint(run), commands, spec.cwd, stop)


def _has_checkpoint(run: Run) -> bool | None:
    import checkpoint

    try:
        state = checkpoint.read(run.workspace.state_file)
    except OSError:
        return None
    return bool(state and not state.complete)
