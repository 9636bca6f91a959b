"""Whether, by one look, anything that a tree waits for could still come.

Ending a healthy job is the worst mistake pulse can make, so this asks for proof and takes any
doubt as hope. A tree is dead only if every thread's wait was read, none has a timeout of the
program's own, and each is either a dead end or a wait for another member of the tree.
"""

from enum import IntEnum

from pulse.diagnose import printed, runners
from pulse.diagnose.causes import ProcessFinding, Reason, is_serve_forever, may_wake, waits_of
from pulse.diagnose.context import RunContext
from pulse.diagnose.finished import tests_are_over
from pulse.diagnose.tree import EDITORS, SampleTree, program
from pulse.diagnose.watchdogs import untimed
from pulse.platform.evidence.model import ProcessSample, Target, Thread

_LONG_S, _FAR_OFF_S, _NEVER_S = 30.0, 600.0, 365 * 86400.0
_WATCH_WORDS = frozenset(("--watch", "--watchAll", "--monitor"))


class Prospect(IntEnum):
    """A tree has the best of its members' prospects."""

    DEAD = 0
    #: Only something from outside could end the wait, and nothing shows that it is expected.
    DOUBTFUL = 1
    #: As that, but it is a common way to wait. Worth a word, and never an ending.
    POSSIBLE = 2
    HOPEFUL = 3


def prospect(tree: SampleTree, context: RunContext) -> Prospect:
    over = bool(runners.running(tree)) and tests_are_over(tree, context)
    tree = SampleTree(_without_far_timers(process, tree, context, over) for process in tree)
    active = [process for process in tree if not _is_inert(process, context)]
    if not tree or any(_could_wake(process, tree) for process in active):
        return Prospect.HOPEFUL
    waits = (wait for process in active for wait in waits_of(process, tree, context))
    least = Prospect.POSSIBLE if _may_have_alarm(tree, context) else Prospect.DEAD
    return max([least, *(_of(wait, tree, context, over) for wait in waits)])


def _may_have_alarm(tree: SampleTree, context: RunContext) -> bool:
    """With no handler it kills its process. That cures the wait only if another goes on."""
    left = context.time_left_s or float("inf")
    return len(tree) > 1 and any(p.alarm_s is not None and p.alarm_s - p.age_s < left for p in tree)


def _without_far_timers(
    process: ProcessSample, tree: SampleTree, context: RunContext, over: bool
) -> ProcessSample:
    """A timer cures nothing if it is due after the run's limit, or is a leftover's and far off."""
    far = context.time_left_s or _NEVER_S
    if over or process.pid in tree.orphans:
        far = min(far, _FAR_OFF_S)
    elif _main_sleeps(process):  # It means to, and is only given too little time.
        return process
    elif not (printed.is_closing(context.last_line) or runners.runner_of(process.argv)):
        far = max(far, _LONG_S)

    def is_far(thread: Thread) -> bool:
        at_least = (thread.timeout_s or 0) - process.age_s
        return (at_least if thread.due_s is None else thread.due_s) > far

    return untimed(process, is_far)


def _main_sleeps(process: ProcessSample) -> bool:
    return any(
        thread.id == process.pid and thread.state == "sleeping" for thread in process.workers
    )


def _is_inert(process: ProcessSample, context: RunContext) -> bool:
    """Whether even its own timers change nothing. An editor's only save its swap file."""
    # One that a debugger has stopped has someone looking at it.
    stopped = {(thread.state, thread.traced) for thread in process.workers} == {("stopped", False)}
    return stopped or (_is_editing(process) and not context.attended)


def _is_editing(process: ProcessSample) -> bool:
    targets = (t for thread in process.workers if not thread.inferred for t in thread.targets)
    return program(process) in EDITORS and any(t.kind == "terminal" for t in targets)


