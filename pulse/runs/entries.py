"""The lines that runs write into STATE.md."""

import os

import checkpoint
from checkpoint.evidence import relative
from pulse.base import units
from pulse.base.secrets import masked, shared_line
from pulse.base.workspace import Workspace
from pulse.runs.result import LIMIT_CODES, Result
from pulse.runs.spec import Spec
from pulse.runs.state_file import edit_state
from pulse_io import quoting


def started(spec: Spec) -> str:
    return f"started and has not finished: {shared_line(spec.text, 160)}"


def passed(spec: Spec, result: Result) -> str:
    return f"passed in {units.show_duration(result.duration_s)}: {shared_line(spec.text, 160)}"


def failed(workspace: Workspace, result: Result, why: str | None = None) -> str:
    log = f"; log: {relative(result.log, workspace.root)}" if result.log else ""
    return shared_line(why or result.cause, 400) + log


def note_plain_run(workspace: Workspace, spec: Spec, result: Result) -> None:
    """A run that hit a limit is a blocker, until it next succeeds."""
    folder = os.path.relpath(spec.cwd, workspace.root)
    name = spec.text if folder == "." else f"cd {quoting.quote(folder)} && {spec.text}"
    if result.ending in LIMIT_CODES:
        key = checkpoint.Key("command", masked(name))
        with edit_state(workspace) as state:
            state.put("blockers", checkpoint.Item(failed(workspace, result), key))
    elif result.ok and (keys := _blockers(workspace, name)):
        with edit_state(workspace) as state:
            for key in keys:
                state.remove(key)


def _blockers(workspace: Workspace, name: str) -> list[checkpoint.Key]:
    # Asked without the lock, which is slow to load and nearly never needed.
    state = checkpoint.read(workspace.state_file)
    if not (state and state.items("blockers")):
        return []
    keys = (checkpoint.Key("command", each) for each in {name, masked(name)})
    return [key for key in keys if state.find(key, "blockers")]
