"""Third strikes as items. The counts are the executor's, and the queue only looks at them.

There may be thousands. Every change to one changes the time of their folder, so while that
stands still, the list of those that were out at the last full read holds.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.queue import store
from pulse.queue.items import Items, QueueItem
from pulse.runs import strikes
from pulse.runs.strikes import StrikeCount, StrikeSubject
from pulse_io.text import one_line, short_hash

VERSION = 1
_MANY = 200
#: Two changes that are closer together than this can leave a folder with one time.
_COARSEST_NS = 2 * 10**9


class _Index(NamedTuple):
    changed_ns: int
    #: The keys of the counts that were out.
    out: list[str]


#: By folder, for a reader that stays and may not write.
_remembered: dict[str, _Index] = {}


def reviewed(items: Items, tallies: list[StrikeCount], now: float, *, complete: bool) -> Items:
    """The items that these counts add or change. `complete` says that none was unreadable."""
    known = {item.about: item for item in items.values() if item.kind == "strikes"}
    found = []
    for tally in tallies:
        item = known.pop(tally.subject.key, None)
        if tally.out:
            found.append(_brought_up_to_date(item, tally))
        elif item and not item.over:
            found.append(item.resolved(f"it now fails in another way: {tally.error}", now))
    if complete:
        found += [_vanished(item) for item in known.values() if not item.over]
    return {item.ref: item for item in found}


def note_cleared(workspace: Workspace, tally: StrikeCount, why: str) -> None:
    """Leave the evidence, before a count's file goes. Failing to is no reason to keep the count."""
    with suppress(OSError, stored.Unreadable), store.editing(workspace, within=2) as items:
        item = _brought_up_to_date(items.get(_ref(tally)), tally)
        items[item.ref] = item.resolved(why, time.time())


def _brought_up_to_date(item: QueueItem | None, tally: StrikeCount) -> QueueItem:
    spell = repr(tally.time)
    if item and item.spell == spell and item.state != "unknown":
        return item
    subject = tally.subject
    latest = QueueItem(
        _ref(tally),
        "strikes",
        f"failed {tally.strikes} times in the same way: {subject.title}",
        strikes.HOW_TO_CHOOSE,
        tally.time,
        run=tally.run or "",
        details=[f"error: {one_line(tally.error, 300)}", f"in: {subject.cwd}"],
        about=subject.key,
        spell=spell,
    )
    return (
        latest._replace(opened=item.opened, first=item.first) if item and item.is_open else latest
    )


def _vanished(item: QueueItem) -> QueueItem:
    if not item.is_open:
        return item._replace(over=True)
    return item._replace(state="unknown", next=f"pulse queue ack {item.ref}")


def _ref(tally: StrikeCount) -> str:
    # The same for every reader, including those that write nothing.
    return f"s{short_hash(tally.subject.key)}"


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
            found = (strikes.read(workspace, StrikeSubject(key, "", "")) for key in sorted(keys))
            return [tally for tally in found if tally], []
    tallies, problems = strikes.read_all(workspace)
    if len(tallies) > _MANY and now - changed > _COARSEST_NS and not problems:
        index = _Index(changed, [tally.subject.key for tally in tallies if tally.out])
        _remembered[folder] = index
        if may_write:
            with suppress(OSError, stored.Unreadable):
                _index(workspace).read()  # One that cannot be read is kept.
                workspace.make(".pulse", "queue")
                _index(workspace).write(index)
    return tallies, problems


def _recall(workspace: Workspace, changed: int) -> list[str] | None:
    index = _remembered.get(workspace.private("strikes"))
    if not index or index.changed_ns != changed:
        index = _index(workspace).read()
    return index.out if index and index.changed_ns == changed else None


def _index(workspace: Workspace) -> stored.File[_Index]:
    return stored.File(workspace.private("queue", "counts.json"), VERSION, _Index)
