"""What a step keeps of the script that is running it, in its record and in STATE.md."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import checkpoint
from pulse.base.workspace import Workspace
from pulse.platform import processes
from pulse.runs import pipeline, script_text
from pulse.runs.project_files import ProjectFiles
from pulse.runs.spec import Spec
from pulse.runs.state_file import edit_state
from pulse.runs.step_store import StepRecord

#: Surrounds the saving of the named file, whose failure must not stop the step.
Trying = Callable[[str], AbstractContextManager[None]]


class StepScript:
    def __init__(
        self, workspace: Workspace, spec: Spec, project: ProjectFiles, trying: Trying
    ) -> None:
        assert spec.step
        self._workspace, self._spec, self._step = workspace, spec, spec.step
        self._project, self._trying = project, trying

    def may_differ_from(self, last: StepRecord) -> bool:
        return last.by_hand or not last.script or last.script_line != self._line_in(last.script)

    def note(self, record: StepRecord, is_new: bool = False) -> StepRecord:
        """The record with its script, if there is one. `is_new` if the step has never run."""
        if self._spec.resumed or not (script := pipeline.find(self._workspace, self._step)):
            return record
        if script.kind != "own" and record.script and record.script_kind == "own":
            return record  # So it is run by hand, or by a helper.
        earlier = record.script
        record = record._replace(script=script.line, script_kind=script.kind, by_hand=False)
        if script.kind == "outside":
            return record._replace(script_line=None)
        if is_new:
            with self._trying("the step's record"):
                pipeline.note_new_step(self._workspace, script)
                self._give_up_renamed(script.line)
        with self._trying("STATE.md"):
            self._name_in_state(script.line, earlier)
        given = processes.environment(script.process[0])
        return record._replace(
            script_line=self._line_in(script.line),
            script_variables=tuple(name for name in self._spec.needs_env if name in given),
        )

    def _name_in_state(self, script: str, earlier: str | None) -> None:
        state = checkpoint.read(self._workspace.state_file)
        if not (state and state.find(checkpoint.Key("command", script), "key_paths")):
            with edit_state(self._workspace) as state:
                pipeline.note(state, script, earlier)

    def _give_up_renamed(self, script: str) -> None:
        """A step under a name which its script no longer has could never be done again."""
        names = pipeline.step_lines(self._workspace, script)
        spelled = (s for s in self._project.steps if s.script == script and s.script_line)
        if gone := [step.name for step in spelled if script_text.has_dropped(names, step.name)]:
            with edit_state(self._workspace) as state:
                for name in gone:
                    state.remove(checkpoint.Key("step", name))

    def _line_in(self, script: str) -> int | None:
        line = pipeline.step_lines(self._workspace, script).get(self._step)
        return line.checksum if line else None
