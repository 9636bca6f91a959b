"""Writes one run's record. Failing to write never stops the run: it becomes a note."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pulse.base import stored, units
from pulse.base.workspace import Workspace
from pulse.platform import processes
from pulse.platform.model import Process
from pulse.runs import history, outside, records
from pulse.runs.live_files import LiveFiles
from pulse.runs.records import Record, Run
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse_io.files import explain, write_all


class Recorder:
    def __init__(self, workspace: Workspace, spec: Spec) -> None:
        self.spec = spec
        self.marker = os.urandom(8).hex()
        run = Run(workspace, _new_id(spec))
        while os.path.lexists(run.folder):
            run = Run(workspace, _new_id(spec))
        self.result = blank_result(spec)
        self.result.update(run=run.id, started_at=units.utc())
        self._running: Result | None = None
        self._writing = threading.Lock()
        self._complained = self.shared = False
        #: What outlives the run. Not every system would show `reap` their marker.
        self.survivors: list[Process] = []
        self.move_log_in: Callable[[], None] = lambda: None
        self.files = LiveFiles(run, spec)
        with self._trying():
            self.files.create()

    @property
    def run(self) -> Run:
        return self.files.run

    def _come_in(self) -> None:
        with self._writing, self._trying():
            if self.files.come_in():
                self.begin()
                folder = self.files.outside
                if folder and os.path.exists(os.path.join(folder, "unattended")):
                    from pulse.runs import unattended

                    unattended.note(self.run)

    def bring_log_in(self) -> None:
        self._come_in()
        self.move_log_in()

    def path_for_job(self, name: str) -> str:
        """Where the job may write. With no folder, its `echo 1 >>$PULSE_PROGRESS` still works."""
        return self.run.file(name) if os.path.exists(self.run.file(name)) else os.devnull

    def begin(self, *, indexed: bool = False) -> None:
        with self._trying():
            record = self._record(self._running or self.result, [])
            if self.files.outside and self.files.lock is not None:
                write_all(self.files.lock, self.run.first_record.pack(record))
            elif self.files.outside or not self.files.apart:
                self.run.record_file.write(record)
            if not (self.files.apart or indexed):
                self._index("started")

    def started(self, members: list[Process]) -> None:
        # A copy, which other threads can store while the real one is being completed.
        self._running = Result(self.result)
        self.update(members)

    def update(self, members: list[Process]) -> None:
        # Not into a folder that has gone: the job may be `git clean`, and want it gone for now.
        with self._writing, suppress(OSError):
            if self._running:
                record = self._record(self._running, members)
                if self.files.outside:
                    records.record_in(self.files.outside).write(record)
                if self.shared or not (self.files.outside or self.files.apart):
                    self.run.record_file.write(record)

    def share(self, members: list[Process]) -> None:
        """From now on the log and the record are in the project too."""
        self.shared = True
        self.update(members)
        self.move_log_in()

    def enter_again(self) -> None:
        """After `work/` was deleted."""
        with self._writing, suppress(OSError):
            if self._running:
                if indexed := os.path.islink(self.run.lock):
                    os.unlink(self.run.lock)
                self.files.enter_project()
                self.begin(indexed=indexed)

    def end(self) -> None:
        self.result.ended_at = units.utc()
        self._come_in()
        self.result.log = self.result.log and self.run.log
        with self._writing, self._trying():
            self._running = None
            if self.files.outside and self.files.project_has_moved():
                # Its link still leads there, so the folder must stay.
                records.record_in(self.files.outside).write(self._record(self.result, []))
                self.files.outside = None
            try:
                if not os.path.isdir(self.run.folder):
                    self.run.make()
                    self._index("started")
                self.files.seal = stored.make_seal(self.run.folder)
                self.run.record_file.write(self._record(self.result, self.survivors))
                mark_finished(self.run, self.spec, self.result)
            finally:
                outside.leave(self.run.workspace, self.run.id, self.files.outside)
        self.files.release()

    def keep_stderr_spans(self, spans: list[list[int]] | None) -> None:
        if spans is not None:
            with suppress(OSError):
                self.run.stderr_spans.write({"spans": spans})

    def _record(self, result: Result, members: list[Process]) -> Record:
        return Record(self.spec, result, processes.myself(), members, self.marker, self.files.seal)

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
        run.make()
        run.record_file.write(record._replace(result=result))


def mark_finished(run: Run, spec: Spec, result: Result) -> None:
    """Move a run whose ending has been saved from the unfinished ones into history."""
    with suppress(OSError):  # Windows keeps a file that is open; `clean` removes it later.
        os.unlink(run.lock)
    kept = ("name", "ending", "exit_code", "ended_at", "duration_s", "longest_silence_s")
    facts = {key: result[key] for key in kept} | ({"spared": True} if result.survivors else {})
    history.add(run.workspace, "ended", run.id, job=spec.job, **facts)


def _new_id(spec: Spec) -> str:
    words = spec.name or spec.step or os.path.basename(spec.command[0]).partition(".")[0]
    letters = "".join(char if char.isascii() and char.isalnum() else " " for char in words)
    return f"{'-'.join(letters.lower().split())[:24].rstrip('-') or 'run'}-{os.urandom(3).hex()}"
