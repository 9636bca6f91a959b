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
from pulse_io.files import explain, replace_file, touch, write_all

#: Those that `walkers` knows.
WALKERS_AND_SHELLS = (
    *("tar", "zip", "cp", "scp", "rsync", "diff", "grep", "egrep", "rg"),
    *("find", "fd", "ls", "tree", "du", "git", "build", "uv", "hatch"),
    *("sh", "bash", "dash", "zsh", "ksh"),
)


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
        self._live_lock: int | None = None
        self._complained = self.shared = False
        self._seal = ""
        #: What outlives the run. Not every system would show `reap` their marker.
        self.survivors: list[Process] = []
        #: The folder of the log and the record while the run lasts. None if that is the project.
        self.outside: str | None = None
        self.move_log_in: Callable[[], None] = lambda: None
        listed, read, followed = walked_by(spec)
        with suppress(OSError):
            self._go_outside(besides=read)
        met = listed + followed
        if not self.outside:  # Then a run that is apart has no record and no pause file.
            met = [] if spec.yield_ else met if spec.idle or spec.stuck else listed + read
        #: Nothing is written in the project until the command has ended.
        self.apart = _may_be_apart(spec) and (
            outside.is_inside(workspace.work, met) or _needs_empty_folder(workspace, spec)
        )
        with self._trying():
            self._stay_apart() if self.apart else self._enter_project()
        if not (self.run.is_apart or os.path.islink(self.run.log)):  # Some disks have no links.
            self._give_up_outside()

    def _go_outside(self, besides: list[str]) -> None:
        if folder := outside.make_folder(self.run.workspace, self.run.id, besides):
            self.outside = folder
            try:
                self._locks.append(locks.acquire(os.path.join(folder, "lock"), within=1))
                touch(os.path.join(folder, "log"))
            except OSError:
                self._give_up_outside()

    def _give_up_outside(self) -> None:
        if self.outside:
            outside.remove(self.outside)
        self.outside = None

    def _stay_apart(self) -> None:
        if self.outside:
            touch(os.path.join(self.outside, outside.APART))
            self.run = self.run._replace(outside_folder=self.outside)
            records.make_folder(self.run)

    def _enter_project(self) -> None:
        run = Run(self.run.workspace, self.run.id)
        records.make_folder(run)
        self._seal = stored.make_seal(run.folder)
        if self.spec.signed_pause and not os.path.exists(run.file("key")):
            replace_file(run.file("key"), os.urandom(32).hex().encode(), durable=False)
        run.workspace.make(".pulse", "live")
        self._live_lock = locks.acquire(run.lock, within=1)
        self._locks.append(self._live_lock)
        with suppress(OSError):
            if self.outside:
                outside.link_log(run.workspace, run.id, self.outside)

    def _come_in(self) -> None:
        """Once the command has ended, a run that was apart becomes like any other."""
        with self._writing, self._trying():
            was_apart, self.apart = self.run.is_apart or (self.apart and not self.outside), False
            if was_apart:
                try:
                    self._enter_project()
                finally:
                    outside.carry_in(self.outside, self.run.lasting_folder)
                self.begin()
                if self.outside and os.path.exists(os.path.join(self.outside, "unattended")):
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
            if self.outside and self._live_lock is not None:
                write_all(self._live_lock, self.run.first_record.pack(record))
            elif self.outside or not self.apart:
                self.run.record_file.write(record)
            if not (self.apart or indexed):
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
                if self.shared or not (self.outside or self.apart):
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
                self._enter_project()
                self.begin(indexed=indexed)

    def end(self) -> None:
        self.result.ended_at = units.utc()
        self._come_in()
        self.result.log = self.result.log and self.run.log
        with self._writing, self._trying():
            self._running = None
            lock_exists = self._live_lock is not None and os.fstat(self._live_lock).st_nlink
            if self.outside and lock_exists and not os.path.lexists(self.run.lock):
                # The project has been moved. Its link still leads there, so the folder must stay.
                records.record_in(self.outside).write(self._record(self.result, []))
                self.outside = None
            try:
                if not os.path.isdir(self.run.folder):
                    self.run.make()
                    self._index("started")
                self._seal = stored.make_seal(self.run.folder)
                self.run.record_file.write(self._record(self.result, self.survivors))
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
        run.make()
        run.record_file.write(record._replace(result=result))


def mark_finished(run: Run, spec: Spec, result: Result) -> None:
    """Move a run whose ending has been saved from the unfinished ones into history."""
    with suppress(OSError):  # Windows keeps a file that is open; `clean` removes it later.
        os.unlink(run.lock)
    kept = ("name", "ending", "exit_code", "ended_at", "duration_s", "longest_silence_s")
    facts = {key: result[key] for key in kept} | ({"spared": True} if result.survivors else {})
    history.add(run.workspace, "ended", run.id, job=spec.job, **facts)


def _may_be_apart(spec: Spec) -> bool:
    """A service or a watched run is followed through the project, from the start."""
    followed = spec.service is not None or spec.alerted or spec.stall or spec.signed_pause
    return not (followed or spec.typed)  # A run of `pulse-shell` is in no project.


def walked_by(spec: Spec) -> tuple[list[str], list[str], list[str]]:
    """Most commands can be told from a walker at a glance, and are spared loading the rest."""
    names = {os.path.basename(word) for word in spec.command[:8]}
    if os.sep not in spec.command[0] and names.isdisjoint(WALKERS_AND_SHELLS):
        return [], [], []
    from pulse.runs import walkers

    return walkers.walk_of(spec.command, spec.cwd)


def _needs_empty_folder(workspace: Workspace, spec: Spec) -> bool:
    """`git clone URL .` and `npm create vite .` refuse a folder that has our `work/` in it."""
    line = spec.command[-1]
    words = {*spec.command[1:], *(line.split() if "clone" in line or "create" in line else ())}
    if words.isdisjoint((".", "./", ".\\", spec.cwd)):
        return False
    try:
        return workspace.root == spec.cwd and not set(os.listdir(spec.cwd)) - {".git"}
    except OSError:
        return False


def _new_id(spec: Spec) -> str:
    words = spec.name or spec.step or os.path.basename(spec.command[0]).partition(".")[0]
    letters = "".join(char if char.isascii() and char.isalnum() else " " for char in words)
    return f"{'-'.join(letters.lower().split())[:24].rstrip('-') or 'run'}-{os.urandom(3).hex()}"
