"""The queue on disk: one file, replaced whole under a lock, so that readers need none.

work/.pulse/queue/queue.json   the items, and a count of the changes made to them
work/.pulse/queue/lock         held while it is rewritten
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace, is_id
from pulse.platform import locks
from pulse.queue.items import Items, QueueItem
from pulse_io.files import remove_drafts

VERSION = 1
MOST_OPEN = 1000
#: Settled items are kept for cursors and for `show`: those that are over, and those that are not.
_MOST_OVER, _MOST_SETTLED = 200, 1000
_LATEST_S = 1e11


class QueueFile(NamedTuple):
    items: Items
    #: Differs between one file and another that took its place. Empty while there is none.
    edition: str = ""
    changes: int = 0
    #: The latest change that is no longer on record.
    forgotten: int = 0


class _QueueJson(NamedTuple):
    items: list[QueueItem]
    edition: str
    changes: int
    forgotten: int

    def to_json(self) -> dict[str, object]:
        # An item's own `to_json` is what users see of it.
        return self._asdict() | {"items": [item._asdict() for item in self.items]}


def load(workspace: Workspace) -> QueueFile:
    """Raises `stored.Unreadable`."""
    file = _file(workspace)
    if (found := file.read()) is None:
        return QueueFile({})
    if not (is_id(found.edition) and all(map(_makes_sense, found.items))):
        raise stored.damaged(file.path, "an id or a time is impossible")
    return QueueFile({item.ref: item for item in found.items}, *found[1:])


@contextmanager
def editing(workspace: Workspace, *, within: float = 10.0) -> Iterator[Items]:
    """The items, to change in place. Raises OSError or `stored.Unreadable`, and changes nothing."""
    folder = workspace.make(".pulse", "queue")
    with locks.holding(os.path.join(folder, "lock"), within=within):
        before = load(workspace)
        items = dict(before.items)
        yield items
        if items == before.items:
            return
        if _count_open(items) > max(MOST_OPEN, _count_open(before.items)):
            why = f"{MOST_OPEN:,} items are open already; settle some with `pulse queue ack`"
            raise OSError(errno.EFBIG, why)
        after = revised(before._replace(edition=before.edition or os.urandom(3).hex()), items)
        remove_drafts(_file(workspace).path)
        _file(workspace).write(_QueueJson(list(after.items.values()), *after[1:]))


def revised(before: QueueFile, items: Items) -> QueueFile:
    """Number what has changed, and forget what was settled longest ago."""
    changes, kept = before.changes, {}
    for ref, item in items.items():
        earlier = before.items.get(ref)
        first, last = (earlier.first, earlier.last) if earlier else (0, 0)
        if earlier is None or earlier.fingerprint != item.fingerprint:
            last = changes = changes + 1
        if earlier is None or (item.is_open and not earlier.is_open):
            first = last
        kept[ref] = item._replace(first=first, last=last)
    settled = sorted((item for item in kept.values() if not item.is_open), key=lambda i: i.last)
    surplus = [item for item in settled if item.over][:-_MOST_OVER]
    surplus += [item for item in settled if not item.over][:-_MOST_SETTLED]
    forgotten = max([before.forgotten, *(kept.pop(item.ref).last for item in surplus)])
    return QueueFile(kept, before.edition, changes, forgotten)


def _makes_sense(item: QueueItem) -> bool:
    in_time = 0 <= item.opened < _LATEST_S and 0 <= item.settled < _LATEST_S
    return in_time and is_id(item.ref + item.run)  # One goes into commands, the other into paths.


def _count_open(items: Items) -> int:
    return sum(item.is_open for item in items.values())


def _file(workspace: Workspace) -> stored.File[_QueueJson]:
    return stored.File(workspace.private("queue", "queue.json"), VERSION, _QueueJson, durable=True)
