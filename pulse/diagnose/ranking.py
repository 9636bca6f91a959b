"""Give each process its finding, as `chains` and `by_stacks` revise it, and find the culprit."""

from collections.abc import Mapping

from pulse.diagnose import by_stacks, printed, runners
from pulse.diagnose.activity import Activity
from pulse.diagnose.answers import Answer
from pulse.diagnose.causes import (
    RANK,
    ProcessFinding,
    Reason,
    finding_of,
    is_serve_forever,
    waits_of,
)
from pulse.diagnose.chains import follow
from pulse.diagnose.context import RunContext
from pulse.diagnose.finished import tests_are_over
from pulse.diagnose.tree import SampleTree
from pulse.platform.evidence.model import ProcessSample, Thread

_AT_EASE = ("server", "file-watch", "sleeping", "deadlock")


def findings(
    tree: SampleTree,
    activity: Mapping[int, Activity],
    context: RunContext,
    answers: Mapping[int, Answer],
) -> list[ProcessFinding]:
    """One for each process, the culprit's first."""
    hosts = {process.pid for process, _ in runners.running(tree)}
    hosts |= {pid for pid, answer in answers.items() if answer.test}
    done = tests_are_over(tree, context) or any(answers.get(p, Answer(p)).finished for p in hosts)
    testing = bool(hosts) and not done
    waiting = {p.pid for p in tree if p.pid in answers and by_stacks.is_in_wait(p, answers[p.pid])}
    found = {}
    for process in tree:
        seen = _without_servers(process) if testing and process.pid in hosts else process
        one = finding_of(seen, activity.get(process.pid, Activity()), tree, context)
        if testing and process.pid not in hosts and one.reason.cause == "server":
            one = one._replace(reason=Reason.HELPER)
        elif process.parent in waiting and one.reason.cause == "server":
            announced = printed.says_it_serves(context.tail[-3:])
            one = one if announced else one._replace(reason=Reason.AWAITED)
        found[process.pid] = follow(one, tree, context)
        if answer := answers.get(process.pid):
            found[process.pid] = by_stacks.revised(found[process.pid], answer, tree, context)
    ranked = sorted(
        found.values(), key=lambda one: _rank(one, tree, activity.get(one.process.pid, Activity()))
    )
    if ranked and (server := _blocked_server(ranked[0], found, tree, context)):
        return [server, *(one for one in ranked if one.process.pid != server.process.pid)]
    return ranked


def _blocked_server(
    client: ProcessFinding,
    found: Mapping[int, ProcessFinding],
    tree: SampleTree,
    context: RunContext,
) -> ProcessFinding | None:
    """A client is only waiting. If its server is stuck on something else, that is the fault."""
    if client.reason is not Reason.OWN_CONNECTION or not client.target:
        return None
    if not (server := found.get(client.target.peers[0])) or server.reason is Reason.DEADLOCK:
        return server
    waits = waits_of(server.process, tree, context)
    return next((one for one in waits if one.reason is Reason.PIPE_FULL), None)


def _rank(finding: ProcessFinding, tree: SampleTree, activity: Activity) -> tuple[float, ...]:
    """The culprit's is the lowest."""
    share = activity.share if finding.reason is Reason.BUSY else 0
    # Of two that read pipes, the one whose writer is out of sight is the nearer to the cause.
    fed = finding.reason is Reason.PIPE_EMPTY and bool(finding.target and finding.target.peers)
    process = finding.process
    # Nobody waits for a daemon that has been left to itself, such as ssh-agent.
    aside = process.pid in tree.orphans and finding.reason.cause in _AT_EASE
    # While its script runs, npm looks for a newer npm.
    aside |= process.spins and finding.reason.cause == "network"
    reason = Reason.SLOW_READER if _outranks_sleep(finding, tree) else finding.reason
    return aside, RANK[reason], -share, fed, bool(tree.children(process)), process.pid


def _outranks_sleep(finding: ProcessFinding, tree: SampleTree) -> bool:
    """Whether the other end of its pipe will not read or write even when it wakes."""
    reason, process, _, target = finding
    peers = [tree.by_pid.get(pid) for pid in target.peers] if target else []
    if reason is Reason.PIPE_FULL:  # That is a parent which polls for its child's end.
        return any(above in peers for above in tree.ancestors(process))
    on_stdin = reason is Reason.PIPE_EMPTY and target is not None and target.fd == 0
    return on_stdin and {peer and peer.name for peer in peers} == {"sleep"}


def _without_servers(process: ProcessSample) -> ProcessSample:
    """A test's own server is only scenery, unless the test itself is blocked in it."""

    def strip(thread: Thread) -> Thread:
        rest = tuple(t for t in thread.targets if t.kind not in ("listener", "accepted"))
        blocks_test = thread.id == process.pid and (
            thread.state == "blocked" or is_serve_forever(thread)
        )
        if rest == thread.targets or thread.inferred or blocks_test:
            return thread
        if not rest and thread.id != process.pid:
            return thread._replace(housekeeping=True)
        return thread._replace(targets=rest)

    return process._replace(threads=tuple(map(strip, process.threads)))
