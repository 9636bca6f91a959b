"""`--step`: skip what is provably done, and keep STATE.md in step with what is not.

A step is done only while both its record and its line under Done say so. The record is written
first, so a kill between the two runs the step again, and never skips it.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import checkpoint
from pulse.base import stored, units
from pulse.base.errors import UsageError
from pulse.base.workspace import Workspace
from pulse.executor.attempt import Listener
from pulse.platform import locks
from pulse.runs import entries, records, step_store
from pulse.runs.recorder import blank_result
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse.runs.state_file import edit_state
from pulse.runs.step_store import Snapshot, StepRecord
from pulse_io.files import explain

_LOCAL_SETTINGS = r"^\.env|\.env$|(^|[._-])local[._]|\.local$"


class Busy(Exception):
    """Another run of the step outlasted this one's timeout."""


class Step:
    def __init__(self, workspace: Workspace, spec: Spec) -> None:
        assert spec.step
        self.notes: list[str] = []
        self._workspace, self._spec, self._name = workspace, spec, spec.step
        self._key = checkpoint.Key("step", spec.step)
        self._root = workspace.git_root or workspace.root
        self._needs = [self._from_root(path) for path in spec.needs]
        self._produces = [self._from_root(path) for path in spec.produces]
        self._last: StepRecord | None = None
        self._inputs: Snapshot | None = None
        self._not_inputs = [self._from_root(workspace.work), *self._produces]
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
        for path in self._spec.needs:
            if not os.path.exists(os.path.join(self._spec.cwd, path)):
                raise UsageError(f"--needs: {path} does not exist")
        try:
            self._last = step_store.load(step_store.path(self._workspace, self._name))
        except stored.Unreadable as error:
            self._writable = False
            self.notes.append(f"the step cannot be skipped: {error}")
        self._inputs = self._take_inputs()
        if not self._last or self._last.status != "done" or self._spec.force:
            return None
        if why := self._outdated(self._last):
            self.notes.append(f"step {self._name} ran again: {why}")
            return None
        reason = f"skipped step {self._name}: it is done, and nothing it depends on has changed"
        result = blank_result(self._spec)
        if not self._needs and self._workspace.git_root:
            reason = f"skipped step {self._name}: it is done, and no file that git sees has changed"
        result.update(ending="skipped", exit_code=0, reason=reason, timeout_source=None)
        return result

    def begin(self) -> None:
        self._save("started", {})
        self._put("next", entries.started(self._spec))

    def finish(self, result: Result) -> None:
        outputs = self._take_outputs() if result.ok else {}
        if result.ok and not (fault := self._faulty_output()):
            self._save("done", outputs)
            self._put("done", entries.passed(self._spec, result), self._evidence(outputs))
        elif result.ok:
            self._save("failed", {})
            self.notes.append(f"step {self._name} is not done: {fault}")
            self._put("blockers", entries.failed(self._workspace, result, f"exited 0, but {fault}"))
        elif result.ending == "cancelled":
            self._put("next", entries.failed(self._workspace, result))
        else:
            self._save("failed", {})
            self._put("blockers", entries.failed(self._workspace, result))

    def _outdated(self, last: StepRecord) -> str | None:
        declared = (self._spec.job, self._spec.needs, self._spec.produces)
        if declared != (last.spec.job, last.spec.needs, last.spec.produces):
            return "its command has changed"
        if self._spec.stdin:
            return "it reads stdin, which cannot be compared"
        if self._inputs is None or last.inputs is None:
            return "nothing shows what it depends on; --needs and --produces say that"
        before = {name: seen for name, seen in last.inputs.items() if not self._left_out(name)}
        outputs = self._take_outputs()
        if why := self._unlisted():
            return why
        if why := step_store.first_change(before, self._inputs):
            return why + ("" if self._needs else " (--needs and --produces narrow what counts)")
        if why := step_store.first_change(last.outputs, outputs):
            return why
        if (before, last.outputs) != (self._inputs, outputs):
            # Only touched. With the new stamps, the next skip need not read them again.
            with suppress(OSError):
                step_store.save(
                    self._workspace, last._replace(inputs=self._inputs, outputs=outputs)
                )
        return None

    def _unlisted(self) -> str | None:
        try:
            state = checkpoint.read(self._workspace.state_file)
        except OSError as error:
            return explain(error)
        if not state or not state.find(self._key, "done"):
            return "STATE.md does not have it under Done"
        return "the checkpoint was complete" if state.complete else None

    def _take_inputs(self) -> Snapshot | None:
        paths = self._needs
        if not paths and self._workspace.git_root:
            from pulse.base import git

            listed = git.files(self._root, self._workspace)
            if isinstance(listed, git.Unknown):
                return None
            # What an earlier step makes is what this one builds on or tests. What a later step
            # makes must not count, or every step would undo the ones before it.
            since = self._last.first_run if self._last else time.time()
            others = step_store.load_all(self._workspace)[0]
            paths = listed + [p for step in others if step.first_run < since for p in step.produces]
            paths += self._local_settings()
            self._not_inputs += [
                p for step in others if step.first_run > since for p in step.produces
            ]
        elif not paths and not self._produces:
            return None
        earlier = (self._last and self._last.inputs) or {}
        return step_store.snapshot(self._root, paths, earlier, self._left_out)

    def _local_settings(self) -> list[str]:
        """`.env` and its like: ignored by git, as build products are, but inputs all the same."""
        folders = {self._root, self._spec.cwd}
        found = (os.path.join(folder, name) for folder in folders for name in os.listdir(folder))
        named = (path for path in found if re.search(_LOCAL_SETTINGS, os.path.basename(path)))
        return [self._from_root(path) for path in named if os.path.isfile(path)]

    def _left_out(self, name: str) -> bool:
        # What was named outright counts, even inside `work/`; a file rewritten in place is
        # watched as an output.
        return any(
            step_store.is_under(name, [top])
            and not any(step_store.is_under(need, [top]) for need in self._needs if need != top)
            for top in self._not_inputs
        )

    def _take_outputs(self) -> Snapshot:
        earlier = self._last.outputs if self._last else {}
        work = self._from_root(self._workspace.work)
        ours = [os.path.join(work, name) for name in ("STATE.md", "logs", ".pulse")]
        return step_store.snapshot(self._root, self._produces, earlier, ours.__contains__)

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
            path = relative(os.path.join(self._root, name), self._workspace.root)
            hashed = name in outputs and outputs[name].content != step_store.UNKNOWN
            return checkpoint.Evidence("file", path, outputs[name].content[:16] if hashed else None)

        return tuple(map(proof, self._produces[:20]))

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
        for run, record in records.read_all(records.unfinished(self._workspace))[0]:
            if record.result.ending == "lost" and record.spec.step == self._name:
                from pulse.runs import cleanup

                if count := cleanup.reap(run, record).reaped_count:
                    ended = units.show_count(count, "process")
                    self.notes.append(f"ended {ended} left by {run.id}, a lost run of this step")

    def _save(self, status: step_store.Status, outputs: Snapshot) -> None:
        now = time.time()
        with self._trying("the step's record"):
            if self._writable:
                first_run = self._last.first_run if self._last else now
                seal = stored.make_seal(self._workspace.make(".pulse", "steps"))
                self._last = StepRecord(
                    self._spec, status, first_run, now, seal, self._produces, self._inputs, outputs
                )
                step_store.save(self._workspace, self._last)

    def _put(
        self, section: checkpoint.Section, text: str, proof: tuple[checkpoint.Evidence, ...] = ()
    ) -> None:
        with self._trying("STATE.md"), edit_state(self._workspace) as state:
            state.put(section, checkpoint.Item(text, self._key, proof))

    def _from_root(self, path: str) -> str:
        whole = os.path.join(self._spec.cwd, path)
        with suppress(ValueError):  # On another drive.
            return os.path.relpath(whole, self._root)
        return os.path.normpath(whole)

    @contextmanager
    def _trying(self, what: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not any(note.startswith(what) for note in self.notes):
                self.notes.append(f"{what} was not saved: {explain(error)}")
