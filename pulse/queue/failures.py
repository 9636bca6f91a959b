"""Background runs that died, as items. One waits until it is acknowledged or has run again."""

from contextlib import suppress

from pulse.base import stored, units
from pulse.base.workspace import Workspace
from pulse.queue.items import Items, QueueItem
from pulse.runs import lookup, records, summary, unattended
from pulse.runs.records import Record, Run
from pulse_io.text import one_line, short_hash


def reviewed(workspace: Workspace, items: Items, now: float, *, may_write: bool) -> Items:
    """The items that these runs add or change."""
    known = {item.run: item for item in items.values() if item.kind == "failure"}
    # Its watcher has already reported a run that is lost.
    alerted = {item.run for item in items.values() if item.kind == "alert" and item.state == "lost"}
    not_over = {Run(workspace, item.run) for item in known.values() if not item.over}
    found = []
    for run in not_over.union(run for run in unattended.ended(workspace) if run.id not in alerted):
        with suppress(stored.Unreadable):
            item = _reviewed(run, known.get(run.id), now)
            found += [item] if item else []
            if may_write and not (item and item.is_open):
                unattended.forget(run)
    return {item.ref: item for item in found}


def _reviewed(run: Run, item: QueueItem | None, now: float) -> QueueItem | None:
    if item and not item.is_open:
        return item._replace(over=True)
    try:
        record = run.read()
    except records.Missing:
        return item and item.resolved("its run has been cleaned away", now)
    if not unattended.died(record.result):
        return None
    if later := _successor(run, record):
        return item and item.resolved(f"it has been run again, as {later.id}", now)
    return item._replace(next=_next_step(run, record)) if item else _item(run, record)


def _successor(run: Run, record: Record) -> Run | None:
    name, job = record.spec.name, record.spec.job
    for wanted in ({"job": job}, *([{"name": name}] if name else [])):
        if (newest := next(lookup.recent(run.workspace, **wanted), run)) != run:
            return newest
    return None


def _next_step(run: Run, record: Record) -> str:
    return f"pulse {'show' if record.result.ended_at else 'reap'} {run.id}"


def _item(run: Run, record: Record) -> QueueItem:
    result = record.result
    return QueueItem(
        f"f{short_hash(run.id)}",  # The same for every reader, including those that write nothing.
        "failure",
        one_line(result.cause, 300),
        _next_step(run, record),
        units.epoch(result.ended_at or result.started_at or units.utc()),
        run=run.id,
        details=[f"command: {one_line(record.spec.text, 300)}", *summary.summarize(result).details],
    )
