"""What pulse remembers of each step: its command, and what its files held when it last ran."""

import os
import re
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.runs.environment import Fingerprint
from pulse.runs.spec import Spec
from pulse_io.files import explain, open_regular

#: Stands for content that cannot be known, such as a FIFO's. It never counts as unchanged.
UNKNOWN = "?"
#: Of an input that the step itself removed. If the file comes back, it is new.
REMOVED = "-"
#: The content of an empty file.
EMPTY = "e3b0c44298fc1c149afbf4c8996fb924"
_FINE_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


class FileVersion(NamedTuple):
    content: str
    #: While a file's stamp is the same, so is its content. Empty if that cannot be relied on.
    stamp: str = ""

    def to_json(self) -> tuple[str, str]:
        return self.content, self.stamp

    @classmethod
    def from_json(cls, stored: list[str]) -> "FileVersion":
        return cls(*map(str, stored))


Snapshot = dict[str, FileVersion]


def snapshot(
    root: str, paths: Iterable[str], earlier: Snapshot, leave_out: Callable[[str], bool]
) -> Snapshot:
    """Every file at or under `paths`, which are relative to `root`."""
    return {
        name: seen
        for path in paths
        for name in files(root, os.path.normpath(path), leave_out)
        if (seen := _look(os.path.join(root, name), earlier.get(name)))
    }


def first_change(before: Snapshot, now: Snapshot) -> str | None:
    for name in sorted(before.keys() | now.keys()):
        if name not in before:
            return f"{name} is new"
        if name not in now:
            return f"{name} is missing"
        if UNKNOWN in (before[name].content, now[name].content):
            return f"{name} cannot be compared"
        if before[name].content != now[name].content:
            return f"{name} has changed"
    return None


def is_under(path: str, folders: Iterable[str]) -> bool:
    for top in folders:  # A plain loop, since every file of a large tree comes through here.
        if path.startswith(top) and path[len(top) : len(top) + 1] in ("", os.sep):
            return True
        if top == "." and not (os.path.isabs(path) or path.startswith(os.pardir + os.sep)):
            return True
    return False


def is_cache(path: str) -> bool:
    return "__pycache__" in path


def files(root: str, top: str, leave_out: Callable[[str], bool]) -> Iterator[str]:
    waiting, visited = [top], set()
    for name in waiting:
        path = os.path.join(root, name)
        if leave_out(name):
            continue
        if not os.path.isdir(path):
            yield name
        elif (real := os.path.realpath(path)) not in visited:  # Links can make a loop.
            visited.add(real)
            try:
                entries = sorted(set(os.listdir(path)) - {".git"})
            except OSError:
                yield name
            else:
                waiting += [os.path.normpath(os.path.join(name, entry)) for entry in entries]


def _look(path: str, earlier: FileVersion | None) -> FileVersion | None:
    try:
        info = os.stat(path)
        if not stat.S_ISREG(info.st_mode):
            return FileVersion(UNKNOWN)
        # The change time cannot be set back, as `touch -r` and `cp -p` set the other.
        stamp = f"{info.st_ino}:{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}"
        if earlier and earlier.stamp == stamp:
            return earlier
        settled = _settled(max(info.st_mtime_ns, info.st_ctime_ns))
        executable = "+x" if info.st_mode & stat.S_IXUSR else ""
        return FileVersion(_sha256(path) + executable, stamp if settled else "")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return FileVersion(UNKNOWN)


def _settled(changed_ns: int) -> bool:
    """Whether another write would move the file's times. Within one clock tick it would not."""
    tick = _FINE_TICK_NS if changed_ns % 1_000_000_000 else _COARSE_TICK_NS
    remaining = changed_ns + tick - time.time_ns()
    if 0 < remaining <= _FINE_TICK_NS:
        time.sleep(remaining / 1e9)
    return remaining <= _FINE_TICK_NS


