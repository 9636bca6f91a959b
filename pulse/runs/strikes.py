"""Three strikes: a failure is not retried blindly a fourth time.

Each count is a file of its own in `work/.pulse/strikes`, so a run with nothing against it, which
is nearly every run, pays for one look at the disk.
"""

import os
import time
import zlib
from contextlib import suppress

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.platform import locks
from pulse.runs.options import WAYS_ON
from pulse.runs.spec import Spec
from pulse_io.hints import NamedTuple
from pulse_io.text import one_line, short_hash

VERSION = 1
OUT = 3
COOL_OFF_S = 15 * 60

HOW_TO_CHOOSE = "pulse strikes --choice WAY --ruled-out 'what you learnt'"


class StrikeSubject(NamedTuple):
    """What is counted: one command in one folder, or one assumption however it is tested."""

    key: str
    command: str
    cwd: str
    assumption: str | None = None

    @classmethod
    def of(cls, spec: Spec) -> "StrikeSubject":
        if not spec.assumption:
            return cls(spec.job, spec.text, spec.cwd)
        idea = " ".join(spec.assumption.casefold().split())
        return cls(f"assumption-{short_hash(idea)}", spec.text, spec.cwd, spec.assumption)

    @property
    def title(self) -> str:
        return one_line(self.assumption or self.command, 120)


class StrikeCount(NamedTuple):
    subject: StrikeSubject
    strikes: int
    #: See `signature`.
    signature: str
    error: str
    run: str | None
    #: By the wall clock, since it must hold across processes and reboots.
    time: float
    #: The state of the git work tree at the third strike or later.
    tree: str | None = None

    @property
    def out(self) -> bool:
        return self.strikes >= OUT


def after_failure(before: StrikeCount | None, failure: StrikeCount) -> StrikeCount:
    # Different commands fail in different words, so an assumption pools whatever the error.
    same = before and (failure.subject.assumption or before.signature == failure.signature)
    return failure._replace(strikes=before.strikes + 1 if before and same else 1)


def refuses(counted: StrikeCount, *, now: float, tree: str | None) -> bool:
    # abs(): a clock that was set back must not shut a command out for hours.
    cooled = abs(now - counted.time) >= COOL_OFF_S
    changed = not counted.subject.assumption and tree != counted.tree
    return counted.out and not cooled and not changed


def read(workspace: Workspace, subject: StrikeSubject) -> StrikeCount | None:
    """Raises `stored.Unreadable`."""
    return _load(_path(workspace, subject))


def read_all(workspace: Workspace) -> tuple[list[StrikeCount], list[str]]:
    """Every count, oldest first, and what is wrong with any that is left out."""
    found, problems = stored.load_folder(workspace.private("strikes"), _load)
    return sorted(found, key=lambda counted: counted.time), problems


def count(
    workspace: Workspace, subject: StrikeSubject, signature: str, error: str, run: str | None = None
) -> StrikeCount:
    """Record a failure. Raises OSError or `stored.Unreadable`."""
    failure = StrikeCount(subject, 1, signature, one_line(error, 300), run, time.time())
    workspace.make(".pulse", "strikes")
    # Git is slow, so it is asked outside the lock, and only when the answer may be needed.
    if (before := read(workspace, subject)) and before.strikes + 1 >= OUT:
        failure = failure._replace(tree=tree_state(workspace))
    lock = locks.holding(workspace.private("strikes.lock"))
    file = stored.File(_path(workspace, subject), VERSION, StrikeCount)
    return file.edit(lambda latest: after_failure(latest, failure), lock)


def remove(workspace: Workspace, subject: StrikeSubject) -> None:
    workspace.make(".pulse", "strikes")
    with locks.holding(workspace.private("strikes.lock")), suppress(FileNotFoundError):
        os.unlink(_path(workspace, subject))


def advice(strikes: int) -> list[str]:
    return [
        f"stop: this has failed {strikes} times in a row in the same way. Three ways on:",
        *(f"  {name:<5}  {way}" for name, way in WAYS_ON.items()),
    ]


def tree_state(workspace: Workspace) -> str | None:
    """A mark that changes when a file in the git work tree does. None if there is no telling."""
    if not workspace.git_root:
        return None
    from pulse.base import git

    names = git.files(workspace.git_root, workspace, timeout=5)
    if isinstance(names, git.Unknown):
        return None
    mark = 0
    for name in names:
        with suppress(OSError):
            info = os.lstat(os.path.join(workspace.git_root, name))
            mark = zlib.crc32(os.fsencode(f"{name}:{info.st_size}:{info.st_mtime_ns}"), mark)
    return f"{mark:08x}"


def _path(workspace: Workspace, subject: StrikeSubject) -> str:
    return workspace.private("strikes", f"{subject.key}.json")


def _load(path: str) -> StrikeCount | None:
    found = stored.File(path, VERSION, StrikeCount).read()
    # The key comes from the file's name, so that no stored text ever becomes a path.
    key = os.path.basename(path).removesuffix(".json")
    return found and found._replace(subject=found.subject._replace(key=key))
