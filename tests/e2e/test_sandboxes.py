"""Sandboxes whose /proc misleads, and commands that share nothing but the project."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PULSE, eventually

from pulse.base.workspace import Workspace
from pulse.runs import requests
from pulse.runs.records import Run

UNSHARE = ["unshare", "--pid", "--fork", "--kill-child"]
SANDBOX = [*UNSHARE, "--mount-proc"]
#: Leaves an orphan in a session of its own, which holds a lock for as long as it lives.
ESCAPER = (
    "(setsid flock held sh -c 'touch up; exec sleep 60' &); until test -e up; do sleep 0.05; done"
)


@pytest.fixture(autouse=True)
def namespaces():
    if (
        sys.platform != "linux"
        or subprocess.run([*SANDBOX, "true"], capture_output=True).returncode
    ):
        pytest.skip("needs the right to make a PID namespace")


@pytest.mark.parametrize(
    "inside",
    [
        pytest.param(UNSHARE, id="another namespace's /proc"),
        pytest.param(["sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"], id="no /proc"),
    ],
)
def test_the_tree_is_ended_and_no_stranger(inside):
    script = 'sleep 60 & "$@" >result; kill $! && flock -n held echo clean'
    run = [*PULSE, "run", "--json", "--", "sh", "-c", ESCAPER]
    command = [*SANDBOX, *inside, "sh", "-c", script, "sh", *run]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.stdout == "clean\n", done.stderr
    assert json.loads(Path("result").read_text())["exit_code"] == 0


def test_why_and_stop_reach_a_run_in_another_sandbox():
    def elsewhere(*words):
        command = [*SANDBOX, *PULSE, *words, "--json"]
        return json.loads(subprocess.run(command, capture_output=True, timeout=60).stdout)

    job = ["run", "--name", "job", "--json", "--", "sh", "-c", "touch up; exec sleep 60"]
    with subprocess.Popen([*SANDBOX, *PULSE, *job], stdout=subprocess.PIPE) as run:
        try:
            eventually(Path("up").exists)
            assert eventually(lambda: "sleep" in json.dumps(elsewhere("why", "job")["processes"]))
            elsewhere("stop", "job")
            assert json.loads(run.communicate(timeout=60)[0])["ending"] == "cancelled"
        finally:
            run.kill()


def test_an_answer_from_this_release_can_be_read():
    run = Run(Workspace.find(), "job")
    Path(run.folder).mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "fixtures/formats/0.2/why.json", run.file("why.json"))
    assert requests.answer_file(run).read()["diagnosis"]["cause"] == "sleeping"
