"""What an agent is told when its work begins, and when it is about to stop."""

from pulse.agents import said_once
from pulse.agents.events import SILENCE, HookEvent, HookReply
from pulse.base.workspace import Workspace
from pulse.runs import lookup
from pulse_io.text import fitted, one_line, plain

_MOST_SERVICES = 10


def on_start(_event: HookEvent, workspace: Workspace) -> HookReply:
    from pulse.resume import briefing

    found = briefing.brief(workspace)
    if found.empty:
        return SILENCE
    # The file may have come with a clone, so it is not passed off as the user's own words.
    heading = "pulse: where the work in this folder stood, by its own records (`pulse resume`):"
    return HookReply(note="\n".join([heading, *map(plain, found.lines())]))


def on_stop(event: HookEvent, workspace: Workspace) -> HookReply:
    if not event.host.may_go_on(event):
        return SILENCE
    lines = [*_hung_tasks(event, workspace), *_services(event, workspace)]
    return HookReply(objection="\n".join([*lines, "This is said only once."])) if lines else SILENCE


def _hung_tasks(event: HookEvent, workspace: Workspace) -> list[str]:
    if not (tasks := event.host.tasks(event)):
        return []
    from pulse.agents import background
    from pulse.runs import shell_store

    hung = background.hung(tasks)
    fresh = said_once.news(shell_store.of(workspace), event.session, list(hung)) if hung else []
    lines = [line for task in fresh for line in hung[task]]
    return [*lines, "Waiting will not help. Stop the task, and tell the user."] if lines else []


def _services(event: HookEvent, workspace: Workspace) -> list[str]:
    services = {
        run.id: record.spec.text
        for run, record in lookup.read_all(lookup.unfinished(workspace))[0]
        if record.spec.service is not None and run.members(record)
    }
    if not (fresh := services and said_once.news(workspace, event.session, list(services))):
        return []
    lines = [f"  pulse stop {run}  # {one_line(services[run], 120)}" for run in fresh]
    lines = fitted(lines, "more, which `pulse ps` lists", lines=_MOST_SERVICES)
    heading = "pulse: still running in the background. Stop what you started and no longer need:"
    return [heading, *lines, "Leave anything that is meant to go on, and tell the user."]
