"""The back end of macOS and the BSDs: process groups, psutil and a marker, with no subreaper."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest
from harness import alive, eventually, python

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows has a back end of its own")

# Each is the body of a child. Its parent exits once the child has said who it is.
ESCAPES = {
    "stays in the group": "stay({})",
    "new session, with the marker": "os.setsid(); stay(os.environ)",
    "double fork": "os.setsid(); os.fork() and os._exit(0); stay(os.environ)",
    "a group of its own, with no marker": "os.setpgid(0, 0); stay({})",
    "ignores TERM": "signal.signal(signal.SIGTERM, signal.SIG_IGN); stay(os.environ)",
}
SCRIPT = """
import os, signal, sys, time

def stay(environment):
    script = 'echo $$ >draft; /bin/mv draft child; exec /bin/sleep 60'
    os.execve('/bin/sh', ['sh', '-c', script], environment)

if os.fork() == 0:
    {child}
while not os.path.exists('child'):
    time.sleep(0.01)
{then}
"""


@pytest.fixture(autouse=True)
def portable(project, monkeypatch):
    monkeypatch.setenv("PULSE_BACKEND", "portable")


def command(child, then=""):
    return python(SCRIPT.format(child=child, then=then))


def child_pid():
    eventually(Path("child").exists)
    return int(Path("child").read_text())


@pytest.mark.parametrize("escape", ESCAPES)
def test_an_orphan_is_traced_and_ended(pulse, escape):
    result = pulse.json("run", "--grace", "0.2", "--", *command(ESCAPES[escape]))
    assert (result["exit_code"], result["survivors"]) == (0, [])
    assert child_pid() in [each["pid"] for each in result["reaped"]]
    assert not alive(child_pid())


@pytest.mark.slow
def test_what_was_kept_is_reaped_though_it_shows_no_marker(pulse):
    pulse("run", "--keep-background", "--", *command("stay({})"))
    assert alive(child_pid())
    pulse("reap", "last")
    assert not alive(child_pid())


@pytest.mark.slow
def test_a_command_that_shows_no_marker_ends_with_its_supervisor(pulse):
    front = pulse.spawn("run", "--", "env", "-i", "/bin/sleep", "60")
    pid = eventually(lambda: pulse.json("show").get("pid"))
    eventually(lambda: psutil.Process(pid).name() == "sleep")
    psutil.Process(pid).parent().kill()
    assert front.wait(30) == 121
    eventually(lambda: not alive(pid))


@pytest.mark.parametrize("victim", ["front", "supervisor"])
def test_the_death_of_either_pulse_process_ends_the_tree(pulse, victim):
    run = pulse.spawn("run", "--", *command(ESCAPES["double fork"], "time.sleep(60)"))
    child = child_pid()
    front = psutil.Process(run.pid)
    (front if victim == "front" else front.children()[0]).kill()
    assert eventually(lambda: not alive(child))


def test_a_child_with_no_marker_is_found_through_its_parent(pulse):
    run = pulse.spawn("run", "--json", "--", *command("os.setsid(); stay({})", "time.sleep(60)"))
    child = child_pid()
    run.send_signal(signal.SIGTERM)
    assert json.loads(run.communicate()[0])["exit_code"] == 143
    assert not alive(child)


def test_a_stranger_with_another_runs_marker_is_left_alone(pulse):
    other = pulse.spawn("run", "--", *command(ESCAPES["double fork"], "time.sleep(60)"))
    child = child_pid()
    assert pulse.json("run", "--", "true")["reaped"] == []
    assert alive(child)
    other.terminate()
    other.wait()


def test_an_orphan_counts_as_the_live_runs_own_for_other_commands(pulse):
    orphaned = ESCAPES["double fork"]
    pulse.spawn("run", "--name", "job", "--", *command(orphaned, "time.sleep(60)"))
    child = child_pid()
    assert eventually(lambda: child in [p["pid"] for p in pulse.json("why", "job")["processes"]])
