"""`--step`: one run of a step at a time, with its record and its line in STATE.md.

A step is done only while both its record and its line under Done say so. The record is written
first, so a kill between the two runs the step again, and never skips it.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import checkpoint
from pulse.base import stored, units
from pulse.base.errors import PulseError, UsageError
from pulse.base.workspace import Workspace
from pulse.executor import replay, skipping
from pulse.executor.attempt import Listener
from pulse.executor.step_script import StepScript
from pulse.platform import locks
from pulse.runs import entries, lookup, pipeline, step_store
from pulse.runs.environment import Fingerprint
from pulse.runs.live_files import walked_by
from pulse.runs.named_writes import with_updates
from pulse.runs.outside import is_inside
from pulse.runs.project_files import ProjectFiles
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse.runs.state_file import edit_state
from pulse.runs.step_files import StepFiles
from pulse.runs.step_store import EMPTY, Snapshot, StepRecord
from pulse_io import quoting
from pulse_io.files import explain


class Busy(Exception):
    """Another run of the step outlasted this one's timeout."""


class Step:
    def __init__(self, workspace: Workspace, spec: Spec) -> None:
        assert spec.step
        self.notes: list[str] = []
        self._workspace, self._spec, self._name = workspace, spec, spec.step
        self._key = checkpoint.Key("step", spec.step)
        self._project = ProjectFiles(workspace)
        self._script = StepScript(workspace, spec, self._project, self._trying)
        self._last: StepRecord | None = None
        self._current: StepRecord | None = None
        self._writable = True

    @contextmanager
    def alone(self, listener: Listener) -> Iterator[list[int]]:
        """Wait for any other run of this step. Gives the descriptors that keep the next out."""
        held: list[int] = []
        with self._trying("the step's record"):
            self._workspace.make(".pulse", "steps")
            held.append(self._acquire(listener))
        try:
            with self._trying("the step's record"):
                self._end_lost_run()
            yield held
        finally:
            for fd in held:
                os.close(fd)

    def skipped(self) -> Result | None:
        """The result to give in place of running, if the step is still done."""
        workspace, spec = self._workspace, self._spec
        try:
            self._last = step_store.load(workspace, step_store.path(workspace, self._name))
        except stored.Unreadable as error:
            self._writable = False
            self.notes = self.notes or [f"the step cannot be skipped: {error}"]
        self._last = self._last and self._amended(self._last)
        self._files = StepFiles(self._project, spec, self._last)
        if missing := self._files.missing():
            raise UsageError(f"--needs: {missing}")
        stdout_files = self._files.note_redirections()
        if not (last := self._last) or last.status != "done" or spec.force:
            return None
        if last.root is None and not last.printed:
            last = last._replace(printed=replay.adopt(workspace, spec, last))
        # What the shell has just emptied for our stdout is about to be filled again.
        outputs = self._files.outputs()
        if last.printed and last.printed.size:
            emptied = (name for name in stdout_files if name in last.outputs and name in outputs)
            outputs |= {n: last.outputs[n] for n in emptied if outputs[n].content == EMPTY}
        if why := skipping.obstacle(workspace, spec, last, self._files, outputs):
            self.notes.append(f"step {self._name} ran again: {why}")
            return None
        self._refresh(last, outputs)
        return skipping.skip(workspace, spec, last)

    def begin(self) -> None:
        last, spec, now = self._last, self._spec, time.time()
        if not spec.force and (makers := self._files.makers_of_what_is_gone()):
            for maker in makers:
                step_store.save(self._workspace, maker._replace(status="started"))
            raise PulseError(
                f"step {self._name} needs what step {makers[0].name} made and a later step has "
                "removed; run the script again, which will now redo both"
            )
        record = StepRecord(
            spec,
            "started",
            last.first_run if last else now,
            now,
            "",
            self._files.produces,
            self._files.inputs,
            {},
            root=self._project.root,
            job=spec.job,
            written=last.written if last else (),
            redirected=tuple(self._files.redirected),
            environment=Fingerprint.take(spec.needs_env),
            script=last.script if last else None,
            script_kind=last.script_kind if last else "own",
            by_hand=True,
            stdin=self._files.stdin,
            all_named=True,
            made=self._files.made,
        )
        self._current = self._script.note(record, is_new=not last)
        listed, read, _ = walked_by(spec)
        # A first `grep -r WORD .` would find its own command line in these.
        if last or not is_inside(self._workspace.work, [*{*listed} & {*read}]):
            self._save(self._current)
            self._put("next", entries.started(spec))
        self._files.watch()

    def finish(self, result: Result) -> None:
        assert self._current
        record = self._files.after_run(self._current)
        fault = self._faulty_output() if result.ok else None
        if result.ok and not fault:
            outputs = self._files.outputs()
            printed = replay.keep(self._workspace, self._spec, result)
            self._save(record._replace(status="done", outputs=outputs, printed=printed))
            self._put("done", entries.passed(self._spec, result), self._evidence(outputs))
            self.notes += map(self._doubt, sorted(record.doubted)[:3])
        elif _was_interrupted(result):
            self._save(record)
            self._put("next", entries.failed(self._workspace, result))
        else:
            self._save(record._replace(status="failed"))
            self.notes += [f"step {self._name} is not done: {fault}"] if fault else []
            why = fault and f"exited 0, but {fault}"
            self._put("blockers", entries.failed(self._workspace, result, why))

    def _amended(self, last: StepRecord) -> StepRecord:
        """With what this call tells about the last run."""
        amended = last
        if last.root and pipeline.follows_new_step(self._workspace, self._name):
            # A step was put in above this one, which must count as coming after it.
            amended = amended._replace(first_run=time.time())
        if self._spec.updates != last.spec.updates:
            amended = with_updates(self._project, amended, self._spec)
        with suppress(OSError):
            if amended is not last:
                step_store.save(self._workspace, amended)
        return amended

    def _doubt(self, name: str) -> str:
        whole = os.path.join(self._project.root, name)
        path = name if os.path.isabs(name) else os.path.relpath(whole, self._spec.cwd)
        flag = quoting.join(["--updates", path], self._spec.shell)
        return (
            f"step {self._name} will run again: {name} changed after it was read. "
            f"If the step itself changes it, add {flag}"
        )

    def _refresh(self, last: StepRecord, outputs: Snapshot) -> None:
        """Keep what is new of a step that stays done, such as the stamps of files only touched."""
        inputs = self._files.inputs_to_keep(last)
        redirected = tuple(self._files.redirected)
        fresh = last._replace(inputs=inputs, outputs=outputs, redirected=redirected, all_named=True)
        if self._script.may_differ_from(last):
            fresh = self._script.note(fresh)
        with suppress(OSError):
            if fresh != last:
                step_store.save(self._workspace, fresh)

    def _faulty_output(self) -> str | None:
        for name in self._spec.produces:
            path = os.path.join(self._spec.cwd, name)
            if not os.path.exists(path):
                return f"{name} is missing"
            if not (os.listdir(path) if os.path.isdir(path) else os.path.getsize(path)):
                return f"{name} is empty"
        return None

    def _evidence(self, outputs: Snapshot) -> tuple[checkpoint.Evidence, ...]:
        from checkpoint.evidence import relative

        def proof(name: str) -> checkpoint.Evidence:
            path = relative(os.path.join(self._project.root, name), self._workspace.root)
            hashed = name in outputs and outputs[name].content != step_store.UNKNOWN
            return checkpoint.Evidence("file", path, outputs[name].content[:16] if hashed else None)

        return tuple(map(proof, self._files.produces[:20]))

    def _acquire(self, listener: Listener) -> int:
        lock = step_store.path(self._workspace, self._name, "lock")
        with suppress(TimeoutError):
            return locks.acquire(lock, within=0.3)
        listener.waiting(f"step {self._name} is running elsewhere; waiting for it")
        try:
            return locks.acquire(lock, within=self._spec.timeout or float("inf"))
        except TimeoutError:
            waited = units.show_duration(self._spec.timeout)
            raise Busy(f"step {self._name} is still running elsewhere after {waited}") from None

    def _end_lost_run(self) -> None:
        """With both of pulse's processes killed, the lock is free while the step still runs."""
        for run, record in lookup.read_all(lookup.unfinished(self._workspace))[0]:
            if record.result.ending == "lost" and record.spec.step == self._name:
                from pulse.runs import cleanup

                if count := cleanup.reap(run, record).reaped_count:
                    ended = units.show_count(count, "process")
                    self.notes.append(f"ended {ended} left by {run.id}, a lost run of this step")

    def _save(self, record: StepRecord) -> None:
        with self._trying("the step's record"):
            if self._writable:
                seal = stored.make_seal(self._workspace.make(".pulse", "steps"))
                step_store.save(self._workspace, record._replace(seal=seal))

    def _put(
        self, section: checkpoint.Section, text: str, proof: tuple[checkpoint.Evidence, ...] = ()
    ) -> None:
        # Each line replaces the one before, so only a failure of the last is news.
        self.notes = [note for note in self.notes if not note.startswith("STATE.md was not saved")]
        with self._trying("STATE.md"), edit_state(self._workspace) as state:
            state.put(section, checkpoint.Item(text, self._key, proof))

    @contextmanager
    def _trying(self, what: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not any(note.startswith(what) or explain(error) in note for note in self.notes):
                self.notes.append(f"{what} was not saved: {explain(error)}")


def _was_interrupted(result: Result) -> bool:
    """When a whole script is stopped, the command may get the signal before its pulse does."""
    told_to_stop = result.ending == "exited" and result.signal in ("SIGTERM", "SIGINT", "SIGHUP")
    return told_to_stop or result.ending == "cancelled"
