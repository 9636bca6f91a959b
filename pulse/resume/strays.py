"""Logs and temporary files that the work left outside `work/`."""

import os
import time

from pulse.base import git
from pulse.base.workspace import Workspace

TIMEOUT = 60.0

_STRAYS = (".log", ".tmp", ".temp", ".bak", ".orig", ".rej", ".swp", ".part", "~", "nohup.out")
_NOT_SEARCHED = ("node_modules", "__pycache__", "site-packages")


def strays(workspace: Workspace, *, timeout: float = TIMEOUT) -> list[str] | git.Unknown:
    """Logs and temporary files outside `work/`. What git tracks or ignores is meant to be there."""
    if workspace.git_root:
        top, names = workspace.git_root, git.files(workspace.git_root, workspace, tracked=False)
    else:
        top, names = workspace.root, _walk(workspace.root, time.monotonic() + timeout)
    if isinstance(names, git.Unknown):
        return names
    paths = (os.path.normpath(os.path.join(top, name)) for name in names if _is_stray(name))
    return sorted(path for path in paths if not path.startswith(os.path.join(workspace.work, "")))


def _is_stray(name: str) -> bool:
    stem, _, number = name.lower().rpartition(".")
    return name.lower().endswith(_STRAYS) or (number.isdigit() and stem.endswith(".log"))


def _walk(top: str, deadline: float) -> list[str] | git.Unknown:
    found: list[str] = []
    for folder, folders, names in os.walk(top):
        if time.monotonic() > deadline:
            return git.Unknown(f"{top} is too large to search")
        folders[:] = [name for name in folders if name[0] != "." and name not in _NOT_SEARCHED]
        found += [os.path.join(folder, name) for name in names]
    return found
