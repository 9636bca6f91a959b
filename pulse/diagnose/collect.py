"""Collect evidence against a deadline. Any read of a process can block; none may hang pulse."""

import time
from collections.abc import Callable, Iterator

from pulse.base.threads import BackgroundCall
from pulse.diagnose.activity import Sample
from pulse.diagnose.context import Diagnosis, RunContext, unknown
from pulse.diagnose.runtimes import announced_test, runtime_of
from pulse.diagnose.tree import SampleTree
from pulse.diagnose.verdict import Verdict, decide
from pulse.platform.evidence import reader
from pulse_io.text import one_line

Members = Callable[[], list[int]]

_SAMPLES = 4
#: Of the time allowed, the part spent sampling. The rest is for the test's name and the stack.
_SAMPLING_SHARE = 0.45
_LONGEST_SAMPLING_S = 0.45
#: Enough for a worker on every processor, under pytest-xdist.
_MOST_INSPECTED = 64


def diagnose(members: Members, context: RunContext, within: float = 0.4) -> Diagnosis:
    """Say why these processes are not finishing. Never raises, and returns in about `within`."""
    return investigate(members, context, within).diagnosis


def investigate(members: Members, context: RunContext, within: float) -> Verdict:
    deadline = time.monotonic() + within
    verdicts: list[Verdict] = []
    call = BackgroundCall(lambda: verdicts.extend(_ever_better(members, context, deadline)))
    call.value(within)
    if verdicts:
        return verdicts[-1]
    why = f"failed: {call.error!r}" if call.error else "did not finish in time"
    return Verdict(unknown(one_line(f"reading the processes {why}")), SampleTree(()))


def _ever_better(members: Members, context: RunContext, deadline: float) -> Iterator[Verdict]:
    """Each verdict improves on the last, so that the deadline can take whichever is ready."""
    began = time.monotonic()
    span = min((deadline - began) * _SAMPLING_SHARE, _LONGEST_SAMPLING_S)
    samples: list[Sample] = []
    for count in range(_SAMPLES):
        time.sleep(max(began + span * count / (_SAMPLES - 1) - time.monotonic(), 0))
        samples.append(Sample(time.monotonic(), SampleTree(reader.sample(members()))))
        yield (verdict := decide(samples, context))
        if count and time.monotonic() > began + span:
            break
    if verdict.findings:
        yield (verdict := _with_test(verdict, samples, context))
        yield _with_stack(verdict, deadline)


def _with_test(verdict: Verdict, samples: list[Sample], context: RunContext) -> Verdict:
    tree, (culprit, *others) = verdict.tree, (finding.process for finding in verdict.findings)
    nearest = [culprit, *tree.ancestors(culprit), *others[:_MOST_INSPECTED]]
    test = announced_test(context.last_line)
    for host in nearest:
        if named := runtime_of(host).test(host, tree, context):
            test = named
            if culprit in tree.ancestors(host):
                # What was blamed is only the controller, waiting for the worker that has the test.
                verdict = decide(samples, context, worker=host)
            break
    diagnosis = verdict.diagnosis.copy()
    if test:
        diagnosis["test"] = one_line(test, 300)
        if diagnosis["cause"] == "server":  # `pulse start` is no place for a test suite.
            diagnosis["advice"] = "have the test stop its server, or give it a client"
    elif advice := max(runtime_of(process).unnamed_advice for process in nearest):
        diagnosis["advice"] = advice
    return verdict._replace(diagnosis=diagnosis)


def _with_stack(verdict: Verdict, deadline: float) -> Verdict:
    culprit, diagnosis = verdict.findings[0].process, verdict.diagnosis.copy()
    # A test that waits for another program is best explained by the test's own stack.
    for process in (culprit, *(verdict.tree.ancestors(culprit) if diagnosis["test"] else ())):
        if read := runtime_of(process).stack:
            # It has to be gone by the deadline, or the supervisor would count it among the tree.
            stack = read(process.pid, deadline - time.monotonic() - 0.02)
            diagnosis["stack"] = stack or []
            if stack is None:
                hint = "no Python stack: that needs pulse-runtime-guard[stacks]"
                diagnosis["evidence"] = [*diagnosis["evidence"], hint]
            break
    return verdict._replace(diagnosis=diagnosis)
