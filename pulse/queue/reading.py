"""The queue as it stands: what is on record, in the light of what can be seen now.

What has only vanished is `unknown`. The cost grows with the items, never with the runs on record.
"""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.platform import locks
from pulse.queue import store
from pulse.queue.items import Items, QueueItem, oldest_first
from pulse.queue.store import QueueFile
from pulse_io.files import explain


class View(NamedTuple):
    file: QueueFile
    items: Items
    #: What could not be read.
    problems: list[str]

    @property
    def waiting(self) -> list[QueueItem]:
        return [item for item in oldest_first(self.items) if item.is_open]

    @property
    def unrecorded(self) -> Items:
        """The items about which the evidence has news that the store does not."""
        recorded = self.file.items
        return {
            ref: item
            for ref, item in self.items.items()
            if ref not in recorded
            or (item != recorded[ref] and item.fingerprint != recorded[ref].fingerprint)
        }


def open_items(workspace: Workspace) -> tuple[list[QueueItem], list[str]]:
    """What waits on a person, oldest first, and what could not be read. Nothing is written."""
    try:
        view = look(workspace)
    except stored.Unreadable as error:
        return [], [str(error)]
    return view.waiting, view.problems


def look(workspace: Workspace, earlier: View | None = None, *, may_write: bool = False) -> View:
    """It records no item, so it needs an `earlier` look for what that saw. Raises Unreadable."""
    file = store.load(workspace)
    for _ in range(3):
        seen = earlier.items if earlier and earlier.file.edition in ("", file.edition) else {}
        unwritten = {ref: item for ref, item in seen.items() if not item.first}
        found = _review(workspace, unwritten | file.items, time.time(), may_write=may_write)
        view = View(file, *found)
        # Evidence is recorded before its source goes, so what seems to have vanished may be there.
        if not view.unrecorded or (file := store.load(workspace)) == view.file:
            break
    return view


def look_and_record(workspace: Workspace) -> View:
    """Keep what the evidence shows, where that can be done, so that it need not be read again."""
    view = look(workspace, may_write=True)
    if view.items != view.file.items:
        with suppress(OSError):
            with store.editing(workspace, within=1) as items:
                refresh(workspace, items)
            return look(workspace)
    return view


def refresh(workspace: Workspace, items: Items) -> None:
    """For one who is editing the store."""
    items.update(_review(workspace, items, time.time(), may_write=True)[0])


def _review(
    workspace: Workspace, items: Items, now: float, *, may_write: bool
) -> tuple[Items, list[str]]:
    """The items as they now stand, and what could not be read. That leaves an item as it was."""
    found, problems = _strikes(workspace, items, now, may_write)
    if _has_failures(workspace, items):
        from pulse.queue import failures

        found |= failures.reviewed(workspace, items, now, may_write=may_write)
    for item in items.values():
        try:
            if not item.over and item.kind not in ("strikes", "failure"):
                found[item.ref] = _reviewed(workspace, item, now)
        except stored.Unreadable as error:
            problems.append(str(error))
    return items | found, problems


def _has_failures(workspace: Workspace, items: Items) -> bool:
    """Most reads find none, and are spared loading the code for runs."""
    with suppress(OSError):
        runs = os.listdir(workspace.private("unattended"))
        if not all(locks.is_held(workspace.private("live", run)) for run in runs):
            return True
    return any(item.kind == "failure" and not item.over for item in items.values())


def _strikes(
    workspace: Workspace, items: Items, now: float, may_write: bool
) -> tuple[Items, list[str]]:
    known = [item.about for item in items.values() if item.kind == "strikes" and not item.over]
    if not (known or os.path.lexists(workspace.private("strikes"))):
        return {}, []
    from pulse.queue import counts

    try:
        tallies, problems = counts.read(workspace, known, may_write=may_write)
    except OSError as error:
        return {}, [explain(error)]
    return counts.reviewed(items, tallies, now, complete=not problems), problems


def _reviewed(workspace: Workspace, item: QueueItem, now: float) -> QueueItem:
    if item.kind == "question":
        abandoned = item.state == "waiting" and not _lives(item)
        return item._replace(state="open", process=()) if abandoned else item
    if item.run:
        return _by_its_run(workspace, item, now)
    if item.worktree and _is_removed(item.worktree):
        return item.resolved("its worktree has been removed", now)
    if item.process and not _lives(item):
        return item.resolved(f"its process (pid {item.process[0]}) has ended", now)
    return item


def _by_its_run(workspace: Workspace, item: QueueItem, now: float) -> QueueItem:
    if locks.is_held(workspace.private("live", item.run)):
        return item
    from pulse.runs import records

    try:
        result = records.Run(workspace, item.run).read().result
    except records.Missing:
        gone = item._replace(state="unknown", next=f"pulse queue ack {item.ref}")
        return gone if item.is_open else item._replace(over=True)
    if result.run != item.run or result.ending is None:
        return item
    if result.ended_at:
        return item.resolved(f"the run ended: {result.ending} (exit {result.exit_code})", now)
    return item._replace(state="lost", next=f"pulse reap {item.run}") if item.is_open else item


def _lives(item: QueueItem) -> bool:
    from pulse.platform import processes
    from pulse.platform.model import Process

    return bool(item.process and processes.lives(Process(*item.process)))


def _is_removed(folder: str) -> bool:
    """Not merely out of reach: the folder that held it can be listed."""
    try:
        return os.path.basename(folder) not in os.listdir(os.path.dirname(folder))
    except (OSError, ValueError):
        return False
