"""`pulse start` as guard writes it for an agent, and as it behaves in an agent's sandbox."""

import socket
import sys

import pytest
from harness import python

SERVER = """import socket, time
time.sleep(0.5)
server = socket.create_server(("127.0.0.1", 0))
time.sleep(60)"""


def test_any_port_waits_for_whichever_port_is_opened(pulse):
    found = pulse.json("start", "--any-port", "--", *python(SERVER))
    socket.create_connection(("127.0.0.1", found["ports"][0])).close()
    assert pulse(*found["next"].split()[1:]).returncode == 0
    pulse("stop", found["run"])


def test_any_port_keeps_a_job_that_opens_none_and_reports_one_that_fails(pulse):
    quiet = python("import time; time.sleep(60)")
    found = pulse.json("start", "--any-port", "--ready-timeout", "0.2", "--", *quiet)
    assert (found["state"], found["ports"]) == ("started", [])
    pulse("stop", found["run"])
    assert pulse("start", "--any-port", "--", *python("exit(3)")).returncode == 1


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the sandbox ends nothing")
def test_no_lasting_job_is_promised_in_a_sandbox(pulse, monkeypatch):
    monkeypatch.setenv("SANDBOX_RUNTIME", "1")
    found = pulse.json("start", "--", *python("import time; time.sleep(60)"))
    pulse("stop", found["run"])
    assert "sandbox will end it" in found["notes"][0]
    assert "run_in_background" in found["next"]
