"""`run --yield`, `wait` and `send`: a slow job is handed back, not ended."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import alive, eventually, python

from pulse import api
from pulse.diagnose.stuck import Standstill
from pulse.services import following, sending

UNTIL_GO = "for i in $(seq 600); do [ -e go ] && break; sleep 0.1; done"
DEADLOCK = python("import threading; lock = threading.Lock(); lock.acquire(); lock.acquire()")


@pytest.fixture(autouse=True)
def stop_everything(pulse):
    yield
    if os.path.exists("work"):
        pulse("stop", "--all")


def test_a_job_that_ends_in_time_is_an_ordinary_run(pulse):
    done = pulse("run", "--yield", "50", "--", "sh", "-c", "echo out; echo err >&2; exit 3")
    assert (done.returncode, done.stdout, done.stderr[:4]) == (3, "out\n", "err\n")
    assert pulse.json("show")["timeout_s"] is None


def test_a_slow_job_lets_go_of_its_callers_pipes_and_finishes_its_step(pulse):
    job = ("--step", "slow", "--no-needs", "--", "sh", "-c", f"echo 3/10; {UNTIL_GO}; echo late")
    done = pulse("run", "--yield", "0.3", *job)
    assert done.returncode == 75
    assert "next: pulse " in done.stderr
    Path("go").touch()
    eventually(lambda: pulse.json("ps")["runs"])
    assert pulse("wait").returncode == 0
    assert pulse("logs").stdout == "3/10\nlate\n"
    assert pulse.json("run", "--yield", "50", *job)["ending"] == "skipped"


@pytest.mark.slow
def test_handing_back_tells_of_dropped_input_and_of_the_run_around_it(pulse):
    inner = f"echo data | pulse run --yield 5 -- sh -c 'printf Ready; {UNTIL_GO}' 2>&1"
    said = pulse("run", "--", "sh", "-c", inner).stdout
    assert "Ready\npulse: " in said
    assert "input on stdin was not passed on" in said
    assert "is ended when that ends" in said


def test_python_hands_a_job_back_too():
    going = api.run(["sh", "-c", f"{UNTIL_GO}; exit 5"], yield_=0.2)
    assert going.ending is None
    Path("go").touch()
    assert api.wait(going.run).exit_code == 5


def test_output_to_a_file_goes_on_after_the_return(pulse):
    with open("out", "w") as out:
        job = ("sh", "-c", f"{UNTIL_GO}; echo late")
        assert pulse("run", "--yield", "0.2", "--", *job, stdout=out).returncode == 75
    Path("go").touch()
    eventually(lambda: Path("out").read_text() == "late\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_until_it_is_handed_back_the_job_ends_with_its_caller(pulse, number):
    running = pulse.spawn("run", "--yield", "50", "--", "sh", "-c", "echo $$; exec sleep 60")
    pid = int(running.stdout.readline())
    running.send_signal(number)
    eventually(lambda: not alive(pid))


def test_wait_takes_several_runs_and_returns_when_one_is_stuck(pulse):
    pulse("start", "--name", "fine", "--", "sh", "-c", f"{UNTIL_GO}; exit 4")
    pulse("start", "--name", "dead", "--timeout", "60", "--", *DEADLOCK)
    done = pulse("wait", "fine", "dead", "--or-stuck", "--json")
    fine, dead = json.loads(done.stdout)["runs"]
    assert (done.returncode, fine["ending"], dead["state"]) == (75, None, "stuck")
    assert dead["next"] == f"pulse stop {dead['run']}"
    pulse("stop", "dead")
    Path("go").touch()
    assert pulse("wait", "fine", "dead").returncode == 4


def test_a_conversation_keeps_its_password_out_of_the_log(pulse):
    talk = (
        "import getpass; name = input('Name: '); word = getpass.getpass(); print(name, len(word))"
    )
    pulse("start", "--pty", "--name", "talk", "--timeout", "60", "--", *python(talk))
    assert pulse.json("wait", "talk", "--or-stuck")["state"] == "asking"
    first = pulse("send", "talk", "Ada")
    assert (first.returncode, first.stdout.split()) == (0, ["Ada", "Password:"])
    last = pulse("send", "talk", "-", input="hunter2\n")
    assert (last.returncode, last.stdout.split()) == (0, ["Ada", "7"])
    assert "hunter2" not in pulse("logs", "talk").stdout
    assert "has ended" in pulse("send", "talk", "more").stderr


def test_a_key_interrupts_and_a_job_without_a_terminal_is_refused(pulse):
    pulse("start", "--pty", "--name", "typed", "--", "sleep", "60")
    assert pulse("send", "typed", "--key", "ctrl-c").returncode == 130
    pulse("start", "--name", "plain", "--", "sleep", "60")
    assert "pulse start --name plain --pty -- sleep 60" in pulse("send", "plain", "y").stderr


def test_keys_have_names():
    assert [*map(sending.key, ("Enter", "ctrl+D", "C-c", "q"))] == ["\r", "\x04", "\x03", "q"]
    with pytest.raises(ValueError, match="ctrl-a"):
        sending.key("f13")


@pytest.mark.parametrize(
    ("still", "paused", "question", "state"),
    [
        (Standstill(), False, False, None),
        (Standstill(dead_s=4), False, False, None),
        (Standstill(dead_s=10), False, False, "stuck"),
        (Standstill(2, 2), False, False, "stuck"),
        (Standstill(9, 9), True, False, None),
        (Standstill(), True, True, "asking"),
        (Standstill(2, 2, asking_s=2), False, False, "asking"),
        (Standstill(2, 2, serving_s=2), False, False, "serving"),
    ],
)
def test_how_a_run_stands(still, paused, question, state):
    assert following.standing(still, paused=paused, question=question) == state
