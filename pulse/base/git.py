"""Read-only questions about a git work tree. They are bounded, and "unknown" is an answer.

STATE.md and pulse's own files never count as a change. Nothing that the repository configures
is run: no hook, file-system monitor, filter or fetch.
"""

import os
import time
from collections.abc import Iterable
from typing import NamedTuple

from pulse.base.units import show_count
from pulse.base.workspace import Workspace
from pulse_io.git import TIMEOUT, GitFailed, ask


class Unknown(NamedTuple):
    reason: str


class Unsaved(NamedTuple):
    """The work that would be lost with this folder."""

    #: Changed and untracked paths, from the top of the work tree.
    uncommitted: tuple[str, ...]
    stashes: int
    #: Commits of the current branch that no remote had when it was last contacted.
    unpushed: int
    has_remote: bool
    #: It is a linked worktree, and not the repository's main one.
    linked: bool

    @property
    def clean(self) -> bool:
        return not (self.uncommitted or self.stashes or self.unpushed)

    def describe(self) -> list[str]:
        """One phrase for each kind of unsaved work."""
        phrases = []
        if paths := self.uncommitted:
            names = ", ".join(paths[:3]) + (", ..." if len(paths) > 3 else "")
            phrases.append(f"{show_count(len(paths), 'uncommitted path')}: {names}")
        if self.stashes:
            phrases.append(show_count(self.stashes, "stashed change"))
        if self.unpushed:
            remark = "" if self.has_remote else " (the repository has no remote)"
            phrases.append(show_count(self.unpushed, "unpushed commit") + remark)
        return phrases


def unsaved(
    folder: str, workspace: Workspace | None = None, *, timeout: float = TIMEOUT
) -> Unsaved | Unknown:
    """What is uncommitted, stashed or unpushed in the work tree that `folder` is in."""
    try:
        tree = _Worktree(folder, workspace, time.monotonic() + timeout)
        linked, has_remote = tree.is_linked(), bool(tree.ask("remote"))
        paths = tuple(tree.uncommitted())
        return Unsaved(paths, tree.stashes(linked=linked), tree.unpushed(), has_remote, linked)
    except GitFailed as error:
        return Unknown(str(error))


def files(
    folder: str,
    workspace: Workspace | None = None,
    *,
    tracked: bool = True,
    timeout: float = TIMEOUT,
) -> list[str] | Unknown:
    """The files that git does not ignore, from the top of the work tree, less pulse's own.

    A tracked file is listed even if it was deleted, and a nested repository as one path.
    """
    try:
        tree = _Worktree(folder, workspace, time.monotonic() + timeout)
        which = ("--cached", "--others") if tracked else ("--others",)
        return sorted(set(tree.records("ls-files", *which, "--exclude-standard")))
    except GitFailed as error:
        return Unknown(str(error))


class _Worktree:
    def __init__(self, folder: str, workspace: Workspace | None, deadline: float) -> None:
        self.deadline = deadline
        self.workspace = workspace or Workspace.find(folder)
        self.top = folder
        self.top = os.path.realpath(self.ask("rev-parse", "--show-toplevel").removesuffix("\n"))
        self.paths = ["--", ".", *self._exclusions()]

    def ask(self, *words: str, without: Iterable[str] = ()) -> str:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise GitFailed("git gave no answer in time")
        return ask(self.top, *words, without=without, timeout=left)

    def records(self, *words: str, without: Iterable[str] = ()) -> list[str]:
        return self.ask(*words, "-z", *self.paths, without=without).split("\0")[:-1]

    def uncommitted(self) -> list[str]:
        # Left to look inside submodules itself, git would run their filters.
        options = ("--porcelain", "--no-renames", "-uall", "--ignore-submodules=dirty")
        status = self.records("status", *options, without=self._own_filters())
        paths = [record[3:] for record in status]
        for name in self._submodules():
            inner = _Worktree(os.path.join(self.top, name), self.workspace, self.deadline)
            if inner.top.startswith(os.path.join(self.top, "")):
                paths += [f"{name}/{path}" for path in inner.uncommitted()]
        return paths

    def is_linked(self) -> bool:
        own, common = self.ask("rev-parse", "--git-dir", "--git-common-dir").split("\n")[:2]
        return own != common

    def stashes(self, *, linked: bool) -> int:
        if not self.ask("rev-parse", "-q", "--verify", "refs/stash"):
            return 0
        listing = self.ask("rev-list", "--walk-reflogs", "--format=%s", "refs/stash", "--")
        subjects = [line for line in listing.split("\n")[1::2] if line]
        if not linked:
            return len(subjects)
        # All worktrees share one stash. A linked one answers for what was made on its branch.
        branch = self.ask("symbolic-ref", "-q", "--short", "HEAD").strip() or "(no branch)"
        return sum(
            subject.startswith((f"WIP on {branch}:", f"On {branch}:")) for subject in subjects
        )

    def unpushed(self) -> int:
        if not self.ask("rev-parse", "-q", "--verify", "HEAD"):
            return 0
        commits = ("--full-history", "HEAD", "--not", "--remotes")
        return int(self.ask("rev-list", "--count", *commits, *self.paths))

    def _exclusions(self) -> list[str]:
        inside = os.path.join(self.top, "")
        folders = {"work/"}
        if (work := os.path.join(os.path.realpath(self.workspace.work), "")).startswith(inside):
            folders.add(work.removeprefix(inside).replace(os.sep, "/"))
        literal = ["".join(f"\\{c}" if c in "*?[\\" else c for c in name) for name in folders]
        ours = ("STATE.md", ".STATE.md.*.tmp", "logs/**", ".pulse/**")
        return [f":(exclude,glob){folder}{name}" for folder in literal for name in ours]

    def _own_filters(self) -> set[str]:
        """The settings of the repository's filters. The user's, such as Git LFS, are left out."""
        query = ("config", "-z", "--show-scope", "--name-only", "--get-regexp", r"^filter\.")
        fields = self.ask(*query).split("\0")
        return {
            f"{name.rpartition('.')[0]}.{setting}"
            for scope, name in zip(fields[::2], fields[1::2], strict=False)
            if scope not in ("system", "global", "command")
            for setting in ("clean", "process", "required")
        }

    def _submodules(self) -> list[str]:
        if not os.path.exists(os.path.join(self.top, ".gitmodules")):
            return []
        staged = self.records("ls-files", "--stage")
        names = (record.partition("\t")[2] for record in staged if record.startswith("160000"))
        return [name for name in names if os.path.exists(os.path.join(self.top, name, ".git"))]
