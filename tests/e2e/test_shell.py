"""`pulse-shell` is bash until something goes wrong."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import pytest
from harness import alive, eventually, free_port, git

from pulse.base.workspace import Workspace
from pulse.cli.shell import split
from pulse.diagnose.stuck import Standstill
from pulse.executor.shell.policy import Audience, decide
from pulse.runs import shell_store

DEADLOCK = "import threading\nlock = threading.Lock()\nlock.acquire()\nlock.acquire()\n"
BURIED = "for i in $(seq 600); do [ $i = 300 ] && echo 'db.c:41:7: error: no'; echo ok $i; done"
UNTIL_GO = "for i in $(seq 600); do [ -e go ] && break; sleep 0.1; done"


def shell(*words, program="pulse-shell", **options):
    defaults = {"stdout": PIPE, "stderr": PIPE, "input": b"typed\n", "timeout": 60}
    return subprocess.run([program, *words], **defaults | options)


@pytest.fixture
def spawn():
    started = []

    def start(*words, **options):
        defaults = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE, "start_new_session": True}
        started.append(subprocess.Popen(["pulse-shell", *words], **defaults | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    "words",
    [
        ("-c", "echo out; echo err >&2; exit 3"),
        ("-c", 'echo "$0" "$@"', "name", "one", "t w o"),
        ("-eo", "pipefail", "-c", "false | true; echo not reached"),
        ("-c", "cat; printf '\\0\\377'"),
        ("-c", "no-such-program"),
        ("-c", "kill -TERM $$"),
        ("-c", "kill -KILL $$"),
        ("-c", "yes | head -1; echo ${PIPESTATUS[0]}"),
        ("-c", "seq 100000"),
        ("-c", "seq 5000; exit 1"),
        ("-c", "env | grep -v -e ^_= -e ^PULSE_WATCHED= | sort; trap"),
        ("--noprofile", "--norc", "-e", "script.sh", "an argument"),
        ("-s",),
    ],
    ids=" ".join,
)
def test_it_gives_what_bash_gives(words):
    Path("script.sh").write_text('echo "$1"; false; echo not reached\n')
    plain = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"]}
    ours, real = shell(*words, env=plain), shell(*words, env=plain, program="bash")
    assert (ours.returncode, ours.stdout, ours.stderr) == (
        real.returncode,
        real.stdout,
        real.stderr,
    )
    assert os.listdir() == ["script.sh"]


def test_a_file_and_a_terminal_are_the_shells_own():
    with open("out", "wb") as out:
        shell("-c", "[ -f /dev/stdout ] && echo file", stdout=out)
    assert Path("out").read_text() == "file\n"
    master, terminal = os.openpty()
    assert shell("-c", "[ -t 1 ] && [ -t 2 ]", stdout=terminal, stderr=terminal).returncode == 0
    os.close(master)
    os.close(terminal)


def test_a_daemon_is_left_alone_and_still_heard(spawn):
    running = spawn("-c", f"({UNTIL_GO}; echo late) & echo early")
    assert running.wait(30) == 0
    Path("go").touch()
    assert running.stdout.read() == b"early\nlate\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_reaches_the_command(spawn, number):
    running = spawn("-c", "echo $$; exec sleep 60")
    pid = int(running.stdout.readline())
    running.send_signal(number)
    assert running.wait(30) == -number
    if sys.platform == "linux":
        eventually(lambda: not alive(pid))


@pytest.mark.parametrize("to_file", [False, True])
def test_a_long_failure_ends_with_its_digest_and_can_be_found(pulse, to_file):
    git("init", "-q")
    line = f"{BURIED}; exit 2"
    with open(Path.home() / "out", "w+b") as out:
        done = shell("-c", line, stdout=out if to_file else PIPE, stderr=STDOUT)
        out.seek(0)
        said = (done.stdout or out.read()).decode().partition("ok 600\n")[2]
    assert (done.returncode, "db.c:41:7: error: no" in said) == (2, True)
    assert pulse("logs").stdout.endswith("ok 600\n")
    assert line[:40] in pulse("ps").stdout
    assert os.listdir() == [".git"]
    assert "seq 600" not in pulse("resume").stdout


def test_a_record_from_this_release_is_found_under_its_text(pulse):
    sample = Path(__file__).parents[1] / "fixtures/formats/0.2/shell/record.json"
    folder = shell_store.of(Workspace.find()).make(".pulse", "runs", "sample")
    shutil.copy(sample, folder)
    assert 'seq 300; echo "a.c' in pulse("ps", "--all").stdout
    assert pulse.json("show", "sample")["error_line"] == "a.c:1:1: error: no"


def test_a_slow_command_can_be_found_and_stopped_under_the_typed_text(pulse, spawn):
    wrapped = "true && eval 'sleep 60 | cat' < /dev/null && pwd -P >| cwd"
    running = spawn("--agent", "bash", "-c", wrapped)
    eventually(lambda: "  sleep 60 | cat" in pulse("ps").stdout)
    assert pulse.json("why", "sleep 60 | cat")["live"]
    assert pulse("stop", "sleep 60 | cat").returncode == 0
    assert running.communicate(timeout=30)[0] == b""


def test_a_hang_is_explained_where_nothing_can_be_written(monkeypatch):
    Path("job.py").write_text(DEADLOCK)
    for name in ("XDG_STATE_HOME", "TMPDIR"):
        monkeypatch.setenv(name, os.path.join(os.devnull, "none"))
    monkeypatch.setenv("PULSE_STUCK", "0.5")
    done = shell("-c", "python job.py")
    assert (done.returncode, b"is deadlocked" in done.stderr) == (125, True)
    assert os.listdir() == ["job.py"]


def test_under_stuck_a_deadlock_behind_a_pipe_is_ended_and_explained(pulse, monkeypatch):
    Path("job.py").write_text(DEADLOCK)
    monkeypatch.setenv("PULSE_STUCK", "0.5")
    done = shell("-c", "python job.py | tail -3; echo went on")
    assert (done.returncode, done.stdout) == (125, b"")
    assert b"job.py:4" in done.stderr
    assert pulse.json("why")["diagnosis"]["cause"] == "deadlock"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize(
    ("timer", "code"), [("setInterval(() => 0, 60000)", 125), ("setTimeout(() => 0, 9000)", 0)]
)
def test_finished_tests_are_asked_what_keeps_them_alive(monkeypatch, timer, code):
    Path("check.js").write_text(f"console.log('3 tests passed')\n{timer}\n")
    monkeypatch.setenv("PULSE_STUCK", "2")
    done = shell("-c", "node check.js")
    assert (done.returncode, b"check.js:2" in done.stderr) == (code, bool(code))


@pytest.mark.slow
def test_a_dead_tree_is_explained_once_and_left_running(spawn):
    Path("job.py").write_text(DEADLOCK)
    Path("Makefile").write_text("all:\n\t@python job.py\n")
    with open("err", "wb") as errors:
        running = spawn("-c", "make SHELL=pulse-shell", stderr=errors)
    eventually(lambda: "job.py:4" in Path("err").read_text(), within=60)
    with pytest.raises(subprocess.TimeoutExpired):
        running.wait(3)
    assert Path("err").read_text().count("pulse:") == 1


@pytest.mark.slow
def test_a_server_and_a_sleep_are_never_ended(spawn, monkeypatch):
    monkeypatch.setenv("PULSE_STUCK", "0.5")
    server = spawn("-c", f"python -m http.server -b 127.0.0.1 {free_port()}")
    assert shell("-c", "sleep 13").stderr == b""
    assert server.poll() is None


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_gets_the_same_result():
    Path("Makefile").write_text("V := $(shell echo v)\nall:\n\t@echo $(V); exit 4\n")
    ours, real = shell("SHELL=pulse-shell", program="make"), shell("SHELL=bash", program="make")
    assert (ours.returncode, ours.stdout, ours.stderr) == (
        real.returncode,
        real.stdout,
        real.stderr,
    )


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ("-c line name", ("c", ["line", "name"])),
        ("-l -c -- line", ("lc", ["line"])),
        ("-euxo pipefail +O extglob -c line", ("euxoc", ["line"])),
        ("--rcfile file --norc script -c", ("", ["script", "-c"])),
    ],
)
def test_options_are_told_from_operands(arguments, found):
    assert split(arguments.split()) == found


@pytest.mark.parametrize(
    ("still", "stuck", "audience", "action"),
    [
        (Standstill(9, 9), 0, Audience(False, False, False), None),
        (Standstill(10, 10), 0, Audience(False, False, False), "speak"),
        (Standstill(99, 99), 0, Audience(False, False, True), None),
        (Standstill(10, 10), 12, Audience(True, False, False), None),
        (Standstill(10, 10), 60, Audience(True, False, False), "speak"),
        (Standstill(12, 12), 12, Audience(True, False, True), "end"),
        (Standstill(99, 0), 12, Audience(True, False, False), "speak"),
        (Standstill(99, 99, serving_s=99), 12, Audience(True, False, False), "speak"),
        (Standstill(99, 99, serving_s=99), 12, Audience(False, False, False), None),
        (Standstill(99, 99, asking_s=99), 12, Audience(True, True, False), None),
        (Standstill(99, 99, asking_s=99), 12, Audience(True, False, False), "end"),
    ],
)
def test_what_is_done_about_a_standstill(still, stuck, audience, action):
    assert decide(still, stuck, audience) == action


@pytest.mark.parametrize("before", ["ulimit -n 10", "PATH=/nowhere"])
def test_the_command_runs_once_in_a_cramped_place(before):
    line = f"{before}; exec {shutil.which('pulse-shell')} -c 'echo once >> ran'"
    assert shell("-c", line, program="bash").returncode == 0
    assert Path("ran").read_text() == "once\n"


def test_a_script_is_kept_under_its_name(pulse):
    Path("job.sh").write_text("seq 500; exit 1")
    for _ in range(2):
        shell("-eo", "pipefail", "job.sh")
    assert pulse("logs", "job.sh").stdout.endswith("500\n")
    assert "begins 2 run ids" in pulse("logs", "job").stderr


def test_steps_remember_the_script_above_the_shell(pulse):
    Path("all.sh").write_text("pulse-shell -c 'pulse run --step one --no-needs -- false'; exit")
    shell("all.sh", program="bash")
    assert "next: bash all.sh" in pulse("steps").stdout


@pytest.mark.slow
@pytest.mark.parametrize("to_file", [False, True])
def test_the_error_that_began_a_flood_is_kept(pulse, to_file):
    with open("out", "wb") as out:
        line = "echo 'db.c:4:7: error: no'; yes 'and so on' | head -c 12000000; exit 1"
        shell("-c", line, stdout=out if to_file else PIPE)
    assert pulse("logs").stdout.startswith("db.c:4:7: error: no\nand so on")
