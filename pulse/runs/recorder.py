"""Writes one run's record. Failing to write never stops the run: it becomes a note."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pulse.base import stored, units
from pulse.base.workspace import Workspace
from pulse.platform import locks, processes
from pulse.platform.model import Process
from pulse.runs import history
from pulse.runs.records import Record, Run
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse_io.files import explain, open_regular, replace_file


class Recorder:
    def __init__(self, workspace: Workspace, spec: Spec) -> None:
        self.spec = spec
        self.marker = os.urandom(8).hex()
        self.run = Run(workspace, _new_id(spec))
        while os.path.lexists(self.run.folder):
            self.run = Run(workspace, _new_id(spec))
        self.result = blank_result(spec)
        self.result.update(run=self.run.id, started_at=units.utc())
        self._running: Result | None = None
        self._writing = threading.Lock()
        self._lock: int | None = None
        self._complained = False
        #: Nothing is written until the end. See `_needs_empty_folder`.
        self.deferred = _needs_empty_folder(workspace, spec)
        if not self.deferred:
            self._prepare()

    def _prepare(self) -> None:
        with self._trying():
            self._make_folder()
            for name in ("progress", "pause"):
                os.close(open_regular(self.run.file(name), os.O_WRONLY | os.O_CREAT))
            if self.spec.signed_pause:
                replace_file(self.run.file("key"), os.urandom(32).hex().encode(), durable=False)
            self.run.workspace.make(".pulse", "live")
            self._lock = locks.acquire(self.run.lock, within=1)

    def path_for_job(self, name: str) -> str:
        """Where the job may write. With no folder, its `echo 1 >>$PULSE_PROGRESS` still works."""
        return self.run.file(name) if os.path.exists(self.run.file(name)) else os.devnull

    def begin(self) -> None:
        if self.deferred:
            return
        with self._trying():
            self._write(self.result, [])
            self._index("started")

    def started(self, members: list[Process]) -> None:
        # A copy, which other threads can store while the real one is being completed.
        self._running = Result(self.result)
        self.update(members)

    def update(self, members: list[Process]) -> None:
        # Not into a folder that has gone: the job may be `git clean`, and want it gone for now.
        with self._writing, suppress(OSError):
            if self._running:
                self._write(self._running, members)

    def end(self) -> None:
        self.result.ended_at = units.utc()
        with self._writing, self._trying():
            self._running = None
            if not os.path.isdir(self.run.folder):
                self._make_folder()
                self._index("started")
            self._write(self.result, [])
            mark_finished(self.run, self.spec, self.result)
        self.release()

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _make_folder(self) -> None:
        self.run.workspace.make(".pulse", "runs", self.run.id)

    def _write(self, result: Result, members: list[Process]) -> None:
        supervisor, seal = processes.myself(), stored.make_seal(self.run.folder)
        self.run.record_file.write(
            Record(self.spec, result, supervisor, members, self.marker, seal)
        )

    def _index(self, event: str) -> None:
        history.add(self.run.workspace, event, self.run.id, name=self.spec.name, job=self.spec.job)

    @contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self._complained:
                self._complained = True
                self.result.notes.append(f"the run's record was not saved: {explain(error)}")
                if self.spec.stall and not os.path.exists(self.run.file("progress")):
                    self.result.notes.append("--stall could not be enforced without it")


def blank_result(spec: Spec) -> Result:
    return Result(
        name=spec.name,
        step=spec.step,
        command=spec.command,
        cwd=spec.cwd,
        timeout_s=spec.timeout or None,
        timeout_source=spec.timeout_source,
    )


def amend(run: Run, result: Result) -> None:
    """Add what is known only once the supervisor has gone: strikes, and earlier tries."""
    with suppress(OSError, stored.Unreadable):
        record = run.read()
        run.workspace.make(".pulse", "runs", run.id)
        run.record_file.write(record._replace(result=result))


def mark_finished(run: Run, spec: Spec, result: Result) -> None:
    """Move a run whose ending has been saved from the unfinished ones into history."""
    with suppress(OSError):  # Windows keeps a file that is open; `clean` removes it later.
        os.unlink(run.lock)
    kept = ("name", "ending", "exit_code", "ended_at", "duration_s", "longest_silence_s")
    facts = {key: result[key] for key in kept} | ({"spared": True} if result.survivors else {})
    history.add(run.workspace, "ended", run.id, job=spec.job, **facts)


def _needs_empty_folder(workspace: Workspace, spec: Spec) -> bool:
    """`git clone URL .` and `npm create vite .` refuse a folder that has our `work/` in it."""
    names_it = any(word in (".", "./", ".\\", spec.cwd) for word in spec.command[1:])
    # A service or a watched run is followed through its record, and cannot do without one.
    if not names_it or spec.service is not None or spec.stall or spec.watched:
        return False
    try:
        return workspace.root == spec.cwd and not set(os.listdir(spec.cwd)) - {".git"}
    except OSError:
        return False


def _new_id(spec: Spec) -> str:
    words = spec.name or spec.step or os.path.basename(spec.command[0]).partition(".")[0]
    letters = "".join(char if char.isascii() and char.isalnum() else " " for char in words)
    return f"{'-'.join(letters.lower().split())[:24].rstrip('-') or 'run'}-{os.urandom(3).hex()}"
