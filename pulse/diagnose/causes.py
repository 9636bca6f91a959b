"""Decide, from evidence alone, what each process is waiting for.

Every process gets one finding, and `ranking` makes the one of highest rank the diagnosis. The
order puts causes before their effects: when a compiler spins, `make` waits for it, `tee` reads
from it and a progress bar sleeps, and only the compiler is worth naming.
"""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from pulse.diagnose.activity import Activity
from pulse.diagnose.context import Cause, RunContext
from pulse.diagnose.printed import is_prompt, is_question
from pulse.diagnose.tree import SampleTree
from pulse.platform.evidence.model import ProcessSample, Target, Thread


class Reason(Enum):
    """Highest rank first. Each is a cause, and what tells it from others of that cause."""

    STOPPED = "stopped", "by a signal or a debugger"
    PROMPT = "input", "from a terminal"
    QUESTION = "input", "by its prompt alone"
    BUSY = "busy", "computing or moving data"
    LOCK_QUEUE = "lock", "in the kernel's queue"
    LOCK_POLL = "lock", "asleep between tries"
    LOCK_FILE = "lock", "that is no more than a file, by its code"
    DATABASE_LOCK = "lock", "in a database server"
    LOCK_CYCLE = "deadlock", "by the runtime's own account"
    FAKE_TIMERS = "deadlock", "on a clock that a test has stopped"
    POOL_EXHAUSTED = "deadlock", "for a connection that is never given back"
    PIPE_HELD = "pipe", "by a process that was left behind"
    CONNECTING = "network", "no connection yet"
    CONNECTED = "network", "connected"
    OWN_CONNECTION = "deadlock", "across a connection within the run"
    LISTENING = "server", "for new clients"
    SERVING = "server", "for a client it has"
    WATCHING = "file-watch", "for a change"
    DEADLOCK = "deadlock", "among its own threads"
    LOST_RESULT = "deadlock", "on workers that are all idle"
    NEVER_RESOLVED = "deadlock", "among its own tasks"
    UNCALLED = "deadlock", "beside a server that nobody knows of"
    BLOCKED = "deadlock", "by its stacks alone"
    BEHIND_HEARTBEAT = "deadlock", "though a timer ticks"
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
    HELPER = "server", "that a test has started"
    AWAITED = "server", "that a script has started, and now waits for"
    UNREADABLE = "unknown", "not shown"
    SIGNAL = "unknown", "for a signal"
    OTHER = "unknown", "for something unusual"
    CHILD = "unknown", "for a child"

    @property
    def cause(self) -> Cause:
        cause: Cause = self.value[0]
        return cause


