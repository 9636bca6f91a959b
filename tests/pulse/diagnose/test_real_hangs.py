"""Every command in diagnosis_cases/ gets its cause, and is called stuck only if it is."""

import os
import sys
import time
from contextlib import ExitStack

import diagnosis_zoo as zoo
import pytest
from harness import eventually

from pulse.diagnose import RunContext
from pulse.diagnose.collect import diagnose
from pulse.diagnose.runtimes import python
from pulse.diagnose.stuck import StuckDetector

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the evidence comes from /proc")
CASES = {case.id: case for case in zoo.load()}


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


@pytest.fixture
def hang(project, programs, monkeypatch, request):
    """Start a case, wait until its diagnosis is the expected one, and return its members."""
    monkeypatch.setattr(python, "py_spy", lambda: None)  # It would be most of the cost.

    stack = ExitStack()
    request.addfinalizer(stack.close)

    def start(case):
        try:
            env = stack.enter_context(zoo.prepared(case, project, programs))
        except zoo.Unavailable as why:
            pytest.skip(str(why))
        process = stack.enter_context(zoo.started(case.command, case.pty, cwd=project, env=env))
        members = zoo.members_of(process)
        says = case.says.replace("$FIXTURE", env.get("FIXTURE", ""))

        def is_diagnosed():
            if process.poll() == 77:
                pytest.skip("the kernel does not offer this way to wait")
            found = diagnose(members, RunContext(case.command), within=0.2)
            print(found)  # Shown if it never comes right.
            named = case.culprit in (found["command"] or "") and says in found["summary"]
            return found["cause"] == case.cause and named

        # Twice, because a program that is starting passes through several states.
        eventually(lambda: is_diagnosed() and is_diagnosed())
        return members

    return start


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_cause_and_whether_time_can_cure_it(hang, case):
    members, detector = hang(case), StuckDetector()
    if case.id == "accept-with-socket-timeout" and not zoo.may_copy_descriptors():
        pytest.skip("pidfd_getfd is refused here")
    if case.stuck == "later":
        eventually(lambda: detector.look(members, RunContext(), time.monotonic()).dead_s)
        assert not detector.look(members, RunContext(), time.monotonic()).stuck_s
    elif case.stuck:
        eventually(lambda: detector.look(members, RunContext(), time.monotonic()).stuck_s)
    else:
        assert [detector.look(members, RunContext(), now).stuck_s for now in (0, 1, 2, 3)] == [
            0
        ] * 4


def test_a_prompt_that_someone_may_answer_is_not_stuck(hang):
    members, detector = hang(CASES["shell-read"]), StuckDetector()
    assert [
        detector.look(members, RunContext(attended=True), now).stuck_s for now in (0, 1, 2)
    ] == [0] * 3


@pytest.mark.parametrize("name", ["python-server", "tail-follow", "fcntl-held", "shell-read"])
def test_without_the_system_call_the_cause_is_inferred_and_never_stuck(hang, monkeypatch, name):
    from pulse.platform.evidence.linux import syscalls

    monkeypatch.setattr(syscalls, "parse", lambda line, names: None)  # As under Yama.
    members, detector = hang(CASES[name]), StuckDetector()
    assert [detector.look(members, RunContext(), now).stuck_s for now in (0, 1, 2)] == [0] * 3


@pytest.mark.parametrize(
    "name", ["python-server", "connect-hangs", "stopped-worker", "regex-backtracking"]
)
def test_what_other_systems_can_show(hang, monkeypatch, name):
    from pulse.platform.evidence import portable, reader

    monkeypatch.setattr(reader, "sample", portable.sample)
    members = hang(CASES[name])
    eventually(lambda: diagnose(members, RunContext())["working"] is (CASES[name].cause == "busy"))


@pytest.mark.skipif(sys.platform == "linux" and os.geteuid() == 0, reason="root may read anything")
def test_a_private_process_is_unknown_and_says_what_is_missing(hang):
    code = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); time.sleep(30)"
    members = hang(zoo.Case("private", "unknown", python=code, says="could not be read"))
    assert "only root may inspect it" in diagnose(members, RunContext(), 2)["evidence"][0]
