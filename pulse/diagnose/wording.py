"""Findings in words: the sentence that names the culprit, and the evidence behind it."""

import os
import signal
from collections.abc import Iterator, Mapping, Sequence

from pulse.base.units import show_count, show_duration, show_size
from pulse.diagnose.activity import Activity
from pulse.diagnose.causes import ProcessFinding, Reason, finding_of
from pulse.diagnose.context import RunContext
from pulse.diagnose.finished import Finished
from pulse.diagnose.printed import is_prompt
from pulse.diagnose.tree import EDITORS, PAGERS, SampleTree, brief, label, program
from pulse.platform.evidence.model import ProcessSample, Target
from pulse_io.text import one_line

_MOST_BYSTANDERS = 3
_MINOR = (Reason.CHILD, Reason.OTHER, Reason.PIPE_EMPTY, Reason.TIMED_WAIT, Reason.UNREADABLE)

_LEFTOVERS = {
    "thread": ("a thread", "the thread {}"),
    "task": ("a task", "the {}, which was cancelled,"),
    "timer": ("a timer", "a timer ({})"),
    "server": ("a server", "a server on {}"),
    "connection": ("an open connection", "an open connection to {}"),
    "request": ("an unfinished request", "an unfinished request to {}"),
    "queued": ("a queued request", "a queued request to {}"),
    "watcher": ("a file watcher", "a watcher of {}"),
    "stdin": ("its open stdin", "its open {}"),
    "child": ("a child process", "the child process {}"),
}
_PHRASES = {
    Reason.QUESTION: "seems to be waiting for an answer",
    Reason.LOCK_QUEUE: "is waiting for the lock on {name}{holder}",
    Reason.LOCK_POLL: "keeps trying for the lock on {name}{holder}",
    Reason.LOCK_FILE: "seems to keep trying for a lock file that does not go away",
    Reason.DATABASE_LOCK: "is waiting for a lock in PostgreSQL, for its {name}{session}",
    Reason.LOCK_CYCLE: "is deadlocked: each of its threads in a cycle holds what the next wants",
    Reason.PIPE_HELD: "is reading a pipe that {peer} was left holding when its starter exited",
    Reason.OWN_CONNECTION: "is waiting on a connection to {server}, and that end is blocked too",
    Reason.FAKE_TIMERS: "is awaiting something while fake timers are on, so no timer can fire",
    Reason.POOL_EXHAUSTED: "has a request waiting for a socket, but every socket of its agent "
    "is held by a response that has not been read",
    Reason.LOST_RESULT: "is waiting for a result, but all its workers are idle; one has probably "
    "died and taken its task with it",
    Reason.NEVER_RESOLVED: "is awaiting something that nothing in it is working on; no reply is "
    "owed on its connection to {name}",
    Reason.BEHIND_HEARTBEAT: "seems deadlocked: its work is blocked, and only a timer still runs",
    Reason.BLOCKED: "seems deadlocked: its work waits for a lock or a result, with no timeout",
    Reason.UNCALLED: "is awaiting something, and only its server on {name} keeps it alive",
    Reason.HELPER: "is a server on {name}, and the test is waiting for it to end",
    Reason.AWAITED: "is a server on {name}, and the script's `wait` is waiting for it to end",
    Reason.CONNECTING: "is trying to connect to {name}, which does not answer",
    Reason.CONNECTED: "is waiting to {exchange} {name}{served}",
    Reason.LISTENING: "is a server, waiting for clients on {name}",
    Reason.SERVING: "is a server on {name}, waiting for a client that has connected",
    Reason.WATCHING: "is watching {name} for changes",
    Reason.SHARED_DEADLOCK: "is waiting, with no timeout, on a lock shared between processes",
    Reason.DISK: "is held inside the kernel, usually by a slow disk or network filesystem",
    Reason.SLOW_READER: "cannot write, because its output is not being read",
    Reason.TIMED_WAIT: "is in a wait that has a timeout",
    Reason.STDIN: "is waiting for data on its standard input",
    Reason.FIFO: "is waiting for a {partner} to open {name}",
    Reason.PIPE_FULL: "cannot write to {name}, which is full{reader}",
    Reason.PIPE_EMPTY: "is waiting to read from {name}{writer}",
    Reason.UNREADABLE: "is waiting for something that could not be read",
    Reason.SIGNAL: "is waiting for a signal; nothing shows who should send it",
    Reason.CHILD: "is waiting for a child process",
}


