"""The one way to change STATE.md."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import checkpoint
from pulse.base.workspace import Workspace
from pulse.platform import locks
from pulse.runs import outside
from pulse_io.files import open_regular
from pulse_io.text import short_hash


@contextmanager
def edit_state(workspace: Workspace) -> Iterator[checkpoint.State]:
    """Change the workspace's STATE.md, under the one lock that all its writers share."""
    with (
        locks.patience(30) as seconds,
        checkpoint.edit(workspace.state_file, lock=_lock(workspace), timeout=seconds) as state,
    ):
        yield state


def _lock(workspace: Workspace) -> str:
    try:
        lock = os.path.join(workspace.make(".pulse"), "state.lock")
        os.close(open_regular(lock, os.O_RDWR | os.O_CREAT))
    except PermissionError:
        # Another user's run made the folder. This user's writers can still take turns.
        place = next(outside.own_places(), None) if os.access(workspace.work, os.W_OK) else None
        if place is None:
            raise
        return os.path.join(place, f"state-{short_hash(os.path.realpath(workspace.work))}.lock")
    return lock
