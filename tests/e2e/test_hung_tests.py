import shutil
import sys
from xml.etree import ElementTree

import pytest
from harness import eventually

from pulse.diagnose.runtimes.python import py_spy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the evidence comes from /proc")
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
SUITE = """
import pathlib, threading, pytest

@pytest.fixture
def database():
    yield
    pathlib.Path("torn-down").touch()

def test_passes():
    pass

@pytest.mark.parametrize("size", ["very large"])
def test_hangs(database, size):
    pathlib.Path("hanging").touch()
    threading.Event().wait()
"""


@pytest.fixture(autouse=True)
def suite(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (project / "pytest.ini").touch()
    (project / "test_suite.py").write_text(SUITE)


def named(pulse):
    def diagnosis():
        found = pulse.json("why").get("diagnosis")
        return found if found and found["test"] else None

    return eventually(diagnosis)


def test_pytest_is_named_torn_down_and_reported(pulse, project):
    # --stuck, because it waits for the hang however slowly pytest starts.
    limits = ["--stuck", "0.5", "--timeout", "60", "--grace", "20"]
    result = pulse.json("run", *limits, "--", *PYTEST, "--junitxml", "report.xml")
    assert result["diagnosis"]["test"] == "test_suite.py::test_hangs[very large]"
    assert (project / "torn-down").exists()
    assert ElementTree.parse(project / "report.xml").find(".//*[@name='test_passes']") is not None


def test_under_xdist_the_worker_is_blamed_and_its_stack_shown(pulse, project):
    pulse.spawn("run", "--", *PYTEST, "-p", "xdist.plugin", "-n", "1")
    eventually((project / "hanging").exists)
    found = named(pulse)
    assert (found["cause"], found["test"]) == ("deadlock", "test_suite.py::test_hangs[very large]")
    if py_spy() and "ptrace_scope" not in str(found["evidence"]):
        assert "test_hangs (test_suite.py:15)" in found["stack"]


@pytest.mark.parametrize(("wait", "ending"), [("wait()", "stuck"), ("wait(3)", "exited")])
def test_under_xdist_stuck_goes_by_the_workers_and_not_by_the_poll(pulse, project, wait, ending):
    (project / "test_suite.py").write_text(SUITE.replace("wait()", wait))
    xdist = "-p", "xdist.plugin", "-n", "2"
    result = pulse.json("run", "--stuck", "0.5", "--timeout", "60", "--", *PYTEST, *xdist)
    assert result["ending"] == ending
    assert ending == "exited" or result["diagnosis"]["cause"] == "deadlock"


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_node_names_the_file(pulse, project):
    (project / "slow.test.js").write_text(
        "require('fs').writeFileSync('hanging', '');"
        "require('node:test')('hangs', () => new Promise(done => setTimeout(done, 60000)))"
    )
    pulse.spawn("run", "--", "node", "--test", "slow.test.js")
    eventually((project / "hanging").exists)
    assert named(pulse)["test"].endswith("slow.test.js")


@pytest.mark.slow
def test_every_test_that_hung_is_in_both_reports_without_our_plugin(pulse, project):
    def outcomes(path):
        found = ElementTree.parse(path).iter("testcase")
        return {(case.get("name").rpartition("::")[2], case[0].tag) for case in found}

    hang = "open(request.node.name, 'w'); time.sleep(90)"
    (project / "test_suite.py").write_text(
        "import time\ndef test_a_fails(): assert 1 == 2\n"
        f"def test_b(request): {hang}\ndef test_c(request): {hang}\n"
    )
    # Each worker is given one at a time, and the limit comes only once both hang.
    options = "-p xdist.plugin -n 3 --dist loadgroup --junitxml own.xml"
    waiting = "until [ -e test_b -a -e test_c -a -e failed ]; do echo; sleep 0.1; done"
    (project / "conftest.py").write_text(
        "import os\ndef pytest_runtest_logreport(report):\n"
        "    if report.failed and 'gw' in str(getattr(report, 'node', '')): open('failed', 'w')\n"
    )
    line = f"({waiting}) & exec {' '.join(PYTEST)} {options}"
    flags = ("--idle", "3", "--grace", "40", "--junit", "ours.xml")
    pulse("run", *flags, "--", "sh", "-c", line, timeout=120)
    hung, failed = {("test_b", "error"), ("test_c", "error")}, {("test_a_fails", "failure")}
    assert outcomes("own.xml") == hung | failed
    assert outcomes("ours.xml") - failed == hung  # After a limit, the digest may run out of time.
