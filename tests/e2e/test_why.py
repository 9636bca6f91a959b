import subprocess
import sys

import pytest
from harness import alive, eventually, python

linux = pytest.mark.skipif(sys.platform != "linux", reason="the evidence comes from /proc")
SERVE = """
import pathlib, socket
server = socket.create_server(("127.0.0.1", 0))
server.settimeout(60)
pathlib.Path("port").write_text(str(server.getsockname()[1]))
server.accept()
"""


def once_it_is(cause, pulse, *args):
    def answer():
        found = pulse.json("why", *args)
        return found if (found.get("diagnosis") or {}).get("cause") == cause else None

    return eventually(answer)


@linux
def test_a_live_run_is_explained_and_left_running(pulse, project):
    run = pulse.spawn("run", "--name", "web", "--", "sh", "-c", '"$@" | cat', "sh", *python(SERVE))
    eventually((project / "port").exists)
    found = once_it_is("server", pulse, "web")
    assert found["live"]
    assert f"127.0.0.1:{(project / 'port').read_text()}" in found["diagnosis"]["summary"]
    assert sorted(each["cause"] for each in found["processes"]) == ["pipe", "server", "unknown"]

    drawn = pulse("why").stdout
    assert f"*   {found['diagnosis']['pid']} " in drawn
    assert "cat: waiting to read from a pipe" in drawn
    assert run.poll() is None
    assert all(alive(each["pid"]) for each in found["processes"])


@linux
def test_any_process_can_be_asked_about(pulse):
    with subprocess.Popen(["sleep", "60"]) as sleeper:
        try:
            found = once_it_is("sleeping", pulse, "--pid", sleeper.pid)
        finally:
            sleeper.kill()
    assert (found["run"], found["diagnosis"]["pid"]) == (None, sleeper.pid)


def test_a_finished_run_shows_what_was_recorded(pulse):
    result = pulse.json("run", "--timeout", "0.5", "--", *python("import time; time.sleep(60)"))
    found = pulse.json("why", result["run"])
    assert (found["live"], found["diagnosis"]) == (False, result["diagnosis"])


def test_a_run_that_ended_by_itself_has_no_diagnosis(pulse):
    pulse("run", "--", *python(""))
    assert "nothing was diagnosed" in pulse("why").stdout


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        ((), 1, "no run yet"),
        (("--pid", "999999999"), 1, "no process 999999999"),
        (("last", "--pid", "1"), 2, "not both"),
    ],
)
def test_bad_input_gets_one_line(pulse, args, code, words):
    done = pulse("why", *args)
    assert done.returncode == code
    assert words in done.stderr
    assert len(done.stderr.splitlines()) == 1
