"""The queue on disk: one file, replaced whole under a lock, so that readers need none.

work/.pulse/queue/queue.json   the items, and a count of the changes made to them
work/.pulse/queue/lock         held while it is rewritten
"""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.platform import locks
from pulse.queue.items import Item, Items

VERSION = 1
MOST_OPEN = 1000
#: Settled items are kept for cursors and for `show`: those that are over, and those that are not.
_MOST_OVER, _MOST_SETTLED = 200, 1000
_KINDS = [type(value) for value in Item("", "alert", "", "", 0.0)]
_LATEST_S = 1e11


class QueueFile(NamedTuple):
    items: Items
    #: Differs between one file and another that took its place. Empty while there is none.
    edition: str = ""
    changes: int = 0
    #: The latest change that is no longer on record.
    forgotten: int = 0


def load(workspace: Workspace) -> QueueFile:
    """Raises `stored.Unreadable`."""
    path = _path(workspace)
    if (value := stored.load(path, VERSION)) is None:
        return QueueFile({})
    try:
        items = {item.ref: item for item in map(_item, value["items"])}
        return QueueFile(
            items, _word(value["edition"]), int(value["changes"]), int(value["forgotten"])
        )
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise stored.damaged(path, repr(error)) from None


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
        _remove_drafts(folder)
        file = revised(before._replace(edition=before.edition or os.urandom(3).hex()), items)
        value = file._asdict() | {"items": [item._asdict() for item in file.items.values()]}
        stored.save(_path(workspace), VERSION, value, durable=True)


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


def _item(value: dict[str, Any]) -> Item:
    item = Item(**{field: value[field] for field in Item._fields if field in value})
    if list(map(type, item)) != _KINDS or not all(isinstance(x, str) for x in item.details):
        raise TypeError("an item has a value of the wrong type")
    if not (0 <= item.opened < _LATEST_S and 0 <= item.settled < _LATEST_S):
        raise ValueError("an item has an impossible time")
    if item.process and list(map(type, item.process)) != [int, str]:
        raise TypeError("an item names no process")
    if not all(report["facts"]["worker"] and report["lines"] for report in item.workers.values()):
        raise ValueError("a worker's report is empty")
    _word(item.ref + item.run)  # One goes into commands, and the other into paths.
    return item


def _word(text: str) -> str:
    if not re.fullmatch(r"[\w-]+", text, re.ASCII):
        raise ValueError(f"{text[:40]!r} is not an id")
    return text


def _count_open(items: Items) -> int:
    return sum(item.is_open for item in items.values())


def _remove_drafts(folder: str) -> None:
    """With the lock held, any draft is that of a writer that was killed."""
    for name in os.listdir(folder):
        if name.startswith(".queue.json.") and name.endswith(".tmp"):
            with suppress(OSError):
                os.unlink(os.path.join(folder, name))


def _path(workspace: Workspace) -> str:
    return workspace.private("queue", "queue.json")
