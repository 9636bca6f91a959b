"""What a person is given to decide by, when a worker is escalated or can be closed.

Workers that are stuck together share one item in the queue, whoever watches them.
"""

from pulse.fleet.workers.input_safety import InputState
from pulse.fleet.workers.leftovers import UnsavedWork
from pulse.fleet.workers.nudges import NudgeStep, Situation
from pulse.fleet.workers.pane import PaneWorker
from pulse.fleet.workers.worker import Worker
from pulse.queue.items import Items, QueueItem, WorkerReport, new_ref, oldest_first
from pulse.watcher import queued
from pulse.watcher.alerts import message
from pulse.watcher.model import Alert, WorkerFacts
from pulse_io import quoting

_WIDEST = 200
_MOST_WORKERS = 50


def compile_for(
    worker: Worker, step: NudgeStep, situation: Situation, git: UnsavedWork
) -> WorkerFacts:
    proposing = step.action == "propose"
    return {
        "folder": worker.cwd or None,
        "git": git.words,
        "screen": [line[:_WIDEST] for line in worker.screen],
        "recommendation": _recommendation(step, situation.keyboard, situation.leftovers),
        "commands": closing_commands(worker, git) if proposing else [_to_look(worker, situation)],
        "worktree": git.worktree or None,
    }


def lines(about: WorkerFacts) -> list[str]:
    """All but a command that is the alert's `next` anyway."""
    commands = about["commands"]
    return [
        f"folder: {about['folder'] or 'unknown'}",
        f"git: {about['git']}",
        *(f"screen: {line}" for line in about["screen"]),
        f"recommendation: {about['recommendation']}",
        *(f"command: {command}" for command in commands if len(commands) > 1),
    ]


def proposal(worker: Worker, alert: Alert, now: float) -> QueueItem:
    details, worktree = message(alert).body.split("\n"), alert["worker"]["worktree"]
    item = queued.item_for(alert, now)._replace(kind="proposal", details=details)
    if worktree or not isinstance(worker, PaneWorker):
        return item._replace(worktree=worktree or "")
    # Under another server the same pane id would stand for something else.
    return item._replace(process=worker.host.identity)


def closing_commands(worker: Worker, git: UnsavedWork) -> list[str]:
    if isinstance(worker, PaneWorker) and worker.snapshot:
        return [worker.closing, *git.removal]
    return git.removal


def _to_look(worker: Worker, situation: Situation) -> str:
    if situation.leftovers and worker.is_gone():
        return quoting.join(["git", "-C", worker.cwd, "status"])
    return worker.next_step("escalation")


def _recommendation(step: NudgeStep, keyboard: InputState, leftovers: UnsavedWork | None) -> str:
    if step.action == "propose":
        if leftovers and leftovers.worktree:
            return "close it; files that git ignores go with its worktree"
        return "close it"
    if leftovers:
        return "see that its work is committed and pushed before anything is closed or removed"
    if keyboard.state == "shell":
        return "no worker is running there: start one, or close the pane"
    if keyboard.state == "unsafe":
        return "look at the pane, and answer it yourself"
    return "it does not respond: look at the pane, and interrupt or restart it"


def join(items: Items, worker: str, report: WorkerReport, now: float) -> set[str]:
    """Enter a worker's report. Returns the channels that others in its item have told already."""
    for item in _escalations(items):
        if worker in item.workers and item.workers[worker]["moved"] == report["moved"]:
            return set()
    leave(items, worker, "it moved, and then stopped again", now)
    ref = new_ref("e", items)
    new = QueueItem(ref, "escalation", "", f"pulse queue show {ref}", now)
    # Together: this one had already stopped when the first of them was escalated.
    company = (
        item
        for item in _escalations(items)
        if item.is_open and report["moved"] <= item.opened and len(item.workers) < _MOST_WORKERS
    )
    item = next(company, new)
    items[item.ref] = _with(item, item.workers | {worker: report})
    return {channel for other in item.workers.values() for channel in other["channels"]}


def leave(items: Items, worker: str, evidence: str, now: float) -> None:
    for item in _escalations(items):
        if worker in item.workers:
            others = {name: report for name, report in item.workers.items() if name != worker}
            items[item.ref] = _with(item, others) if others else item.resolved(evidence, now)


def _with(item: QueueItem, workers: dict[str, WorkerReport]) -> QueueItem:
    headlines = {name: f"{name}: {each['facts'].get('reason')}" for name, each in workers.items()}
    details = []
    for name, report in workers.items():
        details += [headlines[name], *(f"  {line}" for line in report["lines"])]
    if len(workers) == 1:
        summary, details = details[0], [line[2:] for line in details[1:]]
    else:
        summary = f"{len(workers)} workers are stuck together: {', '.join(workers)}"
    return item._replace(summary=summary, details=details, workers=workers)


def _escalations(items: Items) -> list[QueueItem]:
    return [item for item in oldest_first(items) if item.kind == "escalation" and not item.over]
