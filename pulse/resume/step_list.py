"""Where each step stands, found without running anything: what `pulse steps` prints."""

import os
from typing import Literal, NamedTuple

import checkpoint
from checkpoint import State
from pulse.base import stored
from pulse.platform import locks
from pulse.runs import environment, lookup, pipeline, script_text, step_store
from pulse.runs.project_files import ProjectFiles
from pulse.runs.records import Record
from pulse.runs.step_files import StepFiles
from pulse.runs.step_store import StepRecord, first_change, is_under

Status = Literal["done", "stale", "failed", "interrupted", "running", "pending"]
_BY_SECTION: dict[checkpoint.Section, Status] = {
    "done": "stale",
    "next": "interrupted",
    "blockers": "failed",
}


class Standing(NamedTuple):
    step: str
    status: Status
    reason: str | None = None
    #: None for a step that only STATE.md knows, as in a fresh clone.
    command: str | None = None
    run: str | None = None


def standings(project: ProjectFiles, state: State) -> list[Standing]:
    """In the order of their first runs. Deleting a step's line from STATE.md gives it up."""
    found: list[Standing] = []
    undone: dict[str, str] = {}
    scripts = {
        line: pipeline.step_lines(project.workspace, line)
        for line in pipeline.noted(project.workspace, state)
    }
    for step in project.steps:
        lines = scripts.get(step.script or "", {})
        if step.script_line and step.status == "done" and script_text.has_dropped(lines, step.name):
            continue  # Whatever changes now, it is no work that is left to do.
        if section := section_of(step, state):
            standing = _standing(project, step, section, undone)
            found.append(_by_its_script(standing, step, lines))
            if found[-1].status != "done":
                undone |= dict.fromkeys([*step.produces, *step.redirected], step.name)
    known = {step.name for step in project.steps}
    for section, status in _BY_SECTION.items():
        for item in state.items(section):
            if item.key and item.key.kind == "step" and item.key.name not in known:
                why = "it ran elsewhere, and there is no record of it here"
                found.append(Standing(item.key.name, status, why))
    known |= {each.step for each in found}
    written = (name for lines in scripts.values() for name in script_text.due(lines, known))
    unreached = dict.fromkeys(name for name in written if not (name in known or state.complete))
    return found + [
        Standing(name, "pending", "its script has not reached it") for name in unreached
    ]


def _by_its_script(
    found: Standing, step: StepRecord, lines: dict[str, script_text.StepLine]
) -> Standing:
    if not lines or step.script_line is None or found.status == "running":
        return found
    if script_text.has_dropped(lines, step.name):
        return found._replace(reason="its script no longer has it; delete its line in STATE.md")
    edited = step.name in lines and lines[step.name].checksum != step.script_line
    if edited and found.status == "done":
        return found._replace(status="stale", reason="its line in the script has changed")
    return found


def unfinished_steps(project: ProjectFiles, state: State) -> list[StepRecord]:
    """Steps that failed or were cut off, newest first."""
    found = [
        step
        for step in project.steps
        if step.status != "done"
        and section_of(step, state) in ("next", "blockers")
        and not (state.complete or is_running(project, step))
    ]
    return sorted(found, key=lambda step: -step.started)


def section_of(step: StepRecord, state: State) -> checkpoint.Section | None:
    key = checkpoint.Key("step", step.name)
    listed = (section for section in _BY_SECTION if state.find(key, section))
    return next(listed, None if any(state.lines) else "next")


def is_running(project: ProjectFiles, step: StepRecord) -> bool:
    return bool(locks.is_held(step_store.path(project.workspace, step.name, "lock")))


def last_run(project: ProjectFiles, step: StepRecord) -> Record | None:
    run = next(lookup.recent(project.workspace, job=step.job), None)
    found = lookup.read_all([run] if run else [])[0]
    return next((record for run, record in found if run.is_ours(record)), None)


def unfinished(project: ProjectFiles, step: StepRecord) -> Standing:
    found = Standing(step.name, "interrupted", "it was cut off", step.spec.text)
    if step.status == "failed":
        found = found._replace(status="failed", reason="it failed, or left an output missing")
    if (record := last_run(project, step)) and not record.result.ok:
        return found._replace(reason=record.result.cause, run=record.result.run)
    return found


def unvouched(step: StepRecord) -> str | None:
    """Why this process's variables may not be those that the step was begun with."""
    if step.environment is None:
        return "it was begun by an earlier pulse, which did not note its variables"
    changed = step.environment.all_changed()
    return f"it was begun with other values of {environment.listed(changed)}" if changed else None


def script(project: ProjectFiles, state: State, found: list[Standing]) -> str | None:
    """The line that runs the first step that is not done, or else the latest step."""
    # A record may have come with a clone, so only lines that were checked are ever shown.
    known = pipeline.noted(project.workspace, state) | _scripts_outside(project)
    undone = {each.step for each in found if each.status != "done"}
    steps = [step for step in project.steps if step.name in undone]
    lines = [known[step.script] for step in steps if step.script in known]
    spelled_out = {line: pipeline.step_lines(project.workspace, line) for line in known}
    lines += [known[line] for line in known if undone & spelled_out[line].keys()]
    latest = [] if steps else sorted(project.steps, key=lambda step: -step.started)
    lines += [known[step.script] for step in latest if step.script in known]
    if not project.steps or (steps and not any(is_ours(project, step) for step in steps)):
        lines += known.values()
    return pipeline.from_here(project.workspace, lines[0]) if lines else None


def _scripts_outside(project: ProjectFiles) -> dict[str, str]:
    steps = (step for step in project.steps if step.script_kind == "outside")
    lines = {step.script for step in steps if step.script and is_ours(project, step)}
    return {line: line for line in lines if pipeline.is_worth_naming(project.workspace, line)}


def is_ours(project: ProjectFiles, step: StepRecord) -> bool:
    return stored.is_sealed(project.workspace.private("steps"), step.seal)


def _standing(
    project: ProjectFiles, step: StepRecord, section: checkpoint.Section, undone: dict[str, str]
) -> Standing:
    found = Standing(step.name, "done", command=step.spec.text)
    if is_running(project, step):
        return found._replace(status="running")
    if step.status != "done":
        return unfinished(project, step)
    why = _staleness(project, step, undone)
    why = why or (None if section == "done" else "STATE.md does not have it under Done")
    return found._replace(status="stale", reason=why) if why else found


def _staleness(project: ProjectFiles, step: StepRecord, undone: dict[str, str]) -> str | None:
    files = StepFiles(project, step.spec, step)
    # One that is not set here is most likely set by the script, and cannot be compared.
    names = [name for name in environment.counted(step.spec) if name in os.environ]
    if step.environment and (changed := step.environment.changed(names)):
        return f"${changed[0]} has changed"
    if why := files.missing() or first_change(step.outputs, files.outputs()):
        return why
    if step.inputs is not None and files.inputs is None:
        return "git cannot say which files it depends on"
    if step.inputs is not None and (why := files.changed_input(step, onlooker=True)):
        return why
    for made, maker in undone.items():
        if any(is_under(name, [made]) for name in step.inputs or ()):
            return f"it needs {made} from step {maker}, which is not done"
    return None
