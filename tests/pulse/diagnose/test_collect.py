import json
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import eventually, python

from pulse.diagnose import RunContext, tools
from pulse.diagnose.collect import diagnose
from pulse.diagnose.stuck import StuckDetector
from pulse.platform.processes import descendants


def refuse():
    raise PermissionError("no")


def test_evidence_that_blocks_gives_unknown_without_waiting_for_it():
    release = threading.Event()
    found = diagnose(lambda: release.wait() and [], RunContext(), within=0.05)
    release.set()
    assert (found["cause"], found["working"]) == ("unknown", None)
    assert "in time" in found["summary"]


def test_evidence_that_fails_is_unknown_and_not_stuck():
    found = diagnose(refuse, RunContext(), within=10)
    assert found["cause"] == "unknown"
    assert "PermissionError" in found["evidence"][0]
    detector = StuckDetector()
    assert [detector.look(refuse, RunContext(), now).stuck_s for now in (0, 1)] == [0, 0]


def test_a_tree_that_has_ended_is_unknown():
    with subprocess.Popen(python("")) as child:
        child.wait()
    found = diagnose(lambda: [child.pid], RunContext(), within=1)
    assert (found["cause"], found["pid"]) == ("unknown", None)


def test_a_program_that_the_diagnosis_runs_is_not_a_member(project):
    def children():
        return [child.pid for child in descendants(os.getpid()) if child.pid not in before]

    before = {child.pid for child in descendants(os.getpid())}
    waits = python("import os, time\nwhile not os.path.exists('done'): time.sleep(0.02)\nprint(1)")
    with ThreadPoolExecutor() as pool:
        output = pool.submit(tools.output_of, waits, 30)
        eventually(children)
        members = tools.without_instruments(children)
        (project / "done").touch()
    assert members == []
    assert output.result().strip() == b"1"


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_program_that_the_diagnosis_runs_hears_of_its_children():
    def as_a_supervisor():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        code = "from signal import *; print(SIGCHLD in pthread_sigmask(SIG_BLOCK, []))"
        return tools.output_of(python(code), 60)

    with ThreadPoolExecutor() as pool:
        assert pool.submit(as_a_supervisor).result().strip() == b"False"


def test_the_answer_is_plain_json():
    found = diagnose(lambda: [os.getpid()], RunContext(), within=2)
    assert json.loads(json.dumps(found)) == found
    assert found["pid"] == os.getpid()
    assert found["test"] is None, "the test that is running pulse is not one of its run's"
