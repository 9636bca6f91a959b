import sys
from subprocess import PIPE

import pytest
from harness import eventually, python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the evidence comes from /proc")


@pytest.mark.parametrize(
    ("flags", "command", "cause"),
    [
        (["--pty"], python("input('Apply? [y/N] ')"), "input"),
        ([], python("import threading; threading.Event().wait()"), "deadlock"),
        ([], ["sh", "-c", ": > app.log; tail -f app.log"], "file-watch"),
    ],
)
def test_a_dead_wait_is_ended(pulse, flags, command, cause):
    result = pulse.json("run", "--stuck", "0.5", "--timeout", "30", *flags, "--", *command)
    assert (result["ending"], result["exit_code"]) == ("stuck", 125)
    assert result["diagnosis"]["cause"] == cause


def test_a_test_that_sleeps_beside_its_own_server_is_left_to_finish(pulse):
    code = """
import socketserver, threading, time
server = socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
time.sleep(2)
"""
    assert pulse.json("run", "--stuck", "0.25", "--", *python(code))["exit_code"] == 0


def test_waiting_for_a_slow_producer_is_not_stuck(pulse):
    run = pulse.spawn(
        "run", "--stuck", "0.25", "--timeout", "2", "--stdin", "--", "cat", stdin=PIPE
    )
    assert run.wait(30) == 124


@pytest.mark.slow
def test_a_run_that_looks_dead_says_so_once_and_goes_on(pulse, project):
    code = "import signal, threading; signal.alarm(90); threading.Event().wait()"
    runs = {}
    for name, flags in {"quiet": ["--quiet"], "json": ["--json"], "plain": []}.items():
        with open(project / f"{name}.txt", "w") as said:
            words = ["run", "--timeout", "80", *flags, "--", *python(code), name]
            runs[name] = pulse.spawn(*words, stderr=said)
    eventually(lambda: "looks stuck" in (project / "plain.txt").read_text(), within=70)
    for name, run in runs.items():
        assert run.poll() is None
        run.terminate()
        run.wait(60)
        assert (project / f"{name}.txt").read_text().count("looks stuck") == (name == "plain")


def test_a_job_that_was_working_earns_no_strike(pulse):
    code = "for _ in range(10**9): print(1)"
    working = pulse.json("run", "--timeout", "1.5", "--", *python(code))
    # On a machine so slow that it had not begun to print, a strike is right.
    assert bool(working["strikes"]) is not bool(working["diagnosis"]["working"])
