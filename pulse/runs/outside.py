"""Where a live run's log and record are: outside the project, so that the command never meets them.

    ~/.local/state/pulse-runtime-guard/run-<project>-<id>/{log,record.json,lock}

`work/logs/<id>.log` is a link to that log until the run ends. Where a sandbox or another user's
HOME closes the state folder, the temporary folder takes its place.

A run that is *apart* has nothing at all in the project until it ends, not even that link, and
this folder holds its other files too. That is for commands such as `tar c .`; see `walkers`.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pulse.base.workspace import APPLICATION, Workspace
from pulse.platform import HAS_LINKS, user_folders, user_id
from pulse_io.files import hand_over, open_regular, read_bytes, replace_file, write_all
from pulse_io.text import short_hash

_BLOCK, _LARGE = 1 << 20, 64 << 20
#: The folder of a run that is apart has a file of this name.
APART = "apart"


def make_folder(workspace: Workspace, run_id: str, besides: Sequence[str]) -> str | None:
    """A new folder for this run, in neither the project nor `besides`. None if there is none."""
    project = workspace.git_root or workspace.root
    for place in own_places([project, *besides]) if HAS_LINKS else ():
        with suppress(OSError):
            os.mkdir(folder := os.path.join(place, _prefix(workspace) + run_id), 0o700)
            return folder
    return None


def folders(workspace: Workspace | None = None) -> Iterator[tuple[str, str]]:
    """The id and folder of each run that this user has outside, of one project or of all."""
    for place in _places():
        with suppress(OSError):
            prefix = _prefix(workspace) if workspace else "run-"
            for name in os.listdir(place) if _is_mine(place, place) else ():
                if name.startswith(prefix):
                    yield name.split("-", 2)[-1], f"{place}{os.sep}{name}"


def find(workspace: Workspace, run_id: str) -> str | None:
    """A run's folder. The link also leads to one that was made under another HOME or TMPDIR."""
    with suppress(OSError):
        detour = _detour(workspace, run_id)
        link = detour if os.path.islink(detour) else workspace.log(run_id)
        folder = os.path.dirname(os.readlink(link))
        place, name = os.path.split(folder)
        # A clone can bring a link to anywhere.
        if os.path.basename(place).startswith(APPLICATION) and name.endswith(f"-{run_id}"):
            return folder
    return dict(folders(workspace)).get(run_id)


def is_apart(folder: str | None) -> bool:
    return bool(folder and os.access(f"{folder}{os.sep}{APART}", os.F_OK))


def is_inside(path: str, folders: Sequence[str]) -> bool:
    return any(os.path.join(path, "").startswith(os.path.join(each, "")) for each in folders)


def link_log(workspace: Workspace, run_id: str, folder: str) -> None:
    logs, target = workspace.make("logs"), os.path.join(folder, "log")
    if os.path.exists(os.path.join(workspace.root, "pyproject.toml")):
        workspace.make(".pulse", "runs", run_id, ".hatch")
        with suppress(FileExistsError):
            os.symlink(target, _detour(workspace, run_id))
        target = os.path.relpath(_detour(workspace, run_id), logs)
    os.symlink(target, workspace.log(run_id))


def _detour(workspace: Workspace, run_id: str) -> str:
    """hatchling packs `work/` into an sdist, and pip refuses one with a link that leads out of it.

    So in a Python project the way out is a second link, in a folder that hatchling passes over.
    """
    return workspace.private("runs", run_id, ".hatch", "log")


def carry_in(folder: str | None, to: str) -> None:
    """End a run's being apart. What its job has reported there is copied `to` the project."""
    if folder and is_apart(folder):
        for name in {"progress", "pause", "masks"}.intersection(os.listdir(folder)):
            with suppress(OSError):
                data = read_bytes(os.path.join(folder, name), limit=_LARGE)
                replace_file(os.path.join(to, name), data, durable=False)
        os.unlink(os.path.join(folder, APART))


