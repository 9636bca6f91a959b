"""A job's question to a person, its wait for the answer, and a person's answer to any item."""

import os
import time
from contextlib import ExitStack, suppress

from pulse.base import stored
from pulse.base.errors import PulseError
from pulse.base.workspace import Workspace
from pulse.platform import processes
from pulse.queue import reading, store
from pulse.queue.items import QueueItem, find, new_ref
from pulse.runs import lookup
from pulse.runs.records import Run
from pulse.tracking import waits
from pulse_io.text import one_line

_POLL_S = 0.2


def asker() -> tuple[Workspace, Run | None]:
    """The run that this process is part of, if any, and the workspace whose queue it uses."""
    workspace = Workspace.of_own_run()
    own = os.environ.get("PULSE_RUN")
    return workspace, next((run for run in lookup.unfinished(workspace) if run.id == own), None)


def ask(workspace: Workspace, run: Run | None, text: str, *, waiting: bool) -> QueueItem:
    """Asking again what is still open gives the same item. An old answer is never reused."""
    who = run.id if run else ""
    with store.editing(workspace) as items:
        ref = new_ref("q", items)
        new = QueueItem(
            ref, "question", text, f"pulse queue answer {ref} TEXT", time.time(), run=who
        )
        questions = (item for item in items.values() if item.kind == "question" and item.is_open)
        item = next((each for each in questions if (each.run, each.summary) == (who, text)), new)
        if waiting:
            item = item._replace(state="waiting", process=processes.myself().identity)
        items[item.ref] = item
    return item


def await_answer(
    workspace: Workspace, run: Run | None, item: QueueItem, seconds: float
) -> QueueItem:
    """The item once it is settled or the time is up. Meanwhile the run counts as paused."""
    deadline = time.monotonic() + seconds
    with ExitStack() as stack:
        still_here = stack.enter_context(waits.waiting(run, item.ref, seconds)) if run else None
        while item.is_open and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_S))
            if still_here:
                still_here()
            item = _latest(workspace, item)
    return item._replace(state="open") if item.is_open else item


def _latest(workspace: Workspace, item: QueueItem) -> QueueItem:
    with suppress(stored.Unreadable):  # Someone may yet repair it, and answer.
        if not (found := store.load(workspace).items.get(item.ref)):
            raise PulseError(f"{item.ref} has gone from the queue unanswered; ask again")
        return found
    return item


def settle(workspace: Workspace, ref: str, answer: str | None) -> QueueItem:
    """Answer an item or, with None, acknowledge it. The first answer stands."""
    find(reading.look(workspace).items, ref)  # A mistake must not leave a queue where none was.
    with store.editing(workspace) as items:
        reading.refresh(workspace, items)
        item = find(items, ref)
        if item.is_open:
            items[ref] = item.answered(answer, time.time())
            if item.kind == "failure":
                reading.refresh(workspace, items)  # Now `keep` may remove its run.
        elif answer is not None and (item.state, item.closing) != ("answered", answer):
            closing = f": {one_line(item.closing)}" if item.closing else ""
            raise PulseError(f"the answer was not taken, as {ref} is {item.state}{closing}")
        return items[ref]
