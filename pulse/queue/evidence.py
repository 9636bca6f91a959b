"""Bring items up to date with what can be seen now. What has only vanished is `unknown`.

The cost grows with the items, and never with the runs on record.
"""

import os

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.platform import locks
from pulse.queue.items import Item, Items
from pulse_io.files import explain


def review(
    workspace: Workspace, items: Items, now: float, *, may_write: bool
) -> tuple[Items, list[str]]:
    """The items as they now stand, and what could not be read. That leaves an item as it was."""
    found, problems = _strikes(workspace, items, now, may_write)
    for item in items.values():
        try:
            if not item.over and item.kind != "strikes":
                found[item.ref] = _reviewed(workspace, item, now)
        except stored.Unreadable as error:
            problems.append(str(error))
    return items | found, problems


def _strikes(
    workspace: Workspace, items: Items, now: float, may_write: bool
) -> tuple[Items, list[str]]:
    known = [item.about for item in items.values() if item.kind == "strikes" and not item.over]
    if not (known or os.path.lexists(workspace.private("strikes"))):
        return {}, []
    from pulse.queue import count_index, counts

    try:
        tallies, problems = count_index.read(workspace, known, may_write=may_write)
    except OSError as error:
        return {}, [explain(error)]
    return counts.reviewed(items, tallies, now, complete=not problems), problems


def _reviewed(workspace: Workspace, item: Item, now: float) -> Item:
    if item.kind == "question":
        abandoned = item.state == "waiting" and not _lives(item)
        return item._replace(state="open", process=[]) if abandoned else item
    if item.run:
        return _by_its_run(workspace, item, now)
    if item.worktree and _is_removed(item.worktree):
        return item.resolved("its worktree has been removed", now)
    if item.process and not _lives(item):
        return item.resolved(f"its process (pid {item.process[0]}) has ended", now)
    return item


def _by_its_run(workspace: Workspace, item: Item, now: float) -> Item:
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


def _lives(item: Item) -> bool:
    from pulse.platform import processes
    from pulse.platform.model import Process

    return processes.lives(Process(*item.process))


def _is_removed(folder: str) -> bool:
    """Not merely out of reach: the folder that held it can be listed."""
    try:
        return os.path.basename(folder) not in os.listdir(os.path.dirname(folder))
    except (OSError, ValueError):
        return False
