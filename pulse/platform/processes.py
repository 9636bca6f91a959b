"""Questions about live processes, the same on every system."""

import os
import sys
import time
from collections.abc import Iterable
from functools import lru_cache

from pulse.platform.model import DETACHED, MARKER_VARIABLE, Process, ProcessId
from pulse_io.hints import TYPE_CHECKING

# PULSE_BACKEND=portable runs the back end of macOS and the BSDs on Linux, to test it there.
if not TYPE_CHECKING and sys.platform == "linux" and os.environ.get("PULSE_BACKEND") != "portable":
    from pulse.platform import linux as table
elif sys.platform == "win32":
    from pulse.platform.windows import table
else:
    from pulse.platform import portable as table

#: Orphans go to init here, so a supervisor's descendants are not all of its tree.
TRACES = table.__name__.endswith("portable")
adopt_orphans = table.adopt_orphans
command_line = table.command_line
environment = table.environment
fair_memory = table.fair_memory
inspect = table.inspect
oom_kills = table.oom_kills
send = table.send
#: The number for a process under /proc and in psutil, and back. See `linux`.
proc_entry, pid_of_entry = table.entry, table.pid_of


def myself() -> Process:
    return inspect(os.getpid()) or Process(os.getpid(), started="")


def lives(process: Process) -> bool:
    """Whether this very process, and not a later holder of its pid, still runs."""
    now = inspect(process.pid)
    return bool(now and now.started == process.started and not now.zombie)


def descendants(pid: int) -> list[Process]:
    """Everything below `pid`, parents first."""
    if (listed := table.descendants(pid)) is None:
        everyone = list(filter(None, map(inspect, table.pids())))
        return with_descendants([each for each in everyone if each.parent == pid], everyone)
    # One that ended as we looked still counts: its children are on their way to us.
    return [inspect(child) or Process(child, started="", zombie=True) for child in listed]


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


class Tracer:
    """Finds a run's processes where no parent is left to vouch for them.

    They are those in the command's session, seen in the tree before or carrying its marker, all
    their descendants, and the sessions that any of these began. A look asks every process only
    for its session, which is cheap. More is read of the run's own, and of those that are new.
    """

    def __init__(self, marker: str, supervisor: Process) -> None:
        self._marker, self._supervisor = marker, supervisor
        self._seen: set[ProcessId] = set()
        self._ours: set[int] = set()
        #: When each of our sessions was first found empty.
        self._emptied: dict[int, float] = {}
        #: Sessions that are older than the run. A shared daemon there may borrow its environment.
        self._older: set[int] = set()
        #: How often each (pid, session) was found to be a stranger.
        self._dismissed: dict[tuple[int, int], int] = {}

    def rule_out_present(self) -> None:
        """Call this before the command starts, and the first look is as cheap as the rest."""
        self._older = set(_sessions().values()) - {_session(os.getpid())}

    def members(self, known: Iterable[Process] = (), sessions: Iterable[int] = ()) -> list[Process]:
        """Parents first. `known` and `sessions` are the run's for certain."""
        everyone = _sessions()
        for pulse in (os.getpid(), self._supervisor.pid if lives(self._supervisor) else 0):
            everyone.pop(pulse, None)
        present = set(everyone.values())
        ours, older = self._still_ours(present) | set(sessions), self._older & present
        seen = self._seen | {process.identity for process in known}
        certain = {pid for pid, _ in seen}
        young = []
        for pid, session in everyone.items():
            # Twice, since a process shows no environment while it starts a program.
            stranger = session in older or self._dismissed.get((pid, session), 0) >= 2
            if (session in ours or pid in certain or not stranger) and (process := inspect(pid)):
                if session not in ours and _age_rank(process) < _age_rank(self._supervisor):
                    older.add(session)
                if not process.zombie:
                    young.append(process)
        roots = [
            each
            for each in young
            if everyone[each.pid] in ours
            or each.identity in seen
            or (everyone[each.pid] not in older and self._is_marked(each))
        ]
        found = with_descendants(roots, young)
        pids = {member.pid for member in found}
        # A session is not ours while a stranger leads it.
        begun = {everyone[pid] for pid in pids} - older - (everyone.keys() - pids) - ours
        self._seen, self._ours, self._older = {m.identity for m in found}, ours | begun, older
        self._dismissed = {
            key: self._dismissed.get(key, 0) + 1 for key in everyone.items() if key[0] not in pids
        }
        if any(session in begun for pid, session in everyone.items() if pid not in pids):
            return self.members()
        return sorted(found, key=_age_rank)

    def _still_ours(self, present: set[int]) -> set[int]:
        """An empty session's number may go to a stranger. But one look can miss a quick fork."""
        now = time.monotonic()
        self._emptied = {each: self._emptied.get(each, now) for each in self._ours - present}
        return self._ours - {each for each, since in self._emptied.items() if now - since > 1}

    def _is_marked(self, process: Process) -> bool:
        return self._marker in environment(process.pid).get(MARKER_VARIABLE, "").split()


def _sessions() -> dict[int, int]:
    return {pid: session for pid in table.pids() if (session := _session(pid))}


def _session(pid: int) -> int:
    """0 if it has ended. Where there are no sessions, each process stands alone."""
    try:
        return pid if sys.platform == "win32" else os.getsid(pid) or pid
    except ProcessLookupError:
        return 0
    except OSError:
        return pid


def _age_rank(process: Process) -> float:
    """Lower for an earlier start."""
    try:
        return float(process.started.rpartition(":")[2])
    except ValueError:
        return 0


def supervised(supervisor: Process, root: int | None, marker: str) -> list[Process]:
    """The tree of a run whose supervisor lives, as another process sees it."""
    if not TRACES:
        return descendants(supervisor.pid)
    below = descendants(supervisor.pid) if root is None else ()
    return _tracer(marker, supervisor).members(below, filter(None, [root, supervisor.pid]))


def traced(supervisor: Process, marker: str, known: Iterable[Process]) -> list[Process]:
    """What is left of a run that is no longer supervised."""
    return Tracer(marker, supervisor).members(known)


#: One who asks again and again is spared reading the same strangers.
_tracer = lru_cache(maxsize=256)(Tracer)


def without_detached(members: list[Process]) -> list[Process]:
    """Leave out the services and watchers that are meant to outlive the run that started them."""
    detached = (member for member in members if DETACHED in command_line(member.pid))
    spared = {process.pid for process in with_descendants(detached, members)}
    return [member for member in members if member.pid not in spared]
