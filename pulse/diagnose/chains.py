"""Follow a wait to its end, where the first thing waited for is not what matters.

`causes` judges each process by itself. These rules look at both ends of a wait, and at what the
runtimes have said, and replace a finding where the whole shows more than the part.
"""

import re
from collections.abc import Iterable, Mapping

from pulse.diagnose import printed, runners
from pulse.diagnose.answers import Answer, Stack
from pulse.diagnose.causes import FIRST_CHOSEN_PORT, ProcessFinding, Reason, may_wake, waits_of
from pulse.diagnose.context import RunContext
from pulse.diagnose.tree import SampleTree
from pulse.platform.evidence.model import ProcessSample, Target

#: A thread that wakes at least this often, while another has long been blocked, is a heartbeat.
_HEARTBEAT_S = 10
_WATCHDOG_NAMES = r"(?i)timeout|watchdog|heartbeat|monitor|keep.?alive"
_NO_LIMIT = r"--no-timeouts?|[tT]imeouts?[ =]0\b"
_WEB_PORTS = (":80", ":443")


def follow(
    finding: ProcessFinding, tree: SampleTree, context: RunContext, answers: Mapping[int, Answer]
) -> ProcessFinding:
    process, answer = finding.process, answers.get(finding.process.pid)
    if finding.reason in (Reason.PIPE_EMPTY, Reason.TIMED_WAIT):
        waits = [one for one in waits_of(process, tree, context) if one.reason is Reason.PIPE_EMPTY]
        if held := next((one for one in waits if _is_held_by_daemon(one, tree)), None):
            return held._replace(reason=Reason.PIPE_HELD)
        if _pool_is_idle(process, waits, tree, context):
            return ProcessFinding(Reason.LOST_RESULT, process)
        if _only_a_helper_reads(finding) and not tree.children(process):
            return ProcessFinding(Reason.DEADLOCK, process)
    return _by_answer(finding, answer, tree, context) if answer else finding


def _by_answer(
    finding: ProcessFinding, answer: Answer, tree: SampleTree, context: RunContext
) -> ProcessFinding:
    process = finding.process
    if answer.deadlocked and finding.reason is not Reason.STOPPED:
        return ProcessFinding(Reason.LOCK_CYCLE, process)
    if finding.reason in (Reason.DEADLOCK, Reason.PIPE_FULL):
        return _as_goroutines_show(finding, answer)
    if finding.reason is Reason.UNREADABLE:
        return _as_the_runtime_says(finding, answer, tree)
    if finding.reason.cause == "sleeping" and _only_beats(process, answer, tree):
        return ProcessFinding(Reason.BEHIND_HEARTBEAT, process)
    if finding.reason is Reason.SLEEPING and _only_the_runners_timer(answer, tree):
        return ProcessFinding(Reason.BEHIND_HEARTBEAT, process)
    if finding.reason is Reason.LISTENING and _is_uncalled(finding, answer, context):
        return finding._replace(reason=Reason.UNCALLED)
    if finding.reason is Reason.CONNECTED and _talks_to_itself(process, answer):
        return finding._replace(reason=Reason.OWN_CONNECTION)
    if finding.reason is Reason.CONNECTED and _awaits_no_reply(finding, answer):
        return finding._replace(reason=Reason.NEVER_RESOLVED)
    return finding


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


def _only_a_helper_reads(finding: ProcessFinding) -> bool:
    """A thread pool wakes its manager through a pipe. What matters is that all others wait."""
    reason, process, thread, target = finding
    if reason is not Reason.PIPE_EMPTY or not (thread and target) or thread.id == process.pid:
        return False
    others = {each.state for each in process.workers if each.id != thread.id}
    own = set(target.peers) == {process.pid} and not process.dead_children
    return own and others == {"parked"} and not any(map(may_wake, process.workers))


def _is_held_by_daemon(finding: ProcessFinding, tree: SampleTree) -> bool:
    """Whoever was meant to write has exited, and what it left behind has inherited the pipe."""
    writers = finding.target.peers if finding.target else ()
    orphans = tree.orphans
    return bool(writers) and orphans.issuperset(writers) and finding.process.pid not in orphans


def _pool_is_idle(
    parent: ProcessSample, reads: list[ProcessFinding], tree: SampleTree, context: RunContext
) -> bool:
    """A pool keeps both ends of its pipe of results, so a worker's death does not close it."""
    workers = tree.children(parent)
    keeps_both = any(one.target and parent.pid in one.target.peers for one in reads)
    parked = any(thread.id == parent.pid and thread.state == "parked" for thread in parent.workers)
    theirs = {one.reason for worker in workers for one in waits_of(worker, tree, context)}
    idle = Reason.PIPE_EMPTY in theirs and theirs <= {Reason.PIPE_EMPTY, Reason.SHARED_DEADLOCK}
    wakes = any(may_wake(thread) for each in (parent, *workers) for thread in each.workers)
    return keeps_both and parked and idle and not wakes


