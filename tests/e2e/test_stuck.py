import sys
from subprocess import PIPE

import pytest
from harness import python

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
