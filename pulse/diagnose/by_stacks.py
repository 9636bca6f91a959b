"""Revise a finding by what the runtime has said.

The kernel shows every timer and socket of a process. The stacks show which of them the work is
waiting for. If it waits for none, they are only in the background, and the work is blocked.
"""

import re
from itertools import takewhile

from pulse.diagnose import heartbeats, printed, sources
from pulse.diagnose.answers import Answer, Stack
from pulse.diagnose.causes import FIRST_CHOSEN_PORT, ProcessFinding, Reason
from pulse.diagnose.context import RunContext
from pulse.diagnose.tree import SampleTree
from pulse.platform.evidence.model import ProcessSample, Target

#: A library's thread that wakes at least this often is a heartbeat.
_HEARTBEAT_S = 10
_ON_SOCKETS = (Reason.CONNECTED, Reason.OWN_CONNECTION, Reason.LISTENING)
_WEB_PORTS = (":80", ":443")
#: With a timeout these look like sleep, but they wait for another thread, or for a child.
_JOINS = r"\b(join|result|as_completed|wait_for|awaitTermination|Shutdown|Future\w*\.get)$"
_AWAITS_BODY = r"\.(text|json|arrayBuffer|blob)\(\)|for await .*\.body\b"
_TRIES_LOCK = (
    r"(?i)^(?!\s*(#|//))(?=.*(?<![a-z])lock)"
    r".*(mkdir|O_EXCL|exists|createNewFile|['\"]w?x['\"]| -[def] )"
)
_WAITS_FOR_CHILD = r"(subprocess|popen_fork)\.py |ProcessImpl\.waitFor"


def revised(
    finding: ProcessFinding, answer: Answer, tree: SampleTree, context: RunContext
) -> ProcessFinding:
    reason, process = finding.reason, finding.process
    if answer.deadlocked and reason is not Reason.STOPPED:
        return ProcessFinding(Reason.LOCK_CYCLE, process)
    if reason in (Reason.DEADLOCK, Reason.PIPE_FULL):
        return _as_goroutines_show(finding, answer)
    if reason is Reason.UNREADABLE and not tree.children(process):
        return ProcessFinding(_by_stacks_alone(process, answer), process)
    for_child = any(_is_in(stack, _WAITS_FOR_CHILD) for stack in _the_work(answer))
    if reason.cause == "sleeping" and for_child and tree.children(process):
        return ProcessFinding(Reason.CHILD, process)
    pauses = reason is Reason.CHILD and {p.name for p in tree.children(process)} == {"sleep"}
    if (pauses or reason is Reason.SLEEPING) and any(map(_retries_a_lock, _the_work(answer))):
        return ProcessFinding(Reason.LOCK_FILE, process)
    if reason in _ON_SOCKETS and _keeps_nothing_alive(answer):
        timed = any(leftover.kind == "timer" for leftover in answer.leftovers)
        finding = ProcessFinding(reason := Reason.SLEEPING if timed else Reason.DEADLOCK, process)
    if any(leftover.kind == "queued" for leftover in answer.leftovers):
        reason = Reason.POOL_EXHAUSTED if _all_answered(process) else reason
    elif _is_in_background(finding, answer, tree, context):
        reason = Reason.FAKE_TIMERS if answer.fake_timers else _BEHIND[reason]
    elif reason is Reason.CONNECTED and _talks_to_itself(process, answer):
        reason = Reason.OWN_CONNECTION
    return finding._replace(reason=reason)


_BEHIND = {
    Reason.SLEEPING: Reason.BEHIND_HEARTBEAT,
    Reason.TIMED_WAIT: Reason.BEHIND_HEARTBEAT,
    Reason.WATCHING: Reason.BLOCKED,
    Reason.LISTENING: Reason.UNCALLED,
    Reason.CONNECTED: Reason.NEVER_RESOLVED,
}


def _keeps_nothing_alive(answer: Answer) -> bool:
    """Whether all its sockets are unref()'d, as that of tsx is."""
    kinds = {leftover.kind for leftover in answer.leftovers}
    return _lists_all_it_has_open(answer) and bool(kinds) and kinds <= {"timer", "thread"}


