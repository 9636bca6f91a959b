"""The one way to change STATE.md."""

import os
from contextlib import AbstractContextManager

import checkpoint
from pulse.base.workspace import Workspace


def edit_state(
    workspace: Workspace, within: float = 30
) -> AbstractContextManager[checkpoint.State]:
    """Change the workspace's STATE.md, under the one lock that all its writers share."""
    lock = os.path.join(workspace.make(".pulse"), "state.lock")
    return checkpoint.edit(workspace.state_file, lock=lock, timeout=within)
