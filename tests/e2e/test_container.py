"""pulse as a container's first process, and in an account with next to nothing."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from harness import PULSE, eventually, python

pytestmark = pytest.mark.skipif(os.name == "nt", reason="these are Unix conditions")


@pytest.fixture
def as_init():
    """Start pulse as PID 1 of a namespace. The namespace dies with the `unshare` returned."""
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs a PID namespace")
    started = []

    def start(script):
        command = [*unshare, *PULSE, "run", "--json", "--", "sh", "-c", script]
        started.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE))
        eventually(Path("ready").exists)
        return started[-1], psutil.Process(started[-1].pid).children()[0]

    yield start
    for process in started:
        with process:
            process.kill()


def names_below(process):
    try:
        return sorted(each.name() for each in process.children(recursive=True))
    except psutil.NoSuchProcess:  # One was reaped as we looked.
        return names_below(process) if process.is_running() else []


def test_as_pid_1_term_is_honoured_and_the_command_may_clean_up(as_init):
    box, init = as_init("trap 'echo tidied; exit' TERM; : >ready; sleep 60 & wait")
    init.send_signal(signal.SIGTERM)
    result = json.loads(box.communicate(timeout=30)[0])
    assert (box.returncode, result["ending"], result["tail"]) == (143, "cancelled", ["tidied"])


def test_as_pid_1_the_commands_orphans_are_reaped(as_init):
    box, init = as_init("for n in 1 2 3; do (cat /dev/null &); done; : >ready; exec sleep 60")
    # What is left is the supervisor and the command. A zombie would still be listed.
    assert eventually(lambda: names_below(init) == sorted([init.name(), "sleep"]))
    assert box.poll() is None


@pytest.mark.skipif(not shutil.which("nsenter"), reason="needs nsenter")
def test_as_pid_1_orphans_from_outside_the_run_are_reaped(as_init):
    _, init = as_init(": >ready; exec sleep 60")
    # As `docker exec` does.
    enter = ["nsenter", "--target", str(init.pid), "--user", "--pid", "--preserve-credentials"]
    subprocess.run([*enter, "sh", "-c", "sleep 60 &"], check=True)
    visitor = eventually(lambda: [each for each in init.children() if each.name() == "sleep"])[0]
    visitor.kill()
    assert eventually(lambda: not psutil.pid_exists(visitor.pid))


def test_no_home_no_path_and_the_c_locale(pulse):
    bare = {"LC_ALL": "C", "PYTHONUTF8": "0"}
    say = python("import os, sys; os.write(1, os.fsencode(sys.argv[1])); sys.exit(3)")
    done = pulse("run", "--", *say, "caf\u00e9", env=bare)
    assert (done.returncode, done.stdout) == (3, "caf\u00e9")
    for words in (["ps", "--all"], ["logs", "last"], ["show", "last"], ["resume"]):
        assert pulse(*words, env=bare).returncode == 0, words
