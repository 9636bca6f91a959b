"""Decide whether a whole tree is in a wait that time cannot cure.

Ending a healthy job is the worst mistake pulse can make, so this asks for proof and takes any
doubt as hope. A tree is stuck only while all of these hold:

- Every thread's wait was read, and none has a timeout of the program's own.
- Nothing is awaited from outside the tree: no connection, lock, or pipe from another program.
- Some process is at a dead end, and not merely waiting for the others.
- No thread has run, and no process has come or gone, since the last look.
"""

from collections.abc import Callable
from typing import NamedTuple

from pulse.diagnose.causes import Finding, Reason, waits_of
from pulse.diagnose.context import RunContext
from pulse.diagnose.tools import without_instruments
from pulse.diagnose.tree import SampleTree, program
from pulse.diagnose.wording import EDITORS
from pulse.platform.evidence import reader
from pulse.platform.evidence.model import ProcessSample, Thread

#: Python's socketserver, and so Flask's and Django's, checks this often whether to shut down.
_SERVE_FOREVER_POLL_S = 0.5
#: What a runtime's own threads may use between two looks, as a share of a processor.
_IDLE_SHARE = 0.05
_CPU_RESOLUTION_S = 0.02
_DEAD_ENDS = (Reason.LISTENING, Reason.WATCHING, Reason.DEADLOCK)


class Standstill(NamedTuple):
    """For how many seconds, without a break, each has been so. 0.0 if it is not."""

    #: Nothing has run, and nothing is due that pulse can see. Enough to speak, not to end.
    dead_s: float = 0.0
    #: In a wait that time cannot cure.
    stuck_s: float = 0.0
    #: An idle server or file watcher.
    serving_s: float = 0.0
    #: Waiting for input, whether or not anyone is there to give it.
    asking_s: float = 0.0
    #: Who is waiting, and for what.
    summary: str = ""


class StuckDetector:
    def __init__(self) -> None:
        self._last: tuple[SampleTree, float] | None = None
        self._since = 0.0

    def look(self, members: Callable[[], list[int]], context: RunContext, now: float) -> Standstill:
        seconds = self.observe(members, context, now)
        return Standstill(seconds, seconds)

    def observe(self, members: Callable[[], list[int]], context: RunContext, now: float) -> float:
        """For how many seconds, without a break, the tree has been stuck. 0.0 if it is not."""
        try:
            tree = SampleTree(reader.sample(without_instruments(members)))
        except Exception:  # No evidence is no reason to end a run.
            tree = SampleTree(())
        return self.advance(tree, context, now)

    def advance(self, tree: SampleTree, context: RunContext, now: float) -> float:
        last, self._last = self._last, (tree, now) if is_hopeless(tree, context) else None
        if not (last and self._last and stood_still(last[0], tree, now - last[1])):
            self._since = now
        stuck_s = now - self._since
        if context.quiet_s is not None:
            stuck_s = min(stuck_s, context.quiet_s)
        # One timeout of half a second is a timeout. Only when it repeats is it a server's loop.
        loops = any(_is_serve_forever(thread) for process in tree for thread in process.workers)
        return 0.0 if loops and stuck_s <= _SERVE_FOREVER_POLL_S * 1.5 else stuck_s


def is_hopeless(tree: SampleTree, context: RunContext) -> bool:
    """Whether, by this one look, nothing that the tree waits for will ever come."""
    active = [process for process in tree if not _is_inert(process, context)]
    dead_end = len(active) < len(tree)
    for process in active:
        if not process.workers or any(map(_may_wake, process.workers)):
            return False
        for finding in waits_of(process, tree, context):
            if _is_dead_end(finding, tree, context):
                dead_end = True
            elif not _waits_within(finding, tree):
                return False
    # `timeout 5 server` is a way to run a server for five seconds. Nobody runs an editor so.
    has_deadline = any(map(_expects_alarm, active)) and not any(map(_is_editing, tree))
    return dead_end and not has_deadline


