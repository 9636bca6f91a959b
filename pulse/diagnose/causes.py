"""Decide, from evidence alone, what each process is waiting for and which of them matters.

Every process gets one finding. The finding of highest rank in the tree is the diagnosis. The
order puts causes before their effects: when a compiler spins, `make` waits for it, `tee` reads
from it and a progress bar sleeps, and only the compiler is worth naming.
"""

import re
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import NamedTuple

from pulse.diagnose.activity import Activity
from pulse.diagnose.context import Cause, RunContext
from pulse.diagnose.tree import SampleTree
from pulse.platform.evidence.model import ProcessSample, Target, Thread


class Reason(Enum):
    """Highest rank first. Each is a cause, and what tells it from others of that cause."""

    STOPPED = "stopped", "by a signal or a debugger"
    PROMPT = "input", "from a terminal"
    PASSWORD = "input", "by its prompt alone"
    BUSY = "busy", "computing or moving data"
    LOCK_QUEUE = "lock", "in the kernel's queue"
    LOCK_POLL = "lock", "asleep between tries"
    CONNECTING = "network", "no connection yet"
    CONNECTED = "network", "connected"
    LISTENING = "server", "for new clients"
    SERVING = "server", "for a client it has"
    WATCHING = "file-watch", "for a change"
    DEADLOCK = "deadlock", "among its own threads"
    DISK = "unknown", "inside the kernel"
    SLOW_READER = "pipe", "pulse's own output"
    SLEEPING = "sleeping", "for time alone"
    TIMED_WAIT = "sleeping", "for something else, with a timeout"
    # Idle workers of a pool look like this, so anyone who is merely asleep comes first.
    SHARED_DEADLOCK = "deadlock", "among processes"
    STDIN = "input", "from the caller"
    FIFO = "pipe", "nobody has opened the other end"
    PIPE_FULL = "pipe", "writing"
    PIPE_EMPTY = "pipe", "reading"
    UNREADABLE = "unknown", "not shown"
    SIGNAL = "unknown", "for a signal"
    OTHER = "unknown", "for something unusual"
    CHILD = "unknown", "for a child"

    @property
    def cause(self) -> Cause:
        cause: Cause = self.value[0]
        return cause


_RANK = {reason: rank for rank, reason in enumerate(Reason)}
_BY_KIND = {
    "lock": Reason.LOCK_QUEUE,
    "connecting": Reason.CONNECTING,
    "connection": Reason.CONNECTED,
    "listener": Reason.LISTENING,
    "accepted": Reason.SERVING,
    "watch": Reason.WATCHING,
    "timer": Reason.SLEEPING,
    "signal": Reason.SIGNAL,
    "child": Reason.CHILD,
    "other": Reason.OTHER,
}
_BY_STATE = {
    "stopped": Reason.STOPPED,
    "disk": Reason.DISK,
    "sleeping": Reason.SLEEPING,
    "child": Reason.CHILD,
    "signal": Reason.SIGNAL,
}
_MAIN_BUSINESS = ("listener", "watch", "connection", "connecting")


class Finding(NamedTuple):
    reason: Reason
    process: ProcessSample
    thread: Thread | None = None
    target: Target | None = None


def findings(
    tree: SampleTree, activity: Mapping[int, Activity], context: RunContext
) -> list[Finding]:
    """One for each process, the culprit's first."""

    def order(finding: Finding) -> tuple[int, float, bool, bool, int]:
        process = finding.process
        share = activity[process.pid].share if finding.reason is Reason.BUSY else 0
        # Of two that read pipes, the one whose writer is out of sight is the nearer to the cause.
        fed = finding.reason is Reason.PIPE_EMPTY and bool(finding.target and finding.target.peers)
        return _RANK[finding.reason], -share, fed, bool(tree.children(process)), process.pid

    found = (_finding(p, activity.get(p.pid, Activity()), tree, context) for p in tree)
    return sorted(found, key=order)


def _finding(
    process: ProcessSample, activity: Activity, tree: SampleTree, context: RunContext
) -> Finding:
    found = list(waits_of(process, tree, context))
    if activity.busy:
        # A fast download uses the processor too, but it is the network that sets its pace.
        downloading = any(one.reason is Reason.CONNECTED for one in found)
        if activity.runnable or activity.share >= 0.5 or not downloading:
            found = [one for one in found if one.reason is Reason.STOPPED]
            found.append(Finding(Reason.BUSY, process))
    nothing = Finding(Reason.UNREADABLE if process.missing else Reason.OTHER, process)
    return min(found, key=lambda one: _RANK[one.reason], default=nothing)


