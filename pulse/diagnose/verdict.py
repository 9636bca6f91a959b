"""From samples to a diagnosis. Nothing here reads a process or a clock."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pulse.diagnose import advice, printed, wording
from pulse.diagnose.activity import Activity, Sample, at_rest, measure
from pulse.diagnose.answers import Answer
from pulse.diagnose.causes import ProcessFinding, Reason
from pulse.diagnose.context import Diagnosis, RunContext, unknown
from pulse.diagnose.finished import finished
from pulse.diagnose.ranking import findings
from pulse.diagnose.tree import SampleTree, command
from pulse.diagnose.watchdogs import without_watchdogs
from pulse.platform.evidence.model import ProcessSample, Target, Thread
from pulse_io.text import one_line

#: Data that came this lately is still coming.
_ARRIVING_S = 3.0
_OF_THE_CALLER = (Reason.STOPPED, Reason.PROMPT)


class Verdict(NamedTuple):
    diagnosis: Diagnosis
    tree: SampleTree
    #: One for each process, the culprit's first.
    findings: Sequence[ProcessFinding] = ()
    activity: Mapping[int, Activity] = {}
    samples: Sequence[Sample] = ()
    #: Processes outside the run that the culprit waits for. They may only be read.
    outsiders: Sequence[ProcessSample] = ()

    @property
    def suspects(self) -> list[ProcessSample]:
        """Whom to ask, best first: the culprit, the other end of its wait, their ancestors."""
        if not self.findings:
            return []
        _, culprit, _, target = self.findings[0]
        peers = filter(None, map(self.tree.by_pid.get, target.peers if target else ()))
        rest = (finding.process for finding in self.findings)
        everyone = (culprit, *peers, *self.tree.ancestors(culprit), *rest)
        return list({process.pid: process for process in everyone}.values())


def decide(
    samples: Sequence[Sample],
    context: RunContext,
    *,
    answers: Mapping[int, Answer] = {},
) -> Verdict:
    """`context` is as it was at the first sample."""
    activity = measure(samples)
    busy = [p for p in samples[-1].tree if activity.get(p.pid, Activity()).busy]
    tree = _as_it_stands(samples, busy, context)
    if not (found := findings(tree, activity, context, answers)):
        return Verdict(unknown("no process was left to inspect"), tree)
    verdict = Verdict(unknown(""), tree, found)
    hosts = (p for p in verdict.suspects if p.pid in answers and answers[p.pid].test)
    host = next(hosts, None)
    if host and _only_coordinates(found[0], host, tree):
        tree = SampleTree([*tree, _off_duty(host)])
        its_own = {host.pid, *(process.pid for process in tree.below(host))}
        found = findings(tree, activity, context, answers)
        found.sort(key=lambda finding: finding.process.pid not in its_own)
    culprit = found[0]
    its = activity.get(culprit.process.pid, Activity())
    receiving = culprit.reason is Reason.CONNECTED and _is_receiving(culprit.process, its)
    over = None if receiving else finished(culprit, tree, context, answers)
    test = answers[host.pid].test if host else None
    test = None if over else test or printed.announced_test(context.last_line)
    sentence = wording.summary(culprit, tree, its._replace(receiving=receiving), context)
    diagnosis = Diagnosis(
        cause=culprit.reason.cause,
        pid=culprit.process.pid,
        command=command(culprit.process),
        summary=wording.kept_alive(over, culprit, tree) if over else sentence,
        evidence=[*([sentence] if over else []), *wording.evidence(found, tree, activity, context)],
        advice=advice.for_leftover(over, culprit, tree)
        if over
        else advice.advise(culprit, tree, context, test),
        working=bool(busy) or receiving if len(samples) > 1 else None,
        finished=over is not None,
        test=test and one_line(test, 300),
        stack=[],
    )
    others = (answers[each.pid].test for each in hosts) if test else ()
    if more := [one_line(name, 300) for name in dict.fromkeys(others) if name and name != test]:
        diagnosis["other_tests"] = more
    target = culprit.target or Target("other")
    awaited = [target.remote] if target.remote and not (over or target.is_idle) else []
    return Verdict(diagnosis, tree, found, activity, samples, awaited)


def _as_it_stands(
    samples: Sequence[Sample], busy: list[ProcessSample], context: RunContext
) -> SampleTree:
    """The tree at rest, with what one sample saw outside it and with the ages of the first."""
    targets = (
        target for sample in samples for process in sample.tree for target in process.targets
    )
    followed = {one.inode: one for one in targets if one.kind == "database" or one.remote}

    def revised(process: ProcessSample) -> ProcessSample:
        threads = (
            thread._replace(targets=tuple(followed.get(t.inode, t) for t in thread.targets))
            for thread in process.threads
        )
        first = samples[0].tree.by_pid.get(process.pid)
        return process._replace(threads=tuple(threads), age_s=first.age_s if first else 0)

    # The resting sample may be older than a process that has been computing ever since.
    tree = without_watchdogs(SampleTree([*at_rest(samples), *busy]), context)
    return SampleTree(map(revised, tree))


def _is_receiving(process: ProcessSample, activity: Activity) -> bool:
    # A young process has to show more, or the start of a reply that stalled would count.
    lately = min(_ARRIVING_S, process.age_s / 4)

    def moves(target: Target) -> bool:
        if not target.traffic:  # Any I/O has to stand for it, though an event loop has its own.
            return activity.bytes_per_s > 0
        ago = target.traffic.sent_s if target.writing else target.traffic.heard_s
        return ago is not None and ago <= lately

    return any(moves(target) for target in process.targets if target.kind == "connection")


def _only_coordinates(blamed: ProcessFinding, host: ProcessSample, tree: SampleTree) -> bool:
    """Whether it is the controller of the worker that has the test, or a wait for its orders."""
    if blamed.process in tree.ancestors(host):
        return blamed.reason not in _OF_THE_CALLER
    writers = blamed.target.peers if blamed.target and blamed.reason is Reason.PIPE_EMPTY else ()
    return blamed.process.parent == host.parent and host.parent in writers


def _off_duty(worker: ProcessSample) -> ProcessSample:
    """Leave out the thread that listens for its controller's orders, as it always does."""

    def takes_orders(thread: Thread) -> bool:
        return thread.id != worker.pid and any(worker.parent in t.peers for t in thread.targets)

    return worker._replace(threads=tuple(t for t in worker.threads if not takes_orders(t)))
