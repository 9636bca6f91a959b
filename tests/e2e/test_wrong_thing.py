"""What pulse must not end: a job that prints into a buffer, a paused inner run, a shared daemon."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from harness import PULSE, alive, eventually, python

from pulse.base.workspace import Workspace
from pulse.executor.job import should_retry
from pulse.platform.buffers import Buffers
from pulse.platform.daemons import SHARED, matches
from pulse.platform.processes import inspect
from pulse.runs import lookup
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse.tracking import pause

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
#: Prints through the C library, which knows nothing of Python's wish to be unbuffered.
PRINTS_IN_C = """
import ctypes, time
libc = ctypes.CDLL(None)
buffer = ctypes.create_string_buffer(4096)
libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), buffer, 0, 4096)
for number in range({lines}):
    libc.printf(b"test %d ok\\n", number)
    time.sleep(0.1)
{then}
libc.fflush(None)
"""
DAEMON = """
import os, socket, time
os.fork() and os._exit(0)
os.setsid()
listener = socket.socket(socket.AF_UNIX)
listener.bind("socket")
listener.listen()
listener.settimeout(60)
with open("draft", "w") as file:
    file.write(str(os.getpid()))
os.rename("draft", "pid")
client, _ = listener.accept()
client.send(b"!")
time.sleep(60)
"""


@linux
def test_a_c_programs_buffer_can_be_read():
    code = PRINTS_IN_C.format(lines=2, then="input()")
    with subprocess.Popen(python(code), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as printer:
        ours, members = Buffers([os.fstat(printer.stdout.fileno()).st_ino]), [inspect(printer.pid)]
        eventually(lambda: [*ours.held(members).values()] == [b"test 0 ok\ntest 1 ok\n"])
        assert Buffers([]).held(members) == {}
        printer.communicate(b"\n")


@linux
@pytest.mark.slow
def test_printing_into_a_buffer_is_not_silence_and_the_last_line_is_not_lost(pulse):
    code = PRINTS_IN_C.format(lines=80, then="time.sleep(60)")
    result = pulse.json("run", "--idle", "5", "--", *python(code))
    assert (result["ending"], result["last_line"]) == ("idle", "test 79 ok")
    assert "buffered" in " ".join(result["notes"])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("perl"), reason="needs perl")
def test_a_buffer_that_cannot_be_read_is_named_with_its_cure(pulse):
    result = pulse.json("run", "--idle", "3", "--", "perl", "-e", 'print "hi\n"; sleep 60')
    assert "perl may have output buffered" in " ".join(result["notes"])
    assert "--pty" in result["next"]


@linux
@pytest.mark.slow
def test_a_buffer_further_up_a_pipeline_is_read_too(pulse):
    code = PRINTS_IN_C.format(lines=2, then="time.sleep(60)")
    line = ("sh", "-c", '"$@" | cat', "sh", *python(code))
    result = pulse.json("run", "--idle", "4", "--", *line)
    assert result["last_line"] == "test 1 ok"
    assert "writes into a pipeline" in " ".join(result["notes"])


@linux
@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("mawk"), reason="needs mawk")
def test_mawk_is_known_to_hold_its_input(pulse):
    result = pulse.json("run", "--idle", "3", "--", "sh", "-c", "(echo hi; sleep 60) | mawk 1")
    assert "mawk -W interactive" in result["next"]


@pytest.mark.slow
def test_output_that_an_inner_run_holds_back_is_not_silence(pulse):
    ticks = ("sh", "-c", "for n in $(seq 35); do echo $n; sleep .2; done")
    done = pulse("run", "--idle", "6", "--", *PULSE, "run", "--tail", "1", "--", *ticks)
    assert (done.returncode, done.stdout) == (0, "35\n")


def outer_run():
    found, _ = lookup.read_all(lookup.unfinished(Workspace.find()))
    return next(((run, record.spec) for run, record in found if record.spec.name == "outer"), None)


@pytest.mark.parametrize(
    "waits", ["pulse pause --for 60s --reason busy", "pulse queue ask Sure? --wait 60s &"]
)
def test_an_inner_runs_pause_counts_for_the_runs_around_it(pulse, waits):
    script = f"{waits}\nfor _ in $(seq 600); do test -e go && exit; sleep 0.1; done"
    inner = [*PULSE, "run", "--", *PULSE, "run", "--", "sh", "-c", script]
    pulse.spawn("run", "--name", "outer", "--", "sh", "-c", '"$@"; sleep 60', "sh", *inner)
    outer = eventually(outer_run)
    eventually(lambda: pause.in_force(*outer), within=40)
    Path("go").touch()
    eventually(lambda: not pause.in_force(*outer))


def test_each_inner_runs_progress_is_news_to_the_outer(pulse):
    step = "pulse run -- sh -c 'echo 1/1 >>$PULSE_PROGRESS'"
    done = pulse("run", "--", "sh", "-c", f'{step}; {step}; cat "$PULSE_PROGRESS"')
    reports = [json.loads(line) for line in done.stdout.splitlines()]
    assert len({report["inner_run"] for report in reports if "milestone" in report}) == 2
    assert reports[-1]["ended"]


@pytest.mark.parametrize(
    ("line", "shared"),
    [
        ("ssh-agent -s", True),
        ("ssh: /home/me/.ssh/host [mux]", True),
        ("/usr/lib/git-core/git gc --auto --quiet", True),
        ("/opt/bin/java -Xmx1g org.gradle.launcher.daemon.bootstrap.GradleDaemon 8.5", True),
        ("bazel(project) -Xverify:none", True),
        ("adb.exe -L tcp:5037 fork-server server", True),
        ("adb logcat", False),
        ("git fetch", False),
        ("ssh host", False),
        ("java -jar app.jar", False),
        ("grep tmux notes", False),
    ],
)
def test_the_table_of_shared_daemons(line, shared):
    for command in (line.split(), [line]):
        assert any(matches(row, command) for row in SHARED) == shared


@pytest.fixture
def daemon():
    """Gives the pid of the daemon that the setting names, once the run has started it."""
    Path("cached.py").write_text(DAEMON)
    Path("pulse.toml").write_text('shared_daemons = ["cached.py"]\n')
    yield lambda: eventually(Path("pid").exists) and int(Path("pid").read_text())
    with suppress(OSError):
        if alive(pid := int(Path("pid").read_text())):
            os.kill(pid, 9)


def test_a_shared_daemon_outlives_a_normal_exit_and_is_named(pulse, daemon):
    done = pulse("run", "--", "sh", "-c", "python cached.py; sleep 60 &")
    assert alive(daemon())
    assert f"(pid {daemon()})" in done.stderr
    assert "ended what it left running: sleep" in done.stderr


@pytest.mark.parametrize("in_use", [False, True])
def test_a_cancelled_run_ends_its_daemon_unless_another_uses_it(pulse, daemon, in_use):
    run = pulse.spawn("run", "--", "sh", "-c", "python cached.py; sleep 60")
    pid = daemon()
    with socket.socket(socket.AF_UNIX) as client:
        if in_use:
            client.connect("socket")
            client.recv(1)
        run.terminate()
        run.wait()
        assert alive(pid) == in_use


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
@pytest.mark.parametrize("joined", [False, True])
def test_ending_a_run_leaves_the_tmux_sessions_that_others_opened(pulse, joined, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")  # tmux would take the account's, which may be nologin.

    def session(name):
        stay = f"echo $$ >{name}.draft; mv {name}.draft {name}; exec sleep 60"
        return ["tmux", "-S", "socket", "-f", os.devnull, "new", "-d", "-s", name, stay]

    def pid(name):
        return eventually(Path(name).exists) and int(Path(name).read_text())

    run = pulse.spawn("run", "--", "sh", "-c", '"$@"; sleep 60', "sh", *session("job"))
    own = pid("job")
    try:
        if joined:
            subprocess.run(session("mine"), check=True)
            pid("mine")
        run.terminate()
        run.wait()
        eventually(lambda: not alive(own))
        listed = subprocess.run(["tmux", "-S", "socket", "ls"], capture_output=True, text=True)
        assert ("mine" in listed.stdout) == joined
    finally:
        subprocess.run(["tmux", "-S", "socket", "kill-server"], capture_output=True)


def test_no_retry_starts_beside_what_could_not_be_ended():
    spec, left = Spec(["sudo", "job"], ".", attempts=2), [{"pid": 7, "command": "job"}]
    assert should_retry(spec, Result(ending="timeout", exit_code=124), 1)
    assert not should_retry(spec, Result(ending="timeout", exit_code=124, survivors=left), 1)
    failed = Result(ending="exited", exit_code=1, survivors=left)
    assert should_retry(spec._replace(keep_background=True), failed, 1)