def _sha256(path: str) -> str:
    import hashlib  # Slow to load, and a step that is skipped reads nothing.

    with open(open_regular(path), "rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


VERSION = 1

Status = Literal["started", "failed", "done"]
#: A script that is `outside` the project is of no use in a clone, and stays out of STATE.md.
#: One that may have been `sourced` was found by the step's name, and not among its parents.
ScriptKind = Literal["own", "outside", "sourced"]


class Printed(NamedTuple):
    """What the step's `.log` holds."""

    size: int
    #: Where each stretch of stderr starts and ends. None if the two streams were one.
    stderr: list[list[int]] | None


class StepRecord(NamedTuple):
    spec: Spec
    status: Status
    #: When the step was first ever run, which gives the steps of a script their order.
    first_run: float
    started: float
    #: As a run's seal: only a record made in this folder may be run again.
    seal: str
    #: From the project's root, like every path here.
    produces: list[str]
    #: None if they could not be listed.
    inputs: Snapshot | None
    outputs: Snapshot

    #: Where the project was. None in a record of 0.1, which has nothing below either.
    root: str | None = None
    #: The key of its runs in the history, which the project's old name is part of.
    job: str = ""
    #: What its command names and writes. One that is not among `inputs` only has to exist.
    written: tuple[str, ...] = ()
    #: Files that its output was sent to.
    redirected: tuple[str, ...] = ()
    environment: Fingerprint | None = None
    #: None if its output was not kept whole.
    printed: Printed | None = None
    script: str | None = None
    script_kind: ScriptKind = "own"
    #: It last ran outside its script, so the steps after it may never have been reached.
    by_hand: bool = False
    #: A checksum of its line in that script, if the line spells out its name.
    script_line: int | None = None
    #: Those of its `--env` variables that the script itself was started with.
    script_variables: tuple[str, ...] = ()
    #: The file that it read under `--stdin`.
    stdin: str | None = None
    #: False up to 0.2, which counted fewer of the files that a command names.
    all_named: bool = False
    #: The files that it changed in folders which it also reads, as it left them.
    rewrote: Snapshot = {}  # noqa: RUF012
    #: Each named file or folder that changed after it was read, perhaps by another's hand, with
    #: its changed files as they were at the end.
    doubted: dict[str, Snapshot] = {}  # noqa: RUF012
    #: What its command names and one of its runs has made from nothing. None up to 0.2.
    made: tuple[str, ...] | None = None

    @property
    def name(self) -> str:
        return self.spec.step or ""

    @property
    def left(self) -> Snapshot:
        """The named files that it changed and that are compared, as it left them."""
        inputs = self.inputs or {}
        return {name: inputs[name] for name in self.written if name in inputs} | self.rewrote


def root_of(workspace: Workspace) -> str:
    return workspace.git_root or workspace.root


def path(workspace: Workspace, name: str, suffix: str = "json") -> str:
    # The checksum keeps apart names that differ only in case or punctuation.
    readable = "".join(char for char in name if char.isascii() and char.isalnum())[:40].lower()
    return workspace.private("steps", f"{readable}-{zlib.crc32(name.encode()):08x}.{suffix}")


def load(workspace: Workspace, file: str) -> StepRecord | None:
    """The record, with its folder where the project is now. Raises `stored.Unreadable`."""
    if (record := stored.File(file, VERSION, StepRecord).read()) is None:
        return None
    root = root_of(workspace)
    if record.environment and record.root and record.root != root:
        record = record._replace(environment=record.environment.after_move(record.root, root))
    spec = moved(record.spec, root, record.root)
    return record._replace(spec=spec, root=record.root and root, job=record.job or record.spec.job)


def moved(spec: Spec, root: str, old: str | None = None) -> Spec:
    """The same run in the project's present place."""
    old = old or _old_root(spec.cwd, root)
    if old != root and is_under(spec.cwd, [old]):
        spec = spec._replace(cwd=root + spec.cwd.removeprefix(old))
    if old == root or os.path.exists(old):  # A copy may still mean the original's files.
        return spec

    def respelled(words: Iterable[str]) -> list[str]:
        return [re.sub(rf"{re.escape(old)}(?![\w.-])", lambda _: root, word) for word in words]

    needs, produces = tuple(respelled(spec.needs)), tuple(respelled(spec.produces))
    return spec._replace(command=respelled(spec.command), needs=needs, produces=produces)


def save(workspace: Workspace, record: StepRecord) -> None:
    workspace.make(".pulse", "steps")
    stored.File(path(workspace, record.name), VERSION, StepRecord, durable=True).write(record)


def load_all(workspace: Workspace) -> tuple[list[StepRecord], list[str]]:
    """Every step in the order of their first runs, and what is wrong with any that is left out."""
    try:
        found, problems = stored.load_folder(workspace.private("steps"), partial(load, workspace))
    except OSError as error:
        return [], [explain(error)]
    return sorted(found, key=lambda record: record.first_run), problems


def _old_root(cwd: str, root: str) -> str:
    """A guess, where it was not noted: the start of `cwd` that leaves the longest real path."""
    if is_under(cwd, [root]):
        return root
    parts = cwd.split(os.sep)
    kept = (at for at in range(2, len(parts)) if os.path.isdir(os.path.join(root, *parts[at:])))
    return os.sep.join(parts[: next(kept, len(parts))])
