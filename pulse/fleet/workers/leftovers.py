"""What git says of a worker's folder: whether anything would be lost with it."""

import os
from typing import NamedTuple

from pulse.base import git
from pulse.base.workspace import Workspace
from pulse_io import quoting


class UnsavedWork(NamedTuple):
    words: str
    known: bool = True
    clean: bool = False
    #: Its top, if it is a linked worktree. A repository's main one is never to be removed.
    worktree: str = ""

    @property
    def removal(self) -> list[str]:
        """The command that removes its worktree, if there is one. Git checks again by itself."""
        words = ["git", "-C", self.worktree, "worktree", "remove", self.worktree]
        return [quoting.join(words)] if self.worktree else []


def check(folder: str) -> UnsavedWork:
    if not os.path.isdir(folder):
        return UnsavedWork("its folder is gone, or could not be told", known=False)
    if not (top := Workspace.find(folder).git_root):
        return UnsavedWork(f"{folder} is not in a git work tree", known=False)
    unsaved = git.unsaved(top)
    if isinstance(unsaved, git.Unknown):
        return UnsavedWork(f"git could not tell what is saved: {unsaved.reason}", known=False)
    words = "; ".join(unsaved.describe()) or "nothing is uncommitted or unpushed"
    return UnsavedWork(words, clean=unsaved.clean, worktree=top if unsaved.linked else "")