def waits_of(process: ProcessSample, tree: SampleTree, context: RunContext) -> Iterator[Finding]:
    """Everything that the threads of this process are waiting for."""
    has_children = bool(tree.children(process))
    workers = process.workers
    if workers and all(is_parked(thread, process) for thread in workers):
        yield _parked(process, has_children)
        return
    for thread in workers:
        for reason, target in _reasons(thread, process, context):
            # A shell's `wait` and `timeout` wait for their children by waiting for a signal.
            for_child = reason is Reason.SIGNAL and has_children
            yield Finding(Reason.CHILD if for_child else reason, process, thread, target)
    for file in _tried_locks(process, tree):
        yield Finding(Reason.LOCK_POLL, process, None, file)


def _tried_locks(process: ProcessSample, tree: SampleTree) -> Iterator[Target]:
    """Files that another has locked, and that it keeps open while it does nothing but sleep."""
    # In `until flock -n 9; do sleep 1; done`, the shell is the one that wants the lock.
    sleepers = [child for child in tree.children(process) if child.name == "sleep"]
    if process.name != "sleep" and any(_only_sleeps(t, process) for t in process.workers):
        sleepers.append(process)
    for sleeper in sleepers:
        yield from sleeper.contested


def _only_sleeps(thread: Thread, process: ProcessSample) -> bool:
    return bool(thread.timed) and all(is_wakeup(target, process) for target in thread.targets)


def is_parked(thread: Thread, process: ProcessSample) -> bool:
    """Whether only another thread could wake it. An event loop with nothing to watch counts."""
    if thread.state == "polling" and thread.timed is False and not thread.inferred:
        return all(is_wakeup(target, process) for target in thread.targets)
    return thread.state in ("parked", "parked-shared")


def is_wakeup(target: Target, process: ProcessSample) -> bool:
    return target.kind == "wakeup" or (target.kind == "pipe" and process.pid in target.peers)


def _parked(process: ProcessSample, has_children: bool) -> Finding:
    workers = process.workers
    if any(thread.timed is None for thread in workers):
        return Finding(Reason.UNREADABLE, process, workers[0])
    if has_children and process.minds_children:
        return Finding(Reason.CHILD, process)
    if any(thread.state == "parked-shared" for thread in workers):
        return Finding(Reason.SHARED_DEADLOCK, process)
    return Finding(Reason.DEADLOCK, process)


def _reasons(
    thread: Thread, process: ProcessSample, context: RunContext
) -> Iterator[tuple[Reason, Target | None]]:
    if thread.state == "signal" and process.name == "sleep":  # `sleep infinity` calls pause().
        yield Reason.SLEEPING, None
    elif thread.state in _BY_STATE:
        yield _BY_STATE[thread.state], next(iter(thread.targets), None)
    elif thread.state == "unknown" and thread.inferred:
        asks = re.search(r"(?i)pass(word|phrase).*:$", context.last_line)
        yield Reason.PASSWORD if asks else Reason.UNREADABLE, None
    elif thread.state in ("unknown", "running"):
        yield Reason.OTHER, None
    else:
        for target in thread.targets:
            if thread.state == "blocked" or not is_wakeup(target, process):
                yield _reason(target, thread, context), target
        if thread.timed:
            yield Reason.SLEEPING if _only_sleeps(thread, process) else Reason.TIMED_WAIT, None


def _reason(target: Target, thread: Thread, context: RunContext) -> Reason:
    if target.writing and (target.inode in context.relay_inodes or target.kind == "terminal"):
        return Reason.SLOW_READER
    if target.kind == "terminal":
        # A development server listens for keys as well, and ssh relays them; neither needs any.
        incidental = any(other.kind in _MAIN_BUSINESS for other in thread.targets)
        return Reason.STDIN if incidental and not is_prompt(context.last_line) else Reason.PROMPT
    if target.kind == "fifo" and target.fd is None:
        return Reason.FIFO
    if target.kind not in ("pipe", "fifo"):
        return _BY_KIND.get(target.kind, Reason.OTHER)
    if target.writing:
        return Reason.PIPE_FULL
    if target.kind == "pipe" and target.fd == 0 and not target.peers:
        return Reason.STDIN
    return Reason.PIPE_EMPTY


def is_prompt(line: str) -> bool:
    return bool(re.search(r"(?i)[?:>]$|[\[(]y(es)?/no?\b|^\? ", line))
