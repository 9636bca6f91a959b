"""Who holds a port, down to the run that it belongs to."""

from typing import TypedDict

from pulse.base.workspace import Workspace
from pulse.platform import processes
from pulse.platform.ports import ListeningSocket
from pulse.runs import lookup
from pulse.runs.shutdown import describe


class PortOwner(TypedDict):
    """Whoever listens on a port. None is unknown."""

    port: int
    pid: int | None
    command: str | None
    run: str | None


def name(found: PortOwner) -> str:
    if found["pid"] is None:
        return "a process that pulse cannot see, such as another user's or a container's"
    run = f", run {found['run']}" if found["run"] else ""
    return f"{found['command']} (pid {found['pid']}{run})"


def identify(listener: ListeningSocket, workspace: Workspace) -> PortOwner:
    found: PortOwner = {"port": listener.port, "pid": None, "command": None, "run": None}
    if not (process := listener.pid and processes.inspect(listener.pid)):
        return found
    # Oldest first, so a service wins over the run that started it.
    for run, record in lookup.read_all(lookup.unfinished(workspace))[0]:
        if any(member.pid == process.pid for member in run.members(record)):
            found["run"] = run.id
    found["pid"], found["command"] = process.pid, describe(process)["command"]
    return found
