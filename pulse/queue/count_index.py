"""Which counts have struck out, without opening thousands of others at each read.

Every change to a count replaces or removes its file, and so changes the time of the folder.
While that stands still, the list from the last full read holds.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.runs import strikes
from pulse.runs.strikes import StrikeCount, Subject

VERSION = 1
_MANY = 200
#: Two changes that are closer together than this can leave a folder with one time.
_COARSEST_NS = 2 * 10**9

#: For a reader that stays and may not write: by folder, its time and the keys that were out.
_remembered: dict[str, tuple[int, list[str]]] = {}


def read(
    workspace: Workspace, wanted: Iterable[str], *, may_write: bool
) -> tuple[list[StrikeCount], list[str]]:
    """At least the counts that are out or `wanted`, and what could not be read. Raises OSError."""
    folder = workspace.private("strikes")
    if not os.path.lexists(folder):
        return [], []
    now, changed = time.time_ns(), os.stat(folder).st_mtime_ns
    with suppress(stored.Unreadable):
        if (out := _recall(workspace, changed)) is not None:
            keys = (key for key in {*out, *wanted} if key.replace("-", "").isalnum())
            found = (strikes.read(workspace, Subject(key, "", "")) for key in sorted(keys))
            return [tally for tally in found if tally], []
    tallies, problems = strikes.read_all(workspace)
    if len(tallies) > _MANY and now - changed > _COARSEST_NS and not problems:
        out = [tally.subject.key for tally in tallies if tally.out]
        _remembered[folder] = changed, out
        if may_write:
            with suppress(OSError, stored.Unreadable):
                stored.load(_path(workspace), VERSION)  # One that cannot be read is kept.
                workspace.make(".pulse", "queue")
                stored.save(_path(workspace), VERSION, {"changed_ns": changed, "out": out})
    return tallies, problems


def _recall(workspace: Workspace, changed: int) -> list[str] | None:
    when, out = _remembered.get(workspace.private("strikes"), (None, []))
    if when != changed:
        index = stored.load(_path(workspace), VERSION) or {}
        when, out = index.get("changed_ns"), index.get("out", [])
    return list(map(str, out)) if when == changed and isinstance(out, list) else None


def _path(workspace: Workspace) -> str:
    return workspace.private("queue", "counts.json")
