"""Questions about live processes, the same on every system."""

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pulse.platform.model import DETACHED, MARKER_VARIABLE, Process

# PULSE_BACKEND=portable runs the back end of macOS and the BSDs on Linux, to test it there.
if not TYPE_CHECKING and sys.platform == "linux" and os.environ.get("PULSE_BACKEND") != "portable":
    from pulse.platform import linux as table
elif sys.platform == "win32":
    from pulse.platform.windows import table
else:
    from pulse.platform import portable as table

adopt_orphans = table.adopt_orphans
command_line = table.command_line
environment = table.environment
fair_memory = table.fair_memory
inspect = table.inspect
oom_kills = table.oom_kills
send = table.send


def myself() -> Process:
    return inspect(os.getpid()) or Process(os.getpid(), started="")


def lives(process: Process) -> bool:
    """Whether this very process, and not a later holder of its pid, still runs."""
    now = inspect(process.pid)
    return bool(now and now.started == process.started and not now.zombie)


def descendants(pid: int) -> list[Process]:
    """Everything below `pid`, parents first."""
    if (waiting := table.children(pid)) is None:
        everyone = table.everyone()
        return with_descendants([each for each in everyone if each.parent == pid], everyone)
    found: dict[int, Process] = {}
    for child in waiting:
        if child not in found:
            # One that ended as we looked still counts: its children are on their way to us.
            found[child] = inspect(child) or Process(child, started="", zombie=True)
            waiting.extend(table.children(child) or ())
    return list(found.values())


def with_descendants(roots: Iterable[Process], among: Iterable[Process]) -> list[Process]:
    """The roots and those in `among` that descend from one."""
    children: dict[int, list[Process]] = {}
    for process in among:
        children.setdefault(process.parent, []).append(process)
    found = {root.pid: root for root in roots}
    waiting = list(found)
    for pid in waiting:
        for child in children.get(pid, ()):
            if child.pid not in found:
                found[child.pid] = child
                waiting.append(child.pid)
    return list(found.values())


def traced(marker: str, known: Iterable[Process], group: int | None = None) -> list[Process]:
    """A run's processes when no parent is left to vouch for them.

    They are those seen in it before, those in its `group` or carrying its marker, the process
    groups that any of these lead, and all their descendants.
    """
    identities = {process.identity for process in known}
    everyone = [each for each in table.everyone() if not each.zombie and each.pid != os.getpid()]
    roots = {
        each.pid
        for each in everyone
        if each.identity in identities
        or each.group == group
        or marker in environment(each.pid).get(MARKER_VARIABLE, "").split()
    }
    return with_descendants((p for p in everyone if p.pid in roots or p.group in roots), everyone)


def without_detached(members: list[Process]) -> list[Process]:
    """Leave out the services and watchers that are meant to outlive the run that started them."""
    detached = (member for member in members if DETACHED in command_line(member.pid))
    spared = {process.pid for process in with_descendants(detached, members)}
    return [member for member in members if member.pid not in spared]