def move_log_in(workspace: Workspace, run_id: str, folder: str | None, fd: int) -> int:
    """Make the open log `fd` a real file in `work/logs`. Returns the one to go on with."""
    path, source = workspace.log(run_id), os.path.join(folder or "", "log")
    if _is_open_as(fd, path):
        return fd
    draft = os.path.join(workspace.make("logs"), f".{run_id}.log.incoming.tmp")
    try:
        with suppress(OSError):  # On one disk nothing is copied, and `tail -f` keeps its file.
            if folder and _is_open_as(fd, source):
                os.link(source, draft)
                hand_over(fd, like=os.path.dirname(draft))
        if not _is_open_as(fd, draft):
            # Windows renames no file that is open, and has no link there to replace.
            fd = _copy(fd, draft := draft if HAS_LINKS else path)
        if draft != path:
            # ext4 writes out a file that is renamed over another, at half a second a gigabyte.
            if os.fstat(fd).st_size > _LARGE and os.path.islink(path):
                os.unlink(path)
            os.replace(draft, path)
    except OSError:
        with suppress(OSError):
            os.unlink(draft)
        raise
    return fd


def leave(workspace: Workspace, run_id: str, folder: str | None) -> None:
    """Remove the folder of a run that is over, once its log is in the project. Raises OSError."""
    if folder is None:
        return
    log = workspace.log(run_id)
    if os.path.islink(log) and os.path.exists(log):  # Its supervisor did not live to move it.
        fd = open_regular(os.path.join(folder, "log"), os.O_RDWR)
        for each in {fd, move_log_in(workspace, run_id, folder, fd)}:
            os.close(each)
    remove(folder)
    remove(os.path.dirname(_detour(workspace, run_id)))


def remove(folder: str) -> None:
    """With the drafts that a killed supervisor left in it."""
    with suppress(OSError):
        for name in () if os.path.islink(folder) else os.listdir(folder):
            path = os.path.join(folder, name)
            remove(path) if name == "waits" else os.unlink(path)
        os.rmdir(folder)


def existing_places() -> Iterator[str]:
    """Those of this user's own folders that are there already."""
    for place in _places():
        with suppress(OSError):
            if _is_mine(place, place):
                yield place


def own_places(besides: Sequence[str] = ()) -> Iterator[str]:
    """This user's own folders, the best first, each made as it is asked for."""
    for place in _places():
        with suppress(OSError):
            if not is_inside(place, besides) and _is_mine(_nearest(place), place):
                os.makedirs(place, 0o700, exist_ok=True)
                if _is_mine(place, place):
                    yield place


def _places() -> list[str]:
    state, temporary = user_folders()
    both = (os.path.join(state, APPLICATION), os.path.join(temporary, f"{APPLICATION}-{user_id()}"))
    return list(filter(os.path.isabs, both))


def _nearest(path: str) -> str:
    while not os.path.lexists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path


def _is_mine(path: str, place: str) -> bool:
    """Under sudo HOME may be someone else's, and in /tmp anyone may have made our name."""
    if path == place:
        info = os.lstat(path)
        return stat.S_ISDIR(info.st_mode) and info.st_uid == user_id()
    info = os.stat(path)
    mine = info.st_uid == user_id() and path != os.sep  # A HOME that is missing is not made.
    return mine or bool(info.st_mode & stat.S_ISVTX and path == os.path.dirname(place))


def _prefix(workspace: Workspace) -> str:
    # Two containers may share a HOME, and each have another project at the same path.
    return f"run-{short_hash(f'{os.stat(workspace.root).st_ino} {workspace.work}')}-"


def _is_open_as(fd: int, path: str) -> bool:
    return os.path.lexists(path) and os.path.samestat(os.fstat(fd), os.lstat(path))


def _copy(fd: int, path: str) -> int:
    copy = open_regular(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC)
    os.lseek(fd, 0, os.SEEK_SET)
    try:
        while block := os.read(fd, _BLOCK):
            write_all(copy, block)
    finally:
        os.lseek(fd, 0, os.SEEK_END)
    return copy
