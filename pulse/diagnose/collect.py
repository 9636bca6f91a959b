"""Collect evidence against a deadline. Any read of a process can block; none may hang pulse."""

import os
import threading
import time
from collections.abc import Callable, Iterator

from pulse.diagnose.activity import Sample
from pulse.diagnose.context import Diagnosis, RunContext
from pulse.diagnose.hung_tests import PYTEST_VARIABLE, hung_test, is_go_test
from pulse.diagnose.tree import SampleTree, is_python
from pulse.diagnose.verdict import Verdict, decide, unknown
from pulse.platform.evidence import reader
from pulse_io.text import one_line

Members = Callable[[], list[int]]

_SAMPLES = 4
#: Of the time allowed, the part spent sampling. The rest is for the test's name and the stack.
_SAMPLING_SHARE = 0.45
_LONGEST_SAMPLING_S = 0.45


def diagnose(members: Members, context: RunContext, within: float = 0.4) -> Diagnosis:
    """Say why these processes are not finishing. Never raises, and returns in about `within`."""
    return investigate(members, context, within).diagnosis


def investigate(members: Members, context: RunContext, within: float) -> Verdict:
    deadline = time.monotonic() + within
    verdicts = [unknown("the processes could not be read in time")]

    def work() -> None:
        try:
            for verdict in _ever_better(members, context, deadline):
                verdicts.append(verdict)
        except Exception as error:  # A fault in explaining a run must not become the run's.
            if len(verdicts) == 1:
                verdicts.append(unknown(one_line(f"reading the processes failed: {error!r}")))

    worker = threading.Thread(target=work, name="pulse-evidence", daemon=True)
    try:
        worker.start()
    except RuntimeError:  # A runaway command can use up every process and thread allowed.
        return unknown("no thread could be started to read the processes")
    worker.join(within)
    return verdicts[-1]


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
    suspects = [finding.process for finding in verdict.findings]
    inherited = os.environ.get(PYTEST_VARIABLE)
    test = hung_test(suspects, verdict.tree, context, reader.live_variable, inherited)
    if test and test.host and suspects[0] in verdict.tree.ancestors(test.host):
        # What was blamed is only the controller, waiting for the worker that has the test.
        verdict = decide(samples, context, worker=test.host)
    diagnosis = verdict.diagnosis.copy()
    if test:
        diagnosis["test"] = one_line(test.name, 300)
        if diagnosis["cause"] == "server":  # `pulse start` is no place for a test suite.
            diagnosis["advice"] = "have the test stop its server, or give it a client"
    elif any(map(is_go_test, suspects)):
        diagnosis["advice"] = "to learn which test it is, run that one package with `go test -v`"
    return verdict._replace(diagnosis=diagnosis)


def _with_stack(verdict: Verdict, deadline: float) -> Verdict:
    culprit = verdict.findings[0].process
    family = (culprit, *verdict.tree.ancestors(culprit))
    # A test that waits for another program is best explained by the test's own stack.
    candidates = family if verdict.diagnosis["test"] else family[:1]
    python = next(filter(is_python, candidates), None)
    if not python:
        return verdict
    from pulse.diagnose import stacks

    diagnosis = verdict.diagnosis.copy()
    if py_spy := stacks.py_spy():
        # It has to be gone by the deadline, or the supervisor would count it among the tree.
        within = deadline - time.monotonic() - 0.02
        diagnosis["stack"] = stacks.python_stack(py_spy, python.pid, within) if within > 0 else []
    else:
        hint = "no Python stack: that needs pulse-runtime-guard[stacks]"
        diagnosis["evidence"] = [*diagnosis["evidence"], hint]
    return verdict._replace(diagnosis=diagnosis)