def _as_the_runtime_says(
    finding: ProcessFinding, answer: Answer, tree: SampleTree
) -> ProcessFinding:
    """Where the system does not show waits, the stacks still tell the plain cases."""
    waits = {stack.wait for stack in _at_work(answer) if _is_own(stack) or not stack.daemon}
    timers = any(leftover.kind == "timer" for leftover in answer.leftovers)
    if tree.children(finding.process) or waits & {"running", "io"}:
        return finding
    if timers or "timer" in waits:
        beats = _only_beats(finding.process, answer, tree)
        return ProcessFinding(
            Reason.BEHIND_HEARTBEAT if beats else Reason.SLEEPING, finding.process
        )
    blocked = waits and waits <= {"lock", "result"}
    return ProcessFinding(Reason.BLOCKED, finding.process) if blocked else finding


def _only_beats(process: ProcessSample, answer: Answer, tree: SampleTree) -> bool:
    """Whether the program's own code is blocked, and its timers belong to something else."""
    stacks = _at_work(answer)
    own = [stack for stack in stacks if _is_own(stack)]
    timers = [stack for stack in stacks if stack.wait == "timer"]
    if any(stack.wait in ("running", "io") for stack in own):
        return False
    if any(stack.main for stack in timers) or tree.children(process):
        return False
    lengths = (thread.timeout_s or thread.due_s or 0 for thread in process.workers if thread.timed)
    beats = max(lengths, default=0) <= _HEARTBEAT_S
    if beats and any(stack.wait == "lock" for stack in own):
        return True
    awaits = any(stack.main and stack.wait in ("lock", "result") for stack in own)
    return awaits and bool(timers) and all(_is_background(stack, beats) for stack in timers)


def _only_the_runners_timer(answer: Answer, tree: SampleTree) -> bool:
    """Whether a test's event loop has nothing to wait for but the test's own time limit."""
    limited = any(
        runner.has_timer and not re.search(_NO_LIMIT, " ".join(process.argv))
        for process, runner in runners.running(tree)
    )
    pending = [(each.kind, each.name.partition(" ")[0]) for each in answer.leftovers]
    return limited and bool(answer.test) and pending == [("timer", "after")]


def _at_work(answer: Answer) -> list[Stack]:
    stacks = [stack for stack in answer.stacks if stack.frames]
    looping = any(stack.task for stack in stacks)
    # The thread of an event loop only shows what its tasks wait for.
    return [stack for stack in stacks if stack.task or not (looping and stack.main)]


def _is_own(stack: Stack) -> bool:
    return any(frame.own for frame in stack.frames)


def _is_background(stack: Stack, beats: bool) -> bool:
    names: Iterable[str] = (stack.name, *(frame.function for frame in stack.frames if frame.own))
    named = any(re.search(_WATCHDOG_NAMES, name) for name in names)
    return named or (beats and not _is_own(stack))


def _is_uncalled(finding: ProcessFinding, answer: Answer, context: RunContext) -> bool:
    """Its own code waits for something else, and it has told nobody the port that it was given."""
    port = finding.target.name.rpartition(":")[2] if finding.target else ""
    if not port.isdigit() or int(port) < FIRST_CHOSEN_PORT or answer.finished:
        return False
    if any(port in line for line in context.tail) or printed.says_it_serves(context.tail):
        return False
    awaited = (s for s in _at_work(answer) if _is_own(s) and (s.main or s.task))
    return any(
        s.wait in ("lock", "result") or (s.task and s.wait == "unknown" and s.frames[0].own)
        for s in awaited
    )


def _talks_to_itself(process: ProcessSample, answer: Answer) -> bool:
    """It has both ends of every connection, and any timer that it has is a library's."""
    connections = (target for target in process.targets if target.kind == "connection")
    own = [stack for stack in answer.stacks if _is_own(stack)]
    timers = [left for left in answer.leftovers if left.kind == "timer"]
    moves = timers or any(stack.wait in ("timer", "running") for stack in own)
    # A receive timeout is the program's own, though no stack shows it.
    moves = moves or any(
        thread.state == "blocked" and thread.timed is not False for thread in process.workers
    )
    heard = own or answer.leftovers
    return bool(heard) and not moves and all(process.pid in one.peers for one in connections)


def _awaits_no_reply(finding: ProcessFinding, answer: Answer) -> bool:
    """An event loop whose tasks wait, though every call on its connections has been answered."""
    tasks = [stack for stack in answer.stacks if stack.task and _is_own(stack)]
    on_the_wire = any(stack.wait == "io" for stack in tasks) or any(
        leftover.kind == "request" for leftover in answer.leftovers
    )
    connections = [target for target in finding.process.targets if target.kind == "connection"]
    # Half a download looks answered too, so the web is left out.
    answered = all(one.is_idle and not one.name.endswith(_WEB_PORTS) for one in connections)
    in_loop = finding.thread is not None and finding.thread.state == "polling"
    return bool(tasks) and in_loop and answered and not on_the_wire
