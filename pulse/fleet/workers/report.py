"""What a person is given to decide by, when a worker is escalated or can be closed."""

from typing import Any

from pulse.fleet.workers.input_safety import Keyboard
from pulse.fleet.workers.leftovers import Leftovers
from pulse.fleet.workers.nudges import Situation, Step
from pulse.fleet.workers.pane import PaneWorker
from pulse.fleet.workers.worker import Worker
from pulse_io import quoting

_WIDEST = 200


def compile_for(worker: Worker, step: Step, situation: Situation, git: Leftovers) -> dict[str, Any]:
    proposing = step.action == "propose"
    return {
        "folder": worker.cwd or None,
        "git": git.words,
        "screen": [line[:_WIDEST] for line in worker.screen],
        "recommendation": _recommendation(step, situation.keyboard, situation.leftovers),
        "commands": closing_commands(worker, git) if proposing else [_to_look(worker, situation)],
        "worktree": git.worktree or None,
    }


def lines(dossier: dict[str, Any]) -> list[str]:
    """All but a command that is the alert's `next` anyway."""
    commands = dossier["commands"]
    return [
        f"folder: {dossier['folder'] or 'unknown'}",
        f"git: {dossier['git']}",
        *(f"screen: {line}" for line in dossier["screen"]),
        f"recommendation: {dossier['recommendation']}",
        *(f"command: {command}" for command in commands if len(commands) > 1),
    ]


def closing_commands(worker: Worker, git: Leftovers) -> list[str]:
    if isinstance(worker, PaneWorker) and worker.snapshot:
        return [worker.closing, *git.removal]
    return git.removal


def _to_look(worker: Worker, situation: Situation) -> str:
    if situation.leftovers and worker.is_gone():
        return quoting.join(["git", "-C", worker.cwd, "status"])
    return worker.next_step("escalation")


def _recommendation(step: Step, keyboard: Keyboard, leftovers: Leftovers | None) -> str:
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
