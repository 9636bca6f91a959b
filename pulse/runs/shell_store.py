"""The runs of `pulse-shell`, which writes nothing in a project, and of services that may not.

Each project has a workspace of the usual shape among the user's own folders. It prunes itself.
"""

import os
import shutil
import time
from contextlib import suppress
from itertools import islice

from pulse.base import stored
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.runs import lookup, outside
from pulse.runs.records import Record, Run
from pulse_io.files import explain
from pulse_io.text import short_hash

_PREFIX = "shell-"
_KEPT_S, _KEPT_BYTES = 7 * 24 * 3600, 64 << 20
_PRUNE_EVERY_S, _LARGE_LOG = 600, 1 << 20
_SEARCHED = 20


def of(project: Workspace) -> Workspace:
    """The store to write to. Raises OSError if the user has no folder that can be written."""
    for place in outside.own_places():
        with suppress(OSError):
            os.makedirs((store := _in(place, project)).root, 0o700, exist_ok=True)
            if os.access(store.root, os.W_OK):  # A sandbox may show HOME, read-only.
                return store
    raise OSError("neither the state folder nor the temporary folder can be written")


def existing(project: Workspace) -> list[Workspace]:
    """The stores to read. A sandboxed shell and its user may not have written to the same one."""
    stores = (_in(place, project) for place in outside.existing_places())
    return [store for store in stores if os.path.isdir(store.work)]


def readable(project: Workspace) -> tuple[list[Workspace], list[str]]:
    """The project and its stores, and a word about the project if another user has closed it."""
    try:
        lookup.ids_in(project, "live")
    except PermissionError as error:
        if not existing(project):
            raise
        return existing(project), [f"another user's runs are left out: {explain(error)}"]
    return [project, *existing(project)], []


def find(project: Workspace, text: str) -> Run:
    """As `lookup.find`, among the project's own runs and those of its shells."""
    found, refusals = [], []
    for workspace in readable(project)[0]:
        try:
            found.append(lookup.find(workspace, text))
        except PulseError as refusal:
            refusals.append(refusal)
    if not found:
        raise max(refusals, key=lambda each: isinstance(each, lookup.Ambiguous))
    return max(found, key=_began) if text == "last" else found[0]


def latest(project: Workspace, typed: str) -> tuple[Run, Record] | None:
    """The newest run of this very line."""
    runs = [run for store in existing(project) for run in islice(lookup.recent(store), _SEARCHED)]
    for run in sorted(runs, key=_began, reverse=True):
        with suppress(stored.Unreadable):
            if ((record := run.read()).spec.typed or "").strip() == typed.strip():
                return run, record
    return None


def prune(store: Workspace, added_bytes: int) -> None:
    """Drop old runs, and the stores of projects that are no longer used. Raises OSError."""
    from pulse.runs import cleanup

    stamp, now = os.path.join(store.root, "pruned"), time.time()
    with suppress(FileNotFoundError):
        if added_bytes < _LARGE_LOG and abs(now - os.path.getmtime(stamp)) < _PRUNE_EVERY_S:
            return
    with open(stamp, "wb"):
        cleanup.clean(store, _KEPT_S, _KEPT_BYTES, dry_run=False)
    for entry in os.scandir(os.path.dirname(store.root)):
        other = Workspace(os.path.join(entry.path, "work"))
        if entry.name.startswith(_PREFIX) and now - _last_used(other) > _KEPT_S:
            found, _ = lookup.read_all(lookup.unfinished(other))
            if all(record.result.ending for _, record in found):
                shutil.rmtree(entry.path, ignore_errors=True)


def _in(place: str, project: Workspace) -> Workspace:
    name = _PREFIX + short_hash(os.path.realpath(project.git_root or project.root))
    return Workspace(os.path.join(place, name, "work"))


def _began(run: Run) -> float:
    """The record has whole seconds only. The `pause` file is made first, and seldom changed."""
    with suppress(OSError):
        return os.path.getmtime(run.file("pause"))
    return 0.0


def _last_used(store: Workspace) -> float:
    paths = (store.root, store.private(), store.private("runs"))
    return max(os.path.getmtime(path) for path in paths if os.path.exists(path))