def summary(
    finding: ProcessFinding, tree: SampleTree, activity: Activity, context: RunContext
) -> str:
    starter = tree.starter(finding.process)
    origin = f", started by {brief(starter)}," if starter else ""
    sentence = f"{label(finding.process)}{origin} {doing(finding, tree, activity)}"
    if prompt := _prompt(finding, context):
        sentence += f': "{prompt}"'
    if finding.process.dead_children and finding.reason.cause in ("deadlock", "pipe", "sleeping"):
        sentence += f"; {_death(*finding.process.dead_children[0])}"
    return one_line(sentence, 500)


def _death(pid: int, code: int) -> str:
    names = {each.value: each.name for each in signal.Signals}
    how = f"was killed by {names.get(-code, -code)}" if code < 0 else f"died with exit code {code}"
    return f"its child (pid {pid}) {how}"


def kept_alive(over: Finished, finding: ProcessFinding, tree: SampleTree) -> str:
    lead = "the tests have finished" if over.tests else "the work has finished"
    if over.leftover:
        plain, named = _LEFTOVERS[over.leftover.kind]
        what = named.format(over.leftover.name) if over.leftover.name else plain
        stuck = ", blocked on a full pipe," if finding.reason is Reason.PIPE_FULL else ""
        return one_line(f"{lead}, but {what}{stuck} keeps {label(finding.process)} alive", 500)
    left, kept = finding.process, over.worker
    if finding.reason is Reason.PIPE_HELD and finding.target:
        left, kept = tree.by_pid[finding.target.peers[0]], finding.process
    whom = label(kept) if kept else "the run"
    return one_line(f"{lead}, but {label(left)} was left running and keeps {whom} alive", 500)


def doing(finding: ProcessFinding, tree: SampleTree, activity: Activity) -> str:
    """What follows the process's name: `is waiting for a key press`."""
    reason, process, thread, target = finding
    if activity.receiving and target:
        return f"is exchanging data with {target.name}"
    if reason in _PHRASES:
        return _PHRASES[reason].format_map(_particulars(finding, tree) if target else {})
    if reason is Reason.STOPPED:
        if target and target.kind == "terminal":
            return "was stopped for using the terminal from the background"
        return "has been stopped by " + ("a debugger" if thread and thread.traced else "a signal")
    if reason is Reason.PROMPT:
        if program(process) in EDITORS:
            return "is an editor, waiting for someone to type"
        return "is waiting for " + ("a key press" if program(process) in PAGERS else "an answer")
    if reason is Reason.BUSY:
        return _busy(activity)
    if reason is Reason.DEADLOCK:
        return _deadlocked(process)
    if reason is Reason.SLEEPING:
        return "is sleeping"
    return _unusual(finding)


def _deadlocked(process: ProcessSample) -> str:
    if process.expects_signal:
        return "is blocked with no timeout; only a signal that it handles could wake it"
    if (count := len(process.workers)) > 1:
        return f"is deadlocked: all {count} of its threads wait for each other, with no timeout"
    others = (
        "its other threads are idle" if process.threads[1:] else "has no other thread to wake it"
    )
    return f"is deadlocked: it waits with no timeout, and {others}"


def _busy(activity: Activity) -> str:
    if activity.churning:
        return "is busy running one short program after another"
    if activity.computing:
        # A parent is credited with a child's whole time at once, when it collects the child.
        share = min(activity.share, os.cpu_count() or 1)
        return f"is busy computing ({share:.0%} of a processor)"
    return f"is busy reading or writing ({show_size(int(activity.bytes_per_s))}/s)"


def _unusual(finding: ProcessFinding) -> str:
    if finding.target:
        return f"is waiting on {finding.target.name or 'a descriptor'}"
    if finding.thread and finding.thread.state == "unknown":
        return f"is waiting in {finding.thread.call}, which fits no known cause"
    return "was between one wait and the next"


