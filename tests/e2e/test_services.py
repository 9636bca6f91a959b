"""`pulse start`, `wait`, `stop` and `with`, and `pulse.service`."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from harness import PULSE, alive, eventually, free_port, git, python

from pulse import PulseError
from pulse.api import service
from pulse.base.workspace import Workspace
from pulse.runs import lookup
from pulse.services import stopping

SLEEP = python("import time; time.sleep(60)")
needs_sh = pytest.mark.skipif(os.name == "nt", reason="the lines are written for sh")


@pytest.fixture(autouse=True)
def nothing_left(project):
    yield
    stopping.stop(stopping.everything(Workspace.find(project))[0])


def server(port, before="", after="time.sleep(60)"):
    """The command of a process that listens on `port`, and expires by itself."""
    listen = f"s = socket.create_server(('127.0.0.1', {port})); print('listening')"
    return python(f"import os, socket, time\n{before}\n{listen}\n{after}")


def until(path):
    """A line of Python that waits for a file, though not for ever."""
    return f"any(os.path.exists({path!r}) or time.sleep(0.02) for _ in range(3000))"


def is_open(port):
    with socket.socket() as client:
        client.settimeout(10)
        return client.connect_ex(("127.0.0.1", port)) == 0


def starting(port, **parts):
    return ["--start", shlex.join(server(port, **parts)), "--port", port]


def connect(port):
    return f"socket.create_connection(('127.0.0.1', {port}))"


def live():
    found, _ = lookup.read_all(lookup.unfinished(Workspace.find()))
    return [record for _, record in found if record.result.pid]


def test_a_service_from_start_to_stop(pulse, monkeypatch):
    monkeypatch.setenv("PULSE_TIMEOUT", "0.01")  # Meant for commands that end.
    port = free_port()
    command = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", port]
    words = ["start", "--name", "web", "--url", f"http://127.0.0.1:{port}/", "--ready-log", "^Serv"]
    first = pulse.json(*words, "--", *command)  # Returning at all shows that no pipe is held.
    assert (first["state"], first["ports"], first["already_running"]) == ("ready", [port], False)

    other = pulse("start", "--name", "web", "--", *SLEEP)
    assert (other.returncode, f"pulse stop {first['run']}" in other.stderr) == (1, True)
    rival = pulse.json("start", "--name", "rival", "--port", port, "--", *SLEEP)
    assert (rival["run"], rival["next"]) == (None, f"pulse stop {first['run']}")

    [stopped] = pulse.json("stop", "web")["runs"]
    assert (stopped["ok"], stopped["freed_ports"]) == (True, [port])
    assert not alive(first["pid"])
    again = pulse("stop", "web")
    assert (again.returncode, "already ended" in again.stdout) == (0, True)


def test_simultaneous_starts_give_one_service_and_all_wait_for_it(pulse):
    port = free_port()
    command = server(port, before=until("go"))
    words = ["start", "--json", "--name", "web"]
    starts = [pulse.spawn(*words, "--port", port, "--", *command) for _ in range(3)]
    eventually(live)
    impatient = pulse(*words, "--ready-timeout", "0.1", "--", *command)
    assert impatient.returncode == 124
    assert [each.poll() for each in starts] == [None] * 3
    Path("go").touch()
    found = [json.loads(each.communicate(timeout=60)[0]) for each in starts]
    assert {(each["run"], each["ready"]) for each in found} == {(live()[0].result.run, True)}
    assert sorted(each["already_running"] for each in found) == [False, True, True]


def test_a_stale_server_is_named_and_left_alone(pulse):
    with socket.create_server(("127.0.0.1", 0)) as stale:
        port = stale.getsockname()[1]
        done = pulse("start", "--url", f"http://localhost:{port}/", "--", *SLEEP)
        assert done.returncode == 1
        assert f"pid {os.getpid()}" in done.stderr
        assert "--any-owner" in done.stderr
        assert not live()

        assert pulse("start", "--port", port, "--any-owner", "--", *SLEEP).returncode == 0
        stopped = pulse("stop", "last")
        assert (stopped.returncode, f"port {port} is still held" in stopped.stdout) == (1, True)
        assert is_open(port)


def test_a_port_that_a_stranger_opens_during_the_wait_is_not_readiness(pulse):
    port = free_port()
    start = pulse.spawn("start", "--json", "--port", port, "--", *SLEEP)
    eventually(live)
    with socket.create_server(("127.0.0.1", port)):
        found = json.loads(start.communicate(timeout=60)[0])
    assert (start.returncode, found["state"], found["holder"]["pid"]) == (1, "taken", os.getpid())
    assert not alive(found["pid"])


def test_a_service_that_dies_fails_at_once_with_its_digest(pulse):
    crash = python("print('fatal error: no database'); print('noise\\n' * 200); exit(3)")
    done = pulse("start", "--port", free_port(), "--ready-timeout", "0", "--", *crash)
    assert done.returncode == 1
    assert "(exit 3)" in done.stderr
    assert "fatal error: no database" in done.stderr


def test_a_command_that_is_not_found_has_not_started(pulse):
    done = pulse("start", "--", "no-such-program")
    assert (done.returncode, "not found" in done.stderr) == (1, True)


@needs_sh
def test_with_no_criterion_a_quick_failure_is_for_wait_to_return(pulse):
    assert pulse("start", "--", "sh", "-c", "exit 3").returncode == 0
    assert pulse("wait").returncode == 3


def test_a_late_service_is_ended_and_its_real_port_is_given(pulse):
    actual = free_port()
    # The subject is the report, so only a first try that was starved of time may be repeated.
    for patience in (1, 10):
        words = ["start", "--port", free_port(), "--ready-timeout", patience]
        if (found := pulse.json(*words, "--", *server(actual, after="s.accept()")))["ports"]:
            break
    assert (found["exit_code"], found["ports"]) == (124, [actual])
    assert found["diagnosis"]["summary"]
    assert f"--port {actual}" in found["next"]
    assert not alive(found["pid"])


def test_wait_gives_75_and_then_the_runs_own_code(pulse):
    job = python(f"import os, time\n{until('go')}\nprint('it broke'); exit(7)")
    started = pulse.json("start", "--name", "build", "--", *job)
    assert pulse("wait", "build", "--timeout", "0.1").returncode == 75
    assert alive(started["pid"])
    waiting = pulse.spawn("wait", "build")
    Path("go").touch()
    assert (waiting.communicate(timeout=60)[0], waiting.returncode) == ("it broke\n", 7)


def test_a_service_outlives_the_run_that_started_it_and_stop_all_spares_its_own_run(pulse):
    port = free_port()
    assert pulse("run", "--", *PULSE, "start", "--port", port, "--", *server(port)).returncode == 0
    assert is_open(port)
    assert pulse.json("run", "--", *PULSE, "stop", "--all")["exit_code"] == 0
    assert not is_open(port)


def test_a_run_cannot_wait_for_itself(pulse):
    done = pulse("run", "--name", "me", "--", *PULSE, "wait", "me")
    assert (done.returncode, "is part of" in done.stderr) == (1, True)


@pytest.mark.skipif(os.name == "nt", reason="there the tree dies with its supervisor")
def test_a_lost_service_keeps_its_name_until_stop_reaps_it(pulse):
    started = pulse.json("start", "--name", "web", "--", *SLEEP)
    supervisor = psutil.Process(live()[0].supervisor.pid)
    front = supervisor.parent()
    front.suspend()
    supervisor.kill()
    front.kill()
    eventually(lambda: live()[0].result.ending == "lost")
    assert "was lost" in pulse("start", "--name", "web", "--", *SLEEP).stderr
    assert pulse("stop", "web").returncode == 0
    assert not alive(started["pid"])


def test_a_copied_record_signals_nothing(pulse, tmp_path):
    started = pulse.json("start", "--", *SLEEP)
    shutil.copytree("work", tmp_path / "copy" / "work")
    done = pulse("stop", "--all", cwd=tmp_path / "copy")
    assert (done.returncode, "copied" in done.stdout) == (1, True)
    assert alive(started["pid"])


def test_require_clean_git(pulse):
    git("init")
    Path("draft.txt").write_text("unsaved")
    started = pulse.json("start", "--", *SLEEP)
    refused = pulse("stop", "last", "--require-clean-git")
    assert (refused.returncode, "draft.txt" in refused.stdout) == (1, True)
    assert alive(started["pid"])
    Path("draft.txt").unlink()
    assert pulse("stop", "last", "--require-clean-git").returncode == 0


@pytest.mark.skipif(not shutil.which("redis-server"), reason="needs redis-server")
def test_redis_as_a_fixture_ends_even_if_the_block_raises():
    port = free_port()
    command = ["redis-server", "--port", str(port), "--bind", "127.0.0.1", "--save", ""]
    with pytest.raises(KeyError), service(command, port=port, ready_log="Ready to accept") as redis:
        with socket.create_connection(("127.0.0.1", port), timeout=20) as client:
            client.sendall(b"PING\r\n")
            assert client.recv(7) == b"+PONG\r\n"
        raise KeyError
    assert not alive(redis.pid)


def test_a_fixture_that_never_comes_up_raises():
    with (
        pytest.raises(PulseError, match="no config"),
        service(python("exit('no config')"), ready_log="up"),
    ):
        pytest.fail("the block ran")


@needs_sh
def test_with_services_start_in_order_and_end_after_the_test(pulse):
    db, web = free_port(), free_port()
    test = python(f"import socket; {connect(web)}; print('tested'); exit(5)")
    done = pulse("with", *starting(db), *starting(web, before=connect(db)), "--", *test)
    assert (done.returncode, done.stdout) == (5, "tested\n")
    assert "under the test" not in done.stderr
    assert not (is_open(db) or is_open(web))


@needs_sh
def test_the_test_does_not_run_if_a_service_fails(pulse):
    db = free_port()
    broken = ["--start", "echo no config; exit 9", "--port", free_port()]
    done = pulse("with", *starting(db), *broken, "--", "touch", "ran")
    assert (done.returncode, "no config" in done.stderr) == (1, True)
    assert not (Path("ran").exists() or is_open(db))


@needs_sh
def test_a_service_that_dies_under_the_test_is_reported(pulse):
    port = free_port()
    service = starting(port, after=f"{until('crash')}; os._exit(3)")
    test = f"touch crash; while pulse wait-port {port} --once; do :; done"
    found = pulse.json("with", *service, "--", "sh", "-c", test)
    assert (found["exit_code"], found["services"][0]["result"]["exit_code"]) == (0, 3)
    assert "ended under the test" in found["notes"][-1]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
@pytest.mark.parametrize("during", ["the wait", "the test"])
@needs_sh
def test_a_signal_tears_everything_down(pulse, name, during):
    port, tests_port = free_port(), free_port()
    never = ["--ready-log", "never"] if during == "the wait" else []
    running = pulse.spawn("with", *starting(port), *never, "--", *server(tests_port))
    eventually(lambda: is_open(port if never else tests_port))
    running.send_signal(signal.Signals[name])
    running.communicate(timeout=30)
    if name == "SIGTERM":
        assert (running.returncode, is_open(port)) == (143, False)
    eventually(lambda: not (is_open(port) or is_open(tests_port)))


@needs_sh
def test_the_suggested_command_keeps_the_services(pulse):
    found = pulse.json("with", "--start", "sleep 60", "--", "exit 0")
    assert found["next"] == "pulse with --start 'sleep 60' -- sh -c 'exit 0'"


@needs_sh
def test_a_criterion_must_follow_its_own_start(pulse):
    done = pulse("with", "--port", 1, "--start", "a", "--start", "b", "--", "true")
    assert (done.returncode, "must follow" in done.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="needs LD_PRELOAD")
def test_a_service_has_its_pid_although_the_disk_is_slow(pulse):
    source = Path(__file__).parents[1] / "support/delays.c"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", "delays.so", source], check=True)
    slow = {"LD_PRELOAD": os.path.abspath("delays.so"), "DELAY_MS": "1200", "DELAY_PERCENT": "100"}
    pid = pulse.json("start", "--", *SLEEP, env=os.environ | slow)["pid"]
    assert psutil.Process(pid or os.getpid()).cmdline() == SLEEP