def _lists_all_it_has_open(answer: Answer) -> bool:
    """Only Node does, and it has no stacks but its tasks'."""
    return bool(answer.leftovers) and all(stack.task for stack in answer.stacks)


def _is_in_background(
    finding: ProcessFinding, answer: Answer, tree: SampleTree, context: RunContext
) -> bool:
    """Whether what the kernel shows it waiting for is not what its work waits for."""
    reason, process = finding.reason, finding.process
    # Node takes itself for finished when a promise has been lost, and then guesses which.
    if reason not in _BEHIND or (answer.finished and not any(s.task for s in answer.stacks)):
        return False
    if reason is Reason.CONNECTED:
        return _all_answered(process) and _awaits_no_reply(answer)
    if reason is Reason.LISTENING:
        return (bool(answer.test) or is_unannounced(finding, context)) and _awaits_no_reply(answer)
    if reason is Reason.WATCHING and not answer.test:
        return False
    # A child may be what it waits for. esbuild only ever serves its parent.
    alone = all(child.name == "esbuild" for child in tree.children(process))
    return alone and _is_blocked(process, answer)


def _as_goroutines_show(finding: ProcessFinding, answer: Answer) -> ProcessFinding:
    """Go watches every pipe that it has open, whether or not a goroutine waits on it."""
    process, target = finding.process, finding.target
    calls = {frame.function for stack in answer.stacks for frame in stack.frames}
    if "runtime.gopark" not in calls:
        return finding
    if finding.reason is Reason.PIPE_FULL:
        unused = "os.(*File).Write" not in calls and not (target and target.peers)
        return ProcessFinding(Reason.DEADLOCK, process) if unused else finding
    own = Target("pipe", "a pipe", peers=(process.pid,))
    if "os.(*File).Write" in calls:
        return ProcessFinding(Reason.PIPE_FULL, process, None, own._replace(writing=True))
    return (
        ProcessFinding(Reason.PIPE_EMPTY, process, None, own)
        if "os.(*File).Read" in calls
        else finding
    )


def _by_stacks_alone(process: ProcessSample, answer: Answer) -> Reason:
    """Where the system does not show waits, the stacks still tell the plain cases."""
    waits = {stack.wait for stack in _at_work(answer) if stack.place or not stack.daemon}
    if waits & {"running", "io"}:
        return Reason.UNREADABLE
    if "timer" in waits or any(leftover.kind == "timer" for leftover in answer.leftovers):
        return Reason.BEHIND_HEARTBEAT if _is_blocked(process, answer) else Reason.SLEEPING
    return Reason.BLOCKED if waits and waits <= {"lock", "result"} else Reason.UNREADABLE


def _is_blocked(process: ProcessSample, answer: Answer) -> bool:
    """Whether the program's own code is blocked, and its timers belong to something else."""
    stacks = _at_work(answer)
    own = [stack for stack in stacks if stack.place]
    timers = [stack for stack in stacks if stack.wait == "timer"]
    if joining := [stack for stack in timers if stack.place and _is_in(stack, _JOINS)]:
        others = [s for s in own if s not in joining and not heartbeats.is_heartbeat(s)]
        return bool(others) and all(stack.wait in ("lock", "result") for stack in others)
    if any(stack.wait in ("running", "io") for stack in own) or any(s.main for s in timers):
        return False
    if _lists_all_it_has_open(answer):
        return not _has_timer(answer) and _awaits_no_reply(answer)
    lengths = (thread.timeout_s or thread.due_s or 0 for thread in process.workers if thread.timed)
    brief = max(lengths, default=0) <= _HEARTBEAT_S
    if brief and any(stack.wait == "lock" for stack in own):
        return True
    if not any(stack.wait in ("lock", "result") for stack in _the_work(answer)):
        return False
    idle = (heartbeats.is_heartbeat(stack) or (brief and not stack.place) for stack in timers)
    return all(idle) if timers else brief


