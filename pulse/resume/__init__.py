"""Going on after an interruption, and closing the work properly."""

import os
from contextlib import AbstractContextManager

import checkpoint
from pulse.workspace import Workspace


def edit_state(workspace: Workspace) -> AbstractContextManager[checkpoint.State]:
    """Change the workspace's STATE.md, under the one lock that all its writers share."""
    lock = os.path.join(workspace.make(".pulse"), "state.lock")
    return checkpoint.edit(workspace.state_file, lock=lock)