def _particulars(finding: ProcessFinding, tree: SampleTree) -> dict[str, str]:
    target = finding.target or Target("other")
    others = [tree.by_pid[p] for p in target.peers if p != finding.process.pid and p in tree.by_pid]
    peer = label(others[0]) if others else ""
    itself = ", whose other end it holds open itself" if finding.process.pid in target.peers else ""
    holder = (
        f"{one_line(target.holder, 80)} (pid {target.peers[0]})"
        if target.holder and target.peers
        else ""
    )
    if target.kind == "lock" and target.peers[:1] == (finding.process.pid,):
        holder = "itself, through another descriptor"
    elif holder and target.peers[0] in (p.pid for p in tree.ancestors(finding.process)):
        holder = f"{label(tree.by_pid[target.peers[0]])}, which is waiting for it in turn"
    server = peer or ("itself" if itself else _remote(target))
    return {
        "peer": peer,
        "server": server,
        "session": _session(finding, target, peer),
        "name": target.name,
        "holder": f", held by {holder}" if holder else "",
        "exchange": "send to" if target.writing else "hear from",
        "served": f", which is {server}" if server else "",
        "partner": "reader" if target.writing else "writer",
        "reader": f" because {peer} does not read it" if peer else itself,
        "writer": f" that {peer} holds open" if peer else itself,
    }


def _remote(target: Target) -> str:
    """A server outside the run, and what it is doing if that is anything but serving."""
    if not (remote := target.remote):
        return ""
    alone = SampleTree([remote])
    its = finding_of(remote, Activity(), alone, RunContext())
    telling = its.reason.cause in ("deadlock", "stopped", "lock", "input", "network")
    if any(thread.id == remote.pid and thread.state == "running" for thread in remote.threads):
        return f"{label(remote)} and is busy"
    return label(remote) + (f" and {doing(its, alone, Activity())}" if telling else "")


def _session(finding: ProcessFinding, target: Target, peer: str) -> str:
    if not target.holder:
        return ""
    whose = "its own" if finding.process.pid in target.peers else peer and f"{peer}'s"
    return f"; {whose or 'another'} {target.holder} is idle in transaction"


def _prompt(finding: ProcessFinding, context: RunContext) -> str:
    if finding.reason.cause != "input" or program(finding.process) in PAGERS + EDITORS:
        return ""
    return one_line(context.last_line, 160) if is_prompt(context.last_line) else ""


def evidence(
    found: Sequence[ProcessFinding],
    tree: SampleTree,
    activity: Mapping[int, Activity],
    context: RunContext,
) -> list[str]:
    """The facts about the culprit, which comes first, and what else is going on."""
    culprit, *others = found
    lines = list(_facts(culprit, context))
    if chain := [brief(p) for p in tree.ancestors(culprit.process)][:6]:
        lines.append("started by " + ", under ".join(chain))
    peers = culprit.target.peers if culprit.target else ()
    notable = [one for one in others if one.process.pid in peers or one.reason not in _MINOR]
    for one in notable[:_MOST_BYSTANDERS]:
        its = activity.get(one.process.pid, Activity())
        lines.append(f"{label(one.process)} {doing(one, tree, its)}")
    return [one_line(line, 300) for line in lines]


def _facts(finding: ProcessFinding, context: RunContext) -> Iterator[str]:
    reason, process, thread, target = finding
    if thread and thread.call and reason is not Reason.STOPPED:
        on = (
            f" on descriptor {target.fd} ({target.name})"
            if target and target.fd is not None
            else ""
        )
        limit = {True: ", with a timeout", False: ", with no timeout", None: ""}[thread.timed]
        if thread.timeout_s is not None:
            limit = f", for up to {show_duration(thread.timeout_s)}"
        yield f"thread {thread.id} is in {thread.call}{on.removesuffix(' ()')}{limit}"
    if reason is Reason.STOPPED:
        yield "it will not run again until it is continued"
    if reason is Reason.BUSY:
        yield f"it has used {show_duration(process.cpu_s)} of processor time, with its children"
    if reason is Reason.LOCK_POLL:
        yield "it sleeps while it has that file open, and another process has it locked"
    if parked := sum(
        one.state.startswith("parked") and not one.inferred for one in process.workers
    ):
        if reason.cause == "deadlock":
            yield f"{show_count(parked, 'thread')} in futex with no timeout, and no timer is set"
        elif any(one.id == process.pid and one.state == "parked" for one in process.workers):
            yield "its main thread waits for another thread, with no timeout"
    if process.missing and reason not in (Reason.BUSY, Reason.STOPPED):
        guessed = "judged by what it has open: " if target else "missing: "
        yield guessed + process.missing
    if reason.cause == "input" and context.last_line:
        yield f"last printed: {context.last_line}"
