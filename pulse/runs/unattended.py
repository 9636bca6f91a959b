"""Runs in the background that are not known to have ended well: an empty file for each."""

import os
from contextlib import suppress

from pulse.base.workspace import Workspace, is_id
from pulse.platform import locks
from pulse.runs.lookup import by_id
from pulse.runs.records import Run
from pulse.runs.result import Result
from pulse_io.files import touch

FOLDER = "unattended"


def died(result: Result) -> bool:
    """It ended badly, and not because somebody asked it to stop."""
    pulse_was_killed = result.ending == "cancelled" and result.signal == "SIGKILL"
    return result.failed or result.ending == "lost" or pulse_was_killed


def note(run: Run) -> None:
    with suppress(OSError):
        if (run := by_id(run.workspace, run.id)).is_apart:  # Its recorder notes it in the end.
            path = run.file(FOLDER)
        else:
            path = os.path.join(run.workspace.make(".pulse", FOLDER), run.id)
        touch(path)


def forget(run: Run) -> None:
    with suppress(OSError):
        os.unlink(run.workspace.private(FOLDER, run.id))


def ended(workspace: Workspace) -> list[Run]:
    """Those that no supervisor holds any longer."""
    try:
        names = os.listdir(workspace.private(FOLDER))
    except OSError:
        return []
    runs = (Run(workspace, name) for name in names if is_id(name))
    return [run for run in runs if not locks.is_held(run.lock)]
