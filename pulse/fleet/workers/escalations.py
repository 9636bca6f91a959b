"""Workers in the queue. Those that are stuck together share one item, whoever watches them."""

from typing import Any

from pulse.queue.items import Item, Items, new_ref, oldest_first

_MOST_WORKERS = 50

#: `facts` for programs, `lines` for people, the last movement as `moved`, and marks of the
#: `channels` that were to be told.
Report = dict[str, Any]


def join(items: Items, worker: str, report: Report, now: float) -> set[str]:
    """Enter a worker's report. Returns the channels that others in its item have told already."""
    for item in _escalations(items):
        if item.workers.get(worker, {}).get("moved") == report["moved"]:
            return set()
    leave(items, worker, "it moved, and then stopped again", now)
    ref = new_ref("e", items)
    new = Item(ref, "escalation", "", f"pulse queue show {ref}", now)
    # Together: this one had already stopped when the first of them was escalated.
    company = (
        item
        for item in _escalations(items)
        if item.is_open and report["moved"] <= item.opened and len(item.workers) < _MOST_WORKERS
    )
    item = next(company, new)
    items[item.ref] = _with(item, item.workers | {worker: report})
    return {channel for other in item.workers.values() for channel in other.get("channels", ())}


def leave(items: Items, worker: str, evidence: str, now: float) -> None:
    for item in _escalations(items):
        if worker in item.workers:
            others = {name: report for name, report in item.workers.items() if name != worker}
            items[item.ref] = _with(item, others) if others else item.resolved(evidence, now)


def _with(item: Item, workers: dict[str, Report]) -> Item:
    headlines = {name: f"{name}: {each['facts'].get('reason')}" for name, each in workers.items()}
    details = []
    for name, report in workers.items():
        details += [headlines[name], *(f"  {line}" for line in report["lines"])]
    if len(workers) == 1:
        summary, details = details[0], [line[2:] for line in details[1:]]
    else:
        summary = f"{len(workers)} workers are stuck together: {', '.join(workers)}"
    return item._replace(summary=summary, details=details, workers=workers)


def _escalations(items: Items) -> list[Item]:
    return [item for item in oldest_first(items) if item.kind == "escalation" and not item.over]
