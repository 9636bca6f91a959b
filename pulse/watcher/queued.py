"""Alerts as items: one for each spell of trouble, however often its watcher speaks of it."""

from pulse.base.workspace import Workspace
from pulse.platform.model import ProcessId
from pulse.queue import reading, store
from pulse.queue.items import Items, QueueItem, new_ref
from pulse.runs import lookup, unattended
from pulse.watcher.alerts import message
from pulse.watcher.arm import Arm
from pulse.watcher.model import Alert, WakeReport

_MOST_DETAILS, _LONGEST_DETAIL = 60, 2100
#: The outcomes that show a spell of trouble to be over. `unknown` shows nothing.
ALL_CLEAR = {"healthy": "it is healthy again", "paused": "it is paused", "terminal": "it ended"}


class QueueReporter:
    """Keeps the queue in step with one watcher. It goes by each wake, so a failure is made good."""

    def __init__(
        self, workspace: Workspace, about: str, process: tuple[()] | ProcessId = ()
    ) -> None:
        """With a `process`, it is `about` a worker and not a run."""
        self._workspace, self._about, self._process = workspace, about, process
        self._reported: object = None
        self._saw_it_going = False

    def report(self, arm: Arm, wake: WakeReport, now: float) -> None:
        """Raises OSError or `stored.Unreadable`."""
        outcome = wake["outcome"]
        if outcome == "terminal" and self._saw_it_going and not self._process:
            self._note_death()
        self._saw_it_going = outcome != "terminal"
        if not (last_alert := arm.last_alert):
            return
        stands = (last_alert["outcome"], last_alert["moved_at"]) == (outcome, wake["moved_at"])
        news = (outcome, last_alert.get("number"))
        if news == self._reported or not (stands or outcome in ALL_CLEAR):
            return
        with store.editing(self._workspace, within=2) as items:
            if stands:
                reading.refresh(self._workspace, items)  # Or, if nobody reads it, it would fill up.
                run = "" if self._process else self._about
                item = item_for(last_alert, now)._replace(run=run, process=self._process)
                enter(items, item, now)
            else:
                resolve(items, self._about, f"{ALL_CLEAR[outcome]}: {wake['reason']}", now)
        self._reported = news

    def _note_death(self) -> None:
        """A run that needed a watcher has nobody in front of it, however it was begun."""
        run = lookup.by_id(self._workspace, self._about)
        if unattended.died(run.read().result):
            unattended.note(run)


def item_for(alert: Alert, now: float) -> QueueItem:
    """It has no reference until it is entered."""
    details = message(alert).body.split("\n")[:-1]  # The last line is `next`.
    # A stall that turns from silent to noisy is still the stall that was acknowledged.
    trouble = "stall" if alert["rung"] == 5 else alert["outcome"]
    return QueueItem(
        "",
        "proposal" if alert["proposal"] else "alert",
        f"{alert['outcome']}: {alert['reason']}",
        alert["next"],
        now,
        state="lost" if trouble == "lost" else "escalated" if alert["escalation"] else "open",
        details=[line[:_LONGEST_DETAIL] for line in details[-_MOST_DETAILS:]],
        about=alert["run"],
        spell=f"{alert['moved_at']} {trouble}",
    )


def enter(items: Items, item: QueueItem, now: float) -> None:
    """Open it, or bring up to date the one there is. One that a person has settled stays so."""
    for earlier in _about(items, item.about):
        if earlier.spell == item.spell:
            if earlier.is_open:
                items[earlier.ref] = _named(item, earlier.ref)._replace(opened=earlier.opened)
            return
        items[earlier.ref] = earlier.resolved(f"its watcher now reports {item.summary}", now)
    ref = new_ref("a", items)
    items[ref] = _named(item, ref)


def resolve(items: Items, about: str, evidence: str, now: float) -> None:
    for item in _about(items, about):
        items[item.ref] = item.resolved(evidence, now)


def _named(item: QueueItem, ref: str) -> QueueItem:
    # A proposal has several steps and risks, which are to be read before any is taken.
    next_step = f"pulse queue show {ref}" if item.kind == "proposal" else item.next
    return item._replace(ref=ref, next=next_step)


def _about(items: Items, about: str) -> list[QueueItem]:
    kinds = ("alert", "proposal")
    return [i for i in items.values() if i.about == about and i.kind in kinds and not i.over]
