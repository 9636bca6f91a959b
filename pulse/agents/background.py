"""What became of commands that the host has put in the background."""

import os

from pulse.agents.events import Task
from pulse.diagnose import Diagnosis, RunContext
from pulse.diagnose.collect import diagnose
from pulse.platform import processes, writers
from pulse.runs import excerpt, summary
from pulse.runs.result import Result
from pulse_io.text import one_line

#: The hooks of the first release were given 10 s in all.
_PATIENCE_S, _MOST_TASKS = 5.0, 4
_HUNG = ("deadlock", "input", "lock", "stopped")


def of_overdue(task: Task) -> str:
    """For a command that has outlasted its call: whether waiting for it will help."""
    found = _diagnose(task, _PATIENCE_S)
    if not found or found["cause"] == "unknown":
        return ""
    if found["working"]:
        return "pulse: it is still working. Wait for it; do not start it again."
    heading = "it is stuck, and waiting will not help" if _hung(found) else "it is idle"
    return "\n".join([f"pulse: {heading}", *_words(found)])


def hung(tasks: list[Task]) -> dict[str, list[str]]:
    """Words for each task that will never finish, by its id. A server is no such task."""
    recent = tasks[-_MOST_TASKS:]
    return {
        task.id: [
            f"pulse: background task {task.id} is stuck: {one_line(task.command, 120)}",
            *_words(found),
        ]
        for task in recent
        if (found := _diagnose(task, _PATIENCE_S / len(recent))) and _hung(found)
    }


def _diagnose(task: Task, within: float) -> Diagnosis | None:
    if not (found := writers.of(task.output)):
        return None
    pids = {each.pid for pid in found for each in processes.descendants(pid)} | found.keys()
    # pulse-shell looks on with a timer of its own, which says nothing about the command.
    members = [
        pid
        for pid in sorted(pids)
        if "pulse-shell" not in map(os.path.basename, processes.command_line(pid)[:3])
    ]
    tail = excerpt.last_lines_of(next(iter(found.values())), 40)
    return diagnose(lambda: members, RunContext(cwd=os.getcwd(), tail=tail), within)


def _hung(found: Diagnosis) -> bool:
    return not found["working"] and (found["cause"] in _HUNG or bool(found.get("finished")))


def _words(found: Diagnosis) -> list[str]:
    details = summary.summarize(Result(diagnosis=found, next=found["advice"])).details
    return [f"  {line}" for line in details]
