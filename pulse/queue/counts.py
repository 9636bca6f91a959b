"""Third strikes as items. The counts are the executor's, and the queue only looks at them."""

import time
from contextlib import suppress

from pulse.base import stored
from pulse.base.workspace import Workspace
from pulse.queue import store
from pulse.queue.items import Item, Items, short_hash
from pulse.runs import strikes
from pulse.runs.strikes import StrikeCount
from pulse_io.text import one_line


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


def _brought_up_to_date(item: Item | None, tally: StrikeCount) -> Item:
    spell = repr(tally.time)
    if item and item.spell == spell and item.state != "unknown":
        return item
    subject = tally.subject
    latest = Item(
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


def _vanished(item: Item) -> Item:
    if not item.is_open:
        return item._replace(over=True)
    return item._replace(state="unknown", next=f"pulse queue ack {item.ref}")


def _ref(tally: StrikeCount) -> str:
    # The same for every reader, including those that write nothing.
    return f"s{short_hash(tally.subject.key)}"
