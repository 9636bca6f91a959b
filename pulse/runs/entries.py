"""The lines that runs write into STATE.md."""

import os

import checkpoint
from checkpoint.evidence import relative
from pulse.base import units
from pulse.base.workspace import Workspace
from pulse.runs.result import LIMIT_CODES, Result
from pulse.runs.spec import Spec
from pulse.runs.state_file import edit_state
from pulse_io import quoting
from pulse_io.text import one_line

#: The caller is waiting for the run to return.
_LOCK_S = 3.0


def started(spec: Spec) -> str:
    return f"started and has not finished: {one_line(spec.text, 160)}"


def passed(spec: Spec, result: Result) -> str:
    return f"passed in {units.show_duration(result.duration_s)}: {one_line(spec.text, 160)}"


def failed(workspace: Workspace, result: Result, why: str | None = None) -> str:
    log = f"; log: {relative(result.log, workspace.root)}" if result.log else ""
    return one_line(why or result.cause, 400) + log


def note_plain_run(workspace: Workspace, spec: Spec, result: Result) -> None:
    """A run that hit a limit is a blocker, until it next succeeds."""
    folder = os.path.relpath(spec.cwd, workspace.root)
    name = spec.text if folder == "." else f"cd {quoting.quote(folder)} && {spec.text}"
    key = checkpoint.Key("command", name)
    if result.ending in LIMIT_CODES:
        with edit_state(workspace, within=_LOCK_S) as state:
            state.put("blockers", checkpoint.Item(failed(workspace, result), key))
    elif result.ok and _is_blocker(workspace, key):
        with edit_state(workspace, within=_LOCK_S) as state:
            state.remove(key)


def _is_blocker(workspace: Workspace, key: checkpoint.Key) -> bool:
    # Asked without the lock, which is slow to load and nearly never needed.
    state = checkpoint.read(workspace.state_file)
    return bool(state and state.find(key, "blockers"))
