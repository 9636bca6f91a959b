"""What a person does with one item."""

import time

from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.queue import reading, store
from pulse.queue.items import Item, Items
from pulse_io.text import one_line


def find(items: Items, ref: str) -> Item:
    if ref not in items:
        raise PulseError(f"no item {one_line(ref, 40)!r} in the queue; `pulse queue` lists them")
    return items[ref]


def settle(workspace: Workspace, ref: str, answer: str | None) -> Item:
    """Answer an item or, with None, acknowledge it. The first answer stands."""
    find(reading.look(workspace).items, ref)  # A mistake must not leave a queue where none was.
    with store.editing(workspace) as items:
        reading.refresh(workspace, items)
        item = find(items, ref)
        if item.is_open:
            items[ref] = item.answered(answer, time.time())
        elif answer is not None and (item.state, item.closing) != ("answered", answer):
            closing = f": {one_line(item.closing)}" if item.closing else ""
            raise PulseError(f"the answer was not taken, as {ref} is {item.state}{closing}")
        return items[ref]
