"""The queue as it stands: what is on record, in the light of the evidence."""

import time
from contextlib import suppress
from typing import NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.queue import evidence, store
from pulse.queue.items import Item, Items, oldest_first
from pulse.queue.store import QueueFile


class View(NamedTuple):
    book: QueueFile
    items: Items
    #: What could not be read.
    problems: list[str]

    @property
    def waiting(self) -> list[Item]:
        return [item for item in oldest_first(self.items) if item.is_open]

    @property
    def unrecorded(self) -> Items:
        """The items about which the evidence has news that the store does not."""
        on_record = self.book.items
        return {
            ref: item
            for ref, item in self.items.items()
            if ref not in on_record or (item != on_record[ref] and item.gist != on_record[ref].gist)
        }


def open_items(workspace: Workspace) -> tuple[list[Item], list[str]]:
    """What waits on a person, oldest first, and what could not be read. Nothing is written."""
    try:
        view = look(workspace)
    except stored.Unreadable as error:
        return [], [str(error)]
    return view.waiting, view.problems


def look(workspace: Workspace, earlier: View | None = None, *, may_write: bool = False) -> View:
    """It records no item, so it needs an `earlier` look for what that saw. Raises Unreadable."""
    book = store.load(workspace)
    for _ in range(3):
        seen = earlier.items if earlier and earlier.book.edition in ("", book.edition) else {}
        unwritten = {ref: item for ref, item in seen.items() if not item.first}
        found = evidence.review(workspace, unwritten | book.items, time.time(), may_write=may_write)
        view = View(book, *found)
        # Evidence is recorded before its source goes, so what seems to have vanished may be there.
        if not view.unrecorded or (book := store.load(workspace)) == view.book:
            break
    return view


def look_and_record(workspace: Workspace) -> View:
    """Keep what the evidence shows, where that can be done, so that it need not be read again."""
    view = look(workspace, may_write=True)
    if view.items != view.book.items:
        with suppress(OSError):
            with store.editing(workspace, within=1) as items:
                refresh(workspace, items)
            return look(workspace)
    return view


def refresh(workspace: Workspace, items: Items) -> None:
    """For one who is editing the store."""
    items.update(evidence.review(workspace, items, time.time(), may_write=True)[0])
