"""Follow a wait to its end, where the first thing waited for is not what matters.

`causes` judges each process by itself. These rules look at both ends of a wait, and replace a
finding where the whole shows more than the part.
"""

from pulse.diagnose.causes import ProcessFinding, Reason, may_wake, waits_of
from pulse.diagnose.context import RunContext
from pulse.diagnose.tree import SampleTree
from pulse.platform.evidence.model import ProcessSample


def follow(finding: ProcessFinding, tree: SampleTree, context: RunContext) -> ProcessFinding:
    process = finding.process
    if finding.reason.cause == "server" and _serves_only_its_children(process, tree):
        return ProcessFinding(Reason.CHILD, process)
    if finding.reason not in (Reason.PIPE_EMPTY, Reason.TIMED_WAIT):
        return finding
    waits = [one for one in waits_of(process, tree, context) if one.reason is Reason.PIPE_EMPTY]
    if held := next((one for one in waits if _is_held_by_daemon(one, tree)), None):
        return held._replace(reason=Reason.PIPE_HELD)
    if _pool_is_idle(process, waits, tree, context):
        return ProcessFinding(Reason.LOST_RESULT, process)
    if _only_a_helper_reads(finding) and not tree.children(process):
        return ProcessFinding(Reason.DEADLOCK, process)
    return finding


def _serves_only_its_children(process: ProcessSample, tree: SampleTree) -> bool:
    """As tsx and Surefire do, to hear how the program that they run is getting on."""
    clients = [set(target.peers) for target in process.targets if target.kind == "accepted"]
    below = {each.pid for each in tree.below(process)} if clients else set()
    return bool(clients) and all(peers and peers <= below for peers in clients)


def _only_a_helper_reads(finding: ProcessFinding) -> bool:
    """A thread pool wakes its manager through a pipe. What matters is that all others wait."""
    reason, process, thread, target = finding
    if reason is not Reason.PIPE_EMPTY or not (thread and target) or thread.id == process.pid:
        return False
    others = {each.state for each in process.workers if each.id != thread.id}
    own = set(target.peers) == {process.pid} and not process.dead_children
    return (
        own
        and not thread.call.startswith(("read", "recv"))
        and others == {"parked"}
        and not any(map(may_wake, process.workers))
    )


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