RANK = {reason: rank for rank, reason in enumerate(Reason)}
_BY_KIND = {
    "lock": Reason.LOCK_QUEUE,
    "database": Reason.DATABASE_LOCK,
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
#: Python's socketserver, and so Flask's and Django's, checks this often whether to shut down.
SERVE_FOREVER_POLL_S = 0.5
#: From here on are the ports that the kernel gives to whoever asks for any.
FIRST_CHOSEN_PORT = 32768
_MAIN_BUSINESS = ("listener", "watch", "connection", "connecting")


class ProcessFinding(NamedTuple):
    reason: Reason
    process: ProcessSample
    thread: Thread | None = None
    target: Target | None = None


def finding_of(
    process: ProcessSample, activity: Activity, tree: SampleTree, context: RunContext
) -> ProcessFinding:
    found = list(waits_of(process, tree, context))
    if any(one.reason is Reason.LISTENING for one in found):
        # A server keeps its connections to a database open, and is not waiting on them.
        found = [one for one in found if not _is_pooled(one)]
    if activity.busy:
        # A fast download uses the processor too, but it is the network that sets its pace.
        downloading = any(one.reason is Reason.CONNECTED for one in found)
        if activity.runnable or activity.share >= 0.5 or not downloading:
            found = [one for one in found if one.reason is Reason.STOPPED]
            found.append(ProcessFinding(Reason.BUSY, process))
    nothing = ProcessFinding(Reason.UNREADABLE if process.missing else Reason.OTHER, process)
    # Of several connections, one on which a reply is owed.
    return min(found, key=lambda one: (RANK[one.reason], _is_pooled(one)), default=nothing)


def _is_pooled(finding: ProcessFinding) -> bool:
    elsewhere = finding.target and finding.process.pid not in finding.target.peers
    in_loop = finding.thread and finding.thread.state == "polling"
    return bool(in_loop and elsewhere and finding.target and finding.target.is_idle)


def is_serve_forever(thread: Thread) -> bool:
    kinds = {target.kind for target in thread.targets}
    return thread.timeout_s == SERVE_FOREVER_POLL_S and kinds == {"listener"}


def may_wake(thread: Thread) -> bool:
    """Whether time alone might end its wait."""
    if thread.inferred or thread.timed is None:
        return True
    return thread.timed and not is_serve_forever(thread)


def waits_of(
    process: ProcessSample, tree: SampleTree, context: RunContext
) -> Iterator[ProcessFinding]:
    """Everything that the threads of this process are waiting for."""
    has_children = bool(tree.children(process))
    workers = process.workers
    if workers and all(is_parked(thread, process) for thread in workers):
        yield _parked(process, has_children)
        return
    for thread in workers:
        for reason, target in _reasons(thread, process, context):
            # A shell's `wait` and `timeout` wait for their children by waiting for a signal.
            if reason is Reason.SIGNAL and has_children:
                yield ProcessFinding(Reason.CHILD, process, thread, target)
            elif reason is Reason.CONNECTED and target and _leads_nowhere(target, process, tree):
                yield ProcessFinding(Reason.OWN_CONNECTION, process, thread, target)
            else:
                yield ProcessFinding(reason, process, thread, target)
    for file in _tried_locks(process, tree):
        yield ProcessFinding(Reason.LOCK_POLL, process, None, file)


def _leads_nowhere(connection: Target, client: ProcessSample, tree: SampleTree) -> bool:
    """Whether its other end is in this run, in a process that nothing is going to wake."""
    servers = [tree.by_pid[pid] for pid in connection.peers if pid in tree.by_pid]
    targets = (target for server in servers for target in server.targets)
    asks_others = any(t.kind in ("connection", "connecting") and not t.peers for t in targets)
    # A client that its own server has started may poll. That does not make the server answer.
    family = [*servers, *(p for each in servers for p in tree.below(each) if p.pid != client.pid)]
    wakes = any(may_wake(thread) for each in family for thread in each.workers)
    return bool(servers) and not asks_others and not wakes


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


def _parked(process: ProcessSample, has_children: bool) -> ProcessFinding:
    workers = process.workers
    if any(thread.timed is None for thread in workers):
        return ProcessFinding(Reason.UNREADABLE, process, workers[0])
    if has_children and process.minds_children:
        return ProcessFinding(Reason.CHILD, process)
    if any(thread.state == "parked-shared" for thread in workers):
        return ProcessFinding(Reason.SHARED_DEADLOCK, process)
    return ProcessFinding(Reason.DEADLOCK, process)


def _reasons(
    thread: Thread, process: ProcessSample, context: RunContext
) -> Iterator[tuple[Reason, Target | None]]:
    if thread.state == "signal" and process.name == "sleep":  # `sleep infinity` calls pause().
        yield Reason.SLEEPING, None
    elif thread.state in _BY_STATE:
        yield _BY_STATE[thread.state], next(iter(thread.targets), None)
    elif thread.inferred and not thread.call and is_question(context.last_line):
        yield Reason.QUESTION, None
    elif thread.state == "unknown" and thread.inferred:
        yield Reason.QUESTION if is_question(context.last_line) else Reason.UNREADABLE, None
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