def _has_timer(answer: Answer) -> bool:
    return any(leftover.kind == "timer" and leftover.wakes for leftover in answer.leftovers)


def _awaits_no_reply(answer: Answer) -> bool:
    """Its work waits, and none of its own code is on a socket."""
    if any(map(_reads, _at_work(answer))) or any(
        leftover.kind == "request" for leftover in answer.leftovers
    ):
        return False
    return any(
        stack.wait in ("lock", "result") or (stack.task and stack.wait == "unknown")
        for stack in _the_work(answer)
    )


def _reads(stack: Stack) -> bool:
    """An HTTP client that has had half of a reply shows as a wait for a result."""
    if not stack.place:
        return False
    fetches = re.search(_AWAITS_BODY, sources.text_at(stack.place))
    return stack.wait == "io" or bool(fetches) or _is_in(stack, "HttpClient")


def _retries_a_lock(stack: Stack) -> bool:
    """A lock that is only a file or a folder leaves the kernel nothing to show."""
    place = stack.place
    loop = sources.lines_of(place.file)[max(place.line - 8, 0) : place.line + 2] if place else []
    tries = any(re.search(_TRIES_LOCK, line[:300]) for line in loop)
    return tries or _is_in(stack, "filelock|lockfile")


def _is_in(stack: Stack, calls: str) -> bool:
    theirs = takewhile(lambda frame: not frame.own, stack.frames)
    return any(re.search(calls, f"{frame.file} {frame.function}") for frame in theirs)


def is_in_wait(process: ProcessSample, answer: Answer) -> bool:
    """Whether it is a script that waits for what it has put in the background."""
    # dash does not show its line, but waits for a signal only in that builtin.
    if process.name in ("sh", "dash") and {each.state for each in process.workers} == {"signal"}:
        return True
    places = (stack.place for stack in answer.stacks if stack.place)
    return any(re.match(r"wait\s*($|[#;])", sources.text_at(place)) for place in places)


def _at_work(answer: Answer) -> list[Stack]:
    stacks = [stack for stack in answer.stacks if stack.frames]
    looping = any(stack.task for stack in stacks)
    # The idle thread of an event loop only shows what its tasks wait for.
    return [s for s in stacks if s.task or s.wait == "running" or not (looping and s.main)]


def _the_work(answer: Answer) -> list[Stack]:
    """The main thread or task, or the test. Where none is known to be that, every task."""
    own = [stack for stack in _at_work(answer) if stack.place]
    alone = own if len(answer.stacks) == 1 and not answer.finished else []
    return [s for s in own if s.main] or [s for s in own if s.task] or alone


def is_unannounced(finding: ProcessFinding, context: RunContext) -> bool:
    """It has told nobody the port that it was given."""
    port = finding.target.name.rpartition(":")[2] if finding.target else ""
    if not port.isdigit() or int(port) < FIRST_CHOSEN_PORT:
        return False
    return not (any(port in line for line in context.tail) or printed.says_it_serves(context.tail))


def _all_answered(process: ProcessSample) -> bool:
    connections = [target for target in process.targets if target.kind == "connection"]
    blocked = any(t.state == "blocked" and set(t.targets) & {*connections} for t in process.workers)
    # Half a download looks answered too, so the web is left out.
    return not blocked and all(c.is_idle and not c.name.endswith(_WEB_PORTS) for c in connections)


def _talks_to_itself(process: ProcessSample, answer: Answer) -> bool:
    """It has both ends of every connection, and any timer that it has is a library's."""
    connections = (target for target in process.targets if target.kind == "connection")
    own = [stack for stack in answer.stacks if stack.place]
    moves = _has_timer(answer) or any(
        stack.wait in ("timer", "running") and not _is_in(stack, _JOINS) for stack in own
    )
    # A receive timeout is the program's own, though no stack shows it.
    moves = moves or any(
        thread.state == "blocked" and thread.timed is not False for thread in process.workers
    )
    heard = own or answer.leftovers
    return bool(heard) and not moves and all(process.pid in one.peers for one in connections)
