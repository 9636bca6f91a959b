"""From samples to a diagnosis. Nothing here reads the system or a clock."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pulse.diagnose import wording
from pulse.diagnose.activity import Activity, Sample, at_rest, measure
from pulse.diagnose.advice import advise
from pulse.diagnose.answers import Answer
from pulse.diagnose.causes import Finding, Reason, findings
from pulse.diagnose.context import Diagnosis, RunContext, unknown
from pulse.diagnose.tree import SampleTree, command
from pulse.platform.evidence.model import ProcessSample, Thread


class Verdict(NamedTuple):
    diagnosis: Diagnosis
    tree: SampleTree
    #: One for each process, the culprit's first.
    findings: Sequence[Finding] = ()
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
    worker: ProcessSample | None = None,
    *,
    answers: Mapping[int, Answer] = {},
) -> Verdict:
    """With `worker`, the culprit is that process or one below it."""
    activity = measure(samples)
    # The resting sample may be older than a process that has been computing ever since.
    busy = [p for p in samples[-1].tree if activity.get(p.pid, Activity()).busy]
    tree = SampleTree([*at_rest(samples), *busy, *([_off_duty(worker)] if worker else [])])
    if not (found := findings(tree, activity, context)):
        return Verdict(unknown("no process was left to inspect"), tree)
    if worker:
        its_own = {worker.pid, *(process.pid for process in tree.below(worker))}
        found.sort(key=lambda finding: finding.process.pid not in its_own)
    culprit = found[0]
    its = activity.get(culprit.process.pid, Activity())
    receiving = culprit.reason is Reason.CONNECTED and its.bytes_per_s > 0
    diagnosis = Diagnosis(
        cause=culprit.reason.cause,
        pid=culprit.process.pid,
        command=command(culprit.process),
        summary=wording.summary(culprit, tree, its, context),
        evidence=wording.evidence(found, tree, activity, context),
        advice=advise(culprit, tree, context),
        working=bool(busy) or receiving if len(samples) > 1 else None,
        finished=False,
        test=next((answer.test for answer in answers.values() if answer.test), None),
        stack=[],
    )
    return Verdict(diagnosis, tree, found, activity, samples)


def _off_duty(worker: ProcessSample) -> ProcessSample:
    """Leave out the thread that listens for its controller's orders, as it always does."""

    def takes_orders(thread: Thread) -> bool:
        return thread.id != worker.pid and any(worker.parent in t.peers for t in thread.targets)

    return worker._replace(threads=tuple(t for t in worker.threads if not takes_orders(t)))
