"""What to type next, to finish the steps or to repeat a run that failed."""

import os

from checkpoint import State
from pulse.base.workspace import Workspace
from pulse.resume import step_list
from pulse.resume.step_list import Standing
from pulse.runs import environment, pipeline, restarting
from pulse.runs.project_files import ProjectFiles
from pulse.runs.records import Record
from pulse.runs.spec import Spec
from pulse_io.text import one_line


def for_steps(project: ProjectFiles, state: State, standings: list[Standing]) -> str | None:
    """The command that finishes the steps: their script if it is known, or else one step."""
    if state.complete or any(each.status == "running" for each in standings):
        return None
    open_steps = step_list.unfinished_steps(project, state)
    record = step_list.last_run(project, open_steps[0]) if open_steps else None
    # The same limits are no use to a step that only needed longer.
    if record and record.result.diagnosis and record.result.diagnosis["working"]:
        return for_run(project.workspace, record)
    undone = [each.step for each in standings if each.status != "done"]
    latest = max(project.steps, key=lambda step: step.started, default=None)
    unfinished = undone or (latest and latest.by_hand and latest.script)
    if unfinished and (script := step_list.script(project, state, standings)):
        return script
    steps = [step for step in project.steps if step.name in undone] or open_steps
    step = next((step for step in steps if step_list.is_ours(project, step)), None)
    if step and step in open_steps and not step_list.unvouched(open_steps[0]):
        return "pulse resume --run"
    return step and _pasteable(step.spec.again(), step.spec, "pulse steps --json")


def warnings(project: ProjectFiles, command: str | None) -> list[str]:
    """The variables that the script was last started with, and `command` would be without."""
    names = {name for step in project.steps for name in step.script_variables}
    unset = environment.listed(sorted(names - os.environ.keys()))
    return [f"the script last ran with {unset} set, unlike here"] if command and unset else []


def for_run(workspace: Workspace, record: Record) -> str:
    spec = restarting.spec_here(workspace, record)
    command = record.result.next or spec.again()
    return _pasteable(command, spec, f"pulse show {one_line(str(record.result.run))}")


def _pasteable(command: str, spec: Spec, fallback: str) -> str:
    if len(command) > 400 or not command.isprintable():
        return fallback
    runs_it = command.startswith(("pulse run", "pulse with", "pulse start"))
    return pipeline.in_folder(spec.cwd, command, spec.shell) if runs_it else command
