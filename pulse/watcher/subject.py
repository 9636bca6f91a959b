"""Gathering evidence: what the ladder can be asked about, and a run as one such thing."""

import os
from contextlib import suppress
from typing import Any, Protocol

from pulse import stored, units
from pulse.diagnose import Diagnosis, Scene
from pulse.errors import PulseError
from pulse.executor import excerpt, summary
from pulse.executor.records import Record, Run
from pulse.platform import locks, processes
from pulse.watcher import attempts, pause
from pulse.watcher.model import Evidence, Life, Pause, Policy, Progress, Recovery
from pulse.watcher.tracker import Tracker
from pulse.workspace import Workspace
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

    def gather(self, policy: Policy, now: float) -> Evidence: ...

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
        self.run, self.id, self.folder, self.workspace = run, run.id, run.folder, run.workspace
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
        os.stat(self.folder)
        self.run.workspace.make(".pulse", "runs", self.id)

    def gather(self, policy: Policy, now: float) -> Evidence:
        try:
            record = self.run.read()
            life = _life(self.run, record)
            self._record = None if life.state == "foreign" else record
        except (stored.Unreadable, OSError) as error:
            life = Life("unreadable", str(error))
        if self._record is None:
            return Evidence(life, Pause("unknown"), Progress(0.0, unknown=life.detail))
        record = self._record
        return Evidence(
            life,
            pause.read(self.run, record.spec, policy.max_pause),
            self.progress(record, now),
            _recovery(self.run, record) if policy.recover else None,
        )

    def progress(self, record: Record, now: float) -> Progress:
        if self._tracker is None:
            started = start_time(self.run, record)
            try:
                self._tracker = Tracker(self.run, record.spec, started, self._baselines)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                return Progress(started, unknown=f"the stored baselines are damaged ({error!r})")
        return self._tracker.look(now)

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
        from pulse.diagnose import diagnose

        if not (record := self._record):
            return None
        spec, tail = record.spec, excerpt.last_lines_of(self.run.log, 40)
        scene = Scene(spec.command, spec.cwd, tail, stdin=spec.stdin, shell=spec.shell)
        return diagnose(lambda: [m.pid for m in self.run.members(record)], scene, _DIAGNOSIS_S)

    def next_step(self, outcome: str) -> str:
        return {
            "lost": f"pulse reap {self.id}",
            "rejected-pause": f"pulse pause {self.id} --clear",
            "three-strikes": f"pulse logs {self.id} --tail 40",
            "unreadable-record": f"pulse logs {self.id} --tail 40",
            "failed-disarm": f"pulse show {self.id}",
            "foreign": f"pulse show {self.id}",
        }.get(outcome, f"pulse why {self.id}")


def start_time(run: Run, record: Record) -> float:
    """The record has whole seconds only. A file that is as it was made has the fraction."""
    recorded = units.epoch(record.result.started_at or units.utc())
    times = [recorded + 1]
    for name in ("progress", "pause"):
        with suppress(OSError):
            times.append(os.path.getmtime(run.file(name)))
    return max(min(times), recorded)


def _life(run: Run, record: Record) -> Life:
    result = record.result
    if result.run != run.id:
        return Life("foreign", f"its record is that of the run {result.run}")
    if result.ending not in (None, "lost"):
        words = summary.headline(result)
        return Life("cancelled" if result.ending == "cancelled" else "ended", words)
    if not run.is_ours(record):
        return Life("foreign", "its record was copied here from another folder")
    return Life("lost", result.reason) if result.ending else Life("running")


def _recovery(run: Run, record: Record) -> Recovery:
    spec = record.spec
    try:
        first = attempts.origin(run, spec)
        made: tuple[float, ...] | None = attempts.made(first)
        in_flight = attempts.in_flight(first, besides=run) if made else False
    except (PulseError, OSError):
        made = in_flight = None
    commands = {
        "restart": spec.again(attempt_of=run.id),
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
