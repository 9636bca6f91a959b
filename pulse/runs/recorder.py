"""Writes one run's record. Failing to write never stops the run: it becomes a note."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pulse.base import stored, units
from pulse.base.workspace import Workspace
from pulse.platform import locks, processes
from pulse.platform.model import Process
from pulse.runs import history, outside, records
from pulse.runs.records import Record, Run
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse_io.files import explain, open_regular, replace_file, write_all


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
        self._locks: list[int] = []
        self._complained = self._shared = False
        self._seal = ""
        #: Nothing is written until the end. See `_needs_empty_folder`.
        self.deferred = _needs_empty_folder(workspace, spec)
        #: The folder of the log and the record while the run lasts. None if that is the project.
        self.outside: str | None = None
        self.move_log_in: Callable[[], None] = lambda: None
        if not self.deferred:
            self._prepare()

    def _prepare(self) -> None:
        workspace = self.run.workspace
        with self._trying():
            records.make_folder(self.run)
            self._seal = stored.make_seal(self.run.folder)
            if self.spec.signed_pause:
                replace_file(self.run.file("key"), os.urandom(32).hex().encode(), durable=False)
            workspace.make(".pulse", "live")
            self._locks.append(locks.acquire(self.run.lock, within=1))
            self._go_outside()

    def _go_outside(self) -> None:
        if folder := outside.make_folder(self.run.workspace, self.run.id):
            try:
                self._locks.append(locks.acquire(os.path.join(folder, "lock"), within=1))
                os.close(open_regular(os.path.join(folder, "log"), os.O_WRONLY | os.O_CREAT))
                outside.link_log(self.run.workspace, self.run.id, folder)
                self.outside = folder
            except OSError:  # Some disks have no links.
                outside.remove(folder)

    def path_for_job(self, name: str) -> str:
        """Where the job may write. With no folder, its `echo 1 >>$PULSE_PROGRESS` still works."""
        return self.run.file(name) if os.path.exists(self.run.file(name)) else os.devnull

    def begin(self) -> None:
        if self.deferred:
            return
        with self._trying():
            record = self._record(self.result, [])
            if self.outside:
                write_all(self._locks[0], self.run.first_record.pack(record))
            else:
                self.run.record_file.write(record)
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
                if self.outside:
                    records.record_in(self.outside).write(record)
                if self._shared or not self.outside:
                    self.run.record_file.write(record)

    def share_if_asked(self, members: list[Process]) -> None:
        """For a reader that has the project but not the folder outside it."""
        if not self._shared and os.path.lexists(self.run.file(records.LOG_WANTED)):
            self._shared = True
            self.update(members)
            self.move_log_in()

    def end(self) -> None:
        self.result.ended_at = units.utc()
        with self._writing, self._trying():
            self._running = None
            if (
                self.outside
                and os.fstat(self._locks[0]).st_nlink
                and not os.path.lexists(self.run.lock)
            ):
                # The project has been moved. Its link still leads there, so the folder must stay.
                records.record_in(self.outside).write(self._record(self.result, []))
                self.outside = None
            try:
                if not os.path.isdir(self.run.folder):
                    self.run.workspace.make(".pulse", "runs", self.run.id)
                    self._index("started")
                self._seal = stored.make_seal(self.run.folder)
                self.run.record_file.write(self._record(self.result, []))
                mark_finished(self.run, self.spec, self.result)
            finally:
                outside.leave(self.run.workspace, self.run.id, self.outside)
        self.release()

    def keep_stderr_spans(self, spans: list[list[int]] | None) -> None:
        if spans is not None:
            with suppress(OSError):
                self.run.stderr_spans.write({"spans": spans})

    def release(self) -> None:
        while self._locks:
            os.close(self._locks.pop())

    def _record(self, result: Result, members: list[Process]) -> Record:
        return Record(self.spec, result, processes.myself(), members, self.marker, self._seal)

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