def _could_wake(process: ProcessSample, tree: SampleTree) -> bool:
    if not process.workers or any(map(may_wake, process.workers)) or process.expects_signal:
        return True
    # `timeout 5 server` is a way to run a server for five seconds. Nobody runs an editor so.
    return process.alarmed and not any(map(_is_editing, tree))


def _of(wait: ProcessFinding, tree: SampleTree, context: RunContext, over: bool) -> Prospect:
    reason, process, _, target = wait
    target = target or Target("other")
    if target.kind == "terminal" and not target.writing:
        return Prospect.HOPEFUL if context.attended else Prospect.DEAD
    if reason in (Reason.LISTENING, Reason.WATCHING):
        return Prospect.DEAD if _is_endless(wait, tree, context, over) else Prospect.DOUBTFUL
    if reason is Reason.FIFO:
        return Prospect.POSSIBLE
    if reason is Reason.DEADLOCK or _reads_itself(wait):
        # A worker that waits to be told to stop looks just like this.
        return Prospect.DOUBTFUL if process.handles_stop and not over else Prospect.DEAD
    if reason is Reason.CONNECTED and over and target.is_idle and not target.peers:
        return Prospect.DOUBTFUL  # A server often closes a connection that has been idle.
    if reason is Reason.TIMED_WAIT:
        return Prospect.DEAD  # `_could_wake` has let it pass: it is a server's loop.
    if reason is Reason.SIGNAL:  # Many a server has a thread or a descriptor for its signals.
        within = any(target.kind == "listener" for target in process.targets)
    else:
        within = _waits_within(reason, process, target, tree)
    return Prospect.DEAD if within else Prospect.HOPEFUL


def _reads_itself(wait: ProcessFinding) -> bool:
    """As does a program whose signal handlers write to a pipe."""
    own = wait.target and wait.target.peers == (wait.process.pid,) and not wait.target.shared
    return bool(own) and wait.reason is Reason.PIPE_EMPTY


def _waits_within(reason: Reason, process: ProcessSample, target: Target, tree: SampleTree) -> bool:
    """Whether it waits only for members of the tree, whose own waits then decide."""
    if reason is Reason.CHILD:
        return bool(tree.children(process))
    if reason is Reason.SHARED_DEADLOCK:
        # Among forks of one program the lock is their own. Otherwise an outsider may hold it.
        kin = [*tree.ancestors(process), *tree.children(process)]
        return any(
            other.argv == process.argv or "multiprocessing" in " ".join(other.argv + process.argv)
            for other in kin
        )
    if reason is Reason.SLOW_READER or target.shared:
        return False
    inside = bool(target.peers) and all(peer in tree.by_pid for peer in target.peers)
    return inside and target.kind in ("pipe", "lock", "connection", "accepted")


def _is_endless(wait: ProcessFinding, tree: SampleTree, context: RunContext, over: bool) -> bool:
    """Whether it serves or watches for good, and is not waiting for one client or one change."""
    _, process, thread, target = wait
    # A bare accept() is how a script waits for its one client.
    accepts = thread is not None and thread.state == "blocked" and wait.reason is Reason.LISTENING
    if over or process.pid in tree.orphans:
        return not (accepts and thread in process.threads[:1])
    if target and target.kind == "watch":
        # In `tail -f log | grep -m1 READY`, the reader is waiting for one line.
        piped = any(process.pid in its.peers for other in tree for its in other.targets)
        if program(process) == "tail":
            return not piped
        return bool(_WATCH_WORDS & {*process.argv}) or printed.says_it_watches(context.tail)
    if not accepts and printed.says_it_serves(context.tail):
        return True
    clients = {
        other.pid
        for other in tree
        for its in other.targets
        if process.pid in its.peers and its.kind == "connection"
    }
    serves_a_test = bool(clients) and (process.pid in clients or bool(runners.running(tree)))
    only_serves = thread is not None and thread.id == process.pid and is_serve_forever(thread)
    return serves_a_test or (only_serves and not printed.says_it_expects(context.tail))
