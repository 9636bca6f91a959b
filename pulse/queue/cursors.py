"""What is new since an earlier read. Nothing here writes.

A cursor is `EDITION.CHANGES`, a place in the store. A reader that writes nothing may have seen
more than the store has, so `.REF_FINGERPRINT` follows for each item of which that is true.
"""

import re
from typing import NamedTuple

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.queue import reading
from pulse.queue.items import QueueItem, oldest_first
from pulse.queue.reading import View

_FORM = r"(\w+)\.([0-9]{1,18})((?:\.[a-z0-9]+_[0-9a-f]{8})*)"
_NO_STORE = "0"
DEGRADED_AFTER = 3


class QueueCursor(NamedTuple):
    edition: str
    changes: int
    #: The fingerprint of each item that was ahead of the store.
    ahead: dict[str, str]

    def __str__(self) -> str:
        marks = (f".{ref}_{fingerprint}" for ref, fingerprint in self.ahead.items())
        return f"{self.edition}.{self.changes}{''.join(marks)}"


class QueueReport(NamedTuple):
    #: Each item with `new`, `changed` or `resolved`; in the whole queue, with None.
    entries: list[tuple[QueueItem, str | None]]
    cursor: str
    whole: bool
    #: Why the cursor could not be gone on from.
    lost: str = ""


def report(view: View, after: str | None) -> QueueReport:
    ahead = {ref: item.fingerprint for ref, item in view.unrecorded.items()}
    here = QueueCursor(view.file.edition or _NO_STORE, view.file.changes, ahead)
    cursor = parse(after or "")
    lost = "" if after is None else _obstacle(view, cursor)
    if cursor is None or lost:
        return QueueReport([(item, None) for item in view.waiting], str(here), True, lost)
    changes = ((item, _change(item, cursor, here)) for item in oldest_first(view.items))
    return QueueReport([(item, change) for item, change in changes if change], str(here), False)


def parse(text: str) -> QueueCursor | None:
    if not (found := re.fullmatch(_FORM, text.strip())):
        return None
    marks = (mark.partition("_") for mark in found[3].split(".")[1:])
    return QueueCursor(found[1], int(found[2]), {ref: fingerprint for ref, _, fingerprint in marks})


def _obstacle(view: View, cursor: QueueCursor | None) -> str:
    if cursor is None:
        return "that is not a cursor"
    if cursor.edition not in (view.file.edition, _NO_STORE) or cursor.changes > view.file.changes:
        return "the cursor is from another queue, or this one has been removed since"
    if cursor.changes < view.file.forgotten or not cursor.ahead.keys() <= view.items.keys():
        return "some of what has happened since is no longer on record"
    return ""


def _change(item: QueueItem, since: QueueCursor, here: QueueCursor) -> str | None:
    if item.ref in since.ahead:
        if since.ahead[item.ref] == item.fingerprint:
            return None
    elif item.last <= since.changes and item.ref not in here.ahead:
        return None
    if not item.is_open:
        return "resolved"
    known = item.ref in since.ahead or 0 < item.first <= since.changes
    return "changed" if known else "new"


class QueueNews(NamedTuple):
    report: QueueReport
    problems: list[str]
    degraded: bool = False


class Follower:
    def __init__(self, workspace: Workspace, after: str | None) -> None:
        self._workspace, self._cursor = workspace, after
        self._view: reading.View | None = None
        self._failures = 0

    def read(self) -> QueueNews | None:
        """None if there is nothing to say."""
        was_degraded, first = self._failures >= DEGRADED_AFTER, self._view is None
        try:
            view = reading.look(self._workspace, self._view)
            if self._view and self._view.file.edition and not view.file.edition:
                raise stored.Unreadable("the queue's file has gone, which settles nothing")
            self._view = view
        except stored.Unreadable as error:
            found, problems = QueueReport([], self._cursor or "", whole=False), [str(error)]
            first = False
        else:
            found, problems = report(self._view, self._cursor), self._view.problems
            self._cursor = found.cursor
        self._failures = self._failures + 1 if problems else 0
        degraded = self._failures >= DEGRADED_AFTER
        worth_saying = first or found.whole or found.entries or degraded != was_degraded
        return QueueNews(found, problems, degraded) if worth_saying else None