def _is_inert(process: ProcessSample, context: RunContext) -> bool:
    """Whether even its own timers change nothing. An editor's only save its swap file."""
    # One that a debugger has stopped has someone looking at it.
    stopped = {(thread.state, thread.traced) for thread in process.workers} == {("stopped", False)}
    return stopped or (_is_editing(process) and not context.attended)


def _is_editing(process: ProcessSample) -> bool:
    targets = (t for thread in process.workers if not thread.inferred for t in thread.targets)
    return program(process) in EDITORS and any(t.kind == "terminal" for t in targets)


def _expects_alarm(process: ProcessSample) -> bool:
    # bash handles the alarm whenever it has an exit trap, and sets one only for `read -t`.
    in_script = program(process) == "bash" and process.workers[0].state == "child"
    return process.alarmed and not in_script


def _may_wake(thread: Thread) -> bool:
    if thread.inferred or thread.timed is None:
        return True
    return thread.timed and not _is_serve_forever(thread)


def _is_serve_forever(thread: Thread) -> bool:
    kinds = {target.kind for target in thread.targets}
    return thread.timeout_s == _SERVE_FOREVER_POLL_S and kinds == {"listener"}


def _is_dead_end(finding: Finding, tree: SampleTree, context: RunContext) -> bool:
    reason, process, _, target = finding
    if target and target.kind == "terminal" and not target.writing:
        return not context.attended
    if reason is Reason.SHARED_DEADLOCK:
        # Among forks of one program the lock is their own. Otherwise an outsider may hold it.
        kin = [*tree.ancestors(process), *tree.children(process)]
        return any(other.argv == process.argv for other in kin)
    if reason in (Reason.PIPE_FULL, Reason.PIPE_EMPTY) and target and target.kind == "pipe":
        # The parent waits for the child, and the child for the parent to read, write or close.
        return process.parent in target.peers and process.pid not in target.peers
    return reason in _DEAD_ENDS


def _waits_within(finding: Finding, tree: SampleTree) -> bool:
    """Whether it waits only for other members of the tree, whose own waits then decide."""
    reason, process, thread, target = finding
    if reason is Reason.CHILD:
        return bool(tree.children(process))
    if reason in (Reason.PIPE_FULL, Reason.PIPE_EMPTY) and target and target.kind == "pipe":
        # Who holds both ends, as with make's jobserver, may share them with outsiders.
        return bool(target.peers) and process.pid not in target.peers
    if reason is Reason.SIGNAL:  # Many a server has a thread or a descriptor for its signals.
        return _has_port(process)
    return reason is Reason.TIMED_WAIT and thread is not None and _is_serve_forever(thread)


def _has_port(process: ProcessSample) -> bool:
    return any(t.kind == "listener" for thread in process.workers for t in thread.targets)


def stood_still(before: SampleTree, after: SampleTree, elapsed: float) -> bool:
    if before.by_pid.keys() != after.by_pid.keys():
        return False
    return all(_unmoved(before.by_pid[process.pid], process, elapsed) for process in after)


def _unmoved(before: ProcessSample, after: ProcessSample, elapsed: float) -> bool:
    if before.started != after.started:
        return False
    if after.cpu_s - before.cpu_s > _CPU_RESOLUTION_S + elapsed * _IDLE_SHARE:
        return False
    switches = {thread.id: thread.switches for thread in before.workers}
    if switches.keys() != {thread.id for thread in after.workers}:
        return False
    # A thread that ticks is allowed its ticks. Any more, or any I/O, and it has served someone.
    ticks = int(elapsed / _SERVE_FOREVER_POLL_S) + 1 if before.io_bytes == after.io_bytes else 0
    return all(
        thread.switches - switches[thread.id] <= (ticks if thread.ticking or thread.timed else 0)
        for thread in after.workers
    )
