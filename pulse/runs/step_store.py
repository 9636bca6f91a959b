"""What pulse remembers of each step: its command, and what its files held when it last ran."""

import os
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.runs.spec import Spec
from pulse_io.files import open_regular

#: Stands for content that cannot be known, such as a FIFO's. It never counts as unchanged.
UNKNOWN = "?"
_FINE_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


class Seen(NamedTuple):
    content: str
    #: While a file's stamp is the same, so is its content. Empty if that cannot be relied on.
    stamp: str = ""


Snapshot = dict[str, Seen]


def snapshot(
    root: str, paths: Iterable[str], earlier: Snapshot, leave_out: Callable[[str], bool]
) -> Snapshot:
    """Every file at or under `paths`, which are relative to `root`."""
    return {
        name: seen
        for path in paths
        for name in _files(root, os.path.normpath(path), leave_out)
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
    return any(top in (".", path) or path.startswith(top + os.sep) for top in folders)


def _files(root: str, top: str, leave_out: Callable[[str], bool]) -> Iterator[str]:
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


def _look(path: str, earlier: Seen | None) -> Seen | None:
    try:
        info = os.stat(path)
        if not stat.S_ISREG(info.st_mode):
            return Seen(UNKNOWN)
        # The change time cannot be set back, as `touch -r` and `cp -p` set the other.
        stamp = f"{info.st_ino}:{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}"
        if earlier and earlier.stamp == stamp:
            return earlier
        settled = _settled(max(info.st_mtime_ns, info.st_ctime_ns))
        executable = "+x" if info.st_mode & stat.S_IXUSR else ""
        return Seen(_sha256(path) + executable, stamp if settled else "")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return Seen(UNKNOWN)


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


class StepRecord(NamedTuple):
    spec: Spec
    status: Status
    #: When the step was first ever run, which gives the steps of a script their order.
    first_run: float
    started: float
    #: As a run's seal: only a record made in this folder may be run again.
    seal: str
    #: From the workspace's root, like every path here.
    produces: list[str]
    #: None if they could not be listed.
    inputs: Snapshot | None
    outputs: Snapshot


def path(workspace: Workspace, name: str, suffix: str = "json") -> str:
    # The checksum keeps apart names that differ only in case or punctuation.
    readable = "".join(char for char in name if char.isascii() and char.isalnum())[:40].lower()
    return workspace.private("steps", f"{readable}-{zlib.crc32(name.encode()):08x}.{suffix}")


def load(file: str) -> StepRecord | None:
    """Raises `stored.Unreadable`."""
    if (value := stored.load(file, VERSION)) is None:
        return None
    try:
        record = StepRecord(**{field: value[field] for field in StepRecord._fields})
        return record._replace(
            spec=Spec.from_json(value["spec"]),
            first_run=float(record.first_run),
            started=float(record.started),
            produces=[str(each) for each in record.produces],
            inputs=None if record.inputs is None else _snapshot(record.inputs),
            outputs=_snapshot(record.outputs),
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise stored.damaged(file, repr(error)) from None


def save(workspace: Workspace, record: StepRecord) -> None:
    workspace.make(".pulse", "steps")
    value = record._asdict() | {"spec": record.spec.to_json()}
    stored.save(path(workspace, record.spec.step or ""), VERSION, value, durable=True)


def load_all(workspace: Workspace) -> tuple[list[StepRecord], list[str]]:
    """Every step in the order of their first runs, and what is wrong with any that is left out."""
    found, problems = stored.load_folder(workspace.private("steps"), load)
    return sorted(found, key=lambda record: record.first_run), problems


def _snapshot(value: Snapshot) -> Snapshot:
    return {name: Seen(*seen) for name, seen in value.items()}
