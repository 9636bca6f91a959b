"""The commands other than `run`, each taken once through its main path."""

import json
import socket
import subprocess
import sys
import time
import venv
from pathlib import Path

import psutil
import pytest
from harness import PULSE, eventually, free_port, python

import pulse as package

SERVER = """
import http.server, socket, sys, threading
address = "127.0.0.1", int(sys.argv[1])
server = http.server.HTTPServer(address, http.server.SimpleHTTPRequestHandler)
# Wine can name a socket's owner only once the owner has used it in some such way.
server.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
threading.Timer(80, server.shutdown).start()
print("serving")
server.serve_forever()
"""
UNTIL_DONE = python("""
import os, time
for _ in range(800):
    time.sleep(0.1)
    if os.path.exists("done"):
        exit(3)
""")


@pytest.fixture
def port(pulse):
    began = time.thread_time()
    psutil.net_connections("tcp")
    if time.thread_time() - began > 0.1:
        pytest.skip("with this many sockets on the machine, Wine is too slow to list them")
    Path("server.py").write_text(SERVER)
    yield free_port()
    pulse("stop", "--all")


def test_a_service_is_started_probed_and_stopped(pulse, port):
    flags = "--name", "web", "--port", port, "--ready-log", "serving"
    started = pulse("start", *flags, "--", sys.executable, "server.py", port)
    assert started.returncode == 0, started.stderr
    assert pulse("wait-port", port).returncode == 0
    assert pulse("probe", "--url", f"http://127.0.0.1:{port}/server.py").returncode == 0
    assert pulse("wait", "web", "--timeout", "0.1").returncode == 75
    assert "serving" in pulse("logs", "web").stdout
    stopped = pulse("stop", "web")
    assert (stopped.returncode, f"port {port} is free" in stopped.stdout) == (0, True)
    assert pulse("wait-port", port, "--once").returncode == 1


@pytest.mark.usefixtures("port")
def test_a_port_that_is_someone_elses_is_refused(pulse):
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert pulse("start", "--port", other.getsockname()[1], "--", *UNTIL_DONE).returncode == 1


def test_with_ends_its_service(pulse, port, monkeypatch):
    monkeypatch.delenv("SHELL", raising=False)
    test = python(f"import socket; socket.create_connection(('127.0.0.1', {port})); exit(5)")
    done = pulse("with", "--start", f"python server.py {port}", "--port", port, "--", *test)
    assert done.returncode == 5, done.stderr
    assert pulse("wait-port", port, "--free", "--once").returncode == 0


def test_wait_gives_a_services_own_code(pulse):
    pulse("start", "--name", "job", "--", *UNTIL_DONE)
    Path("done").touch()
    assert pulse("wait", "job").returncode == 3


@pytest.mark.parametrize("cause", ["server", "network", "unknown"])
def test_why_says_what_windows_can_show(pulse, port, cause):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        connect = (
            f"s = socket.create_connection({silent.getsockname()}, 80); s.send(b'?'); s.recv(1)"
        )
        command = {
            "server": [sys.executable, "server.py", port],
            "network": python(f"import socket; {connect}"),
            "unknown": python("import time; time.sleep(80)"),
        }[cause]
        pulse("start", "--", *command)
        assert eventually(
            lambda: f'"cause": "{cause}"' in pulse("why", "last", "--json").stdout, 60
        )


@pytest.mark.usefixtures("real_windows")  # Wine gives every process the asker's own CPU time.
def test_a_busy_command_is_seen_to_be(pulse):
    result = pulse.json("run", "--timeout", "4", "--", *python("while True: pass"))
    assert (result["diagnosis"]["cause"], result["cpu_s"] > 0) == ("busy", True)


def test_a_watcher_alerts_on_a_stall_and_leaves_with_the_run(pulse):
    pulse("start", "--name", "job", "--", *UNTIL_DONE)
    hook = "python -c \"import sys; open('alert', 'wb').write(sys.stdin.buffer.read())\""
    flags = "--threshold", "0.5", "--every", "0.2", "--on-alert", hook
    armed = pulse("watch", "job", "--detach", *flags)
    assert armed.returncode == 0, armed.stderr
    text = eventually(lambda: Path("alert").exists() and Path("alert").read_text("utf-8"), 60)
    assert json.loads(text)["run"].startswith("job-")
    Path("done").touch()
    assert pulse("wait", "job").returncode == 3


def test_a_job_reports_progress(pulse):
    result = pulse.json("run", "--stall", "60", "--", *PULSE, "progress", "half way")
    assert result["exit_code"] == 0
    assert "half way" in Path("work/.pulse/runs", result["run"], "progress").read_text()


def test_a_finished_step_is_skipped(pulse):
    step = "run", "--step", "build", "--produces", "out.txt", "--"
    command = python("open('out.txt', 'a').write('built')")
    assert [pulse.json(*step, *command)["ending"] for _ in range(2)] == ["exited", "skipped"]
    assert "build" in pulse("resume").stdout


def test_a_step_goes_by_the_files_that_it_names_and_updates(pulse):
    Path("add.py").write_text("import sys; open(sys.argv[2], 'a').write(open(sys.argv[1]).read())")
    step = "run", "--step", "add", "--no-needs", "--updates", "sum", "--"
    command = sys.executable, "add.py", "part", "sum"
    Path("sum").touch()
    endings = []
    for part in ("a", "a", "bc"):
        Path("part").write_text(part)
        endings.append(pulse.json(*step, *command)["ending"])
    assert (endings, Path("sum").read_text()) == (["exited", "skipped", "exited"], "abc")
    assert pulse("steps").returncode == 0


def test_a_fatal_line_ends_a_run_and_reaches_its_junit_file(pulse):
    command = python("import time; print('loss nan', flush=True); time.sleep(80)")
    result = pulse.json("run", "--fail-on", "nan", "--junit", "out.xml", "--", *command)
    assert result["exit_code"] == 125
    assert "loss nan" in Path("out.xml").read_text()


def test_guard_reads_powershell(pulse, monkeypatch):
    monkeypatch.delenv("SHELL", raising=False)
    assert pulse("guard", "Get-Content app.log -Wait").returncode == 1
    assert pulse("guard", "Get-Content app.log -Tail 20").returncode == 0


def test_a_hook_denies_a_command_that_never_ends(pulse):
    call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "cwd": str(Path.cwd())}
    call["tool_input"] = {"command": "tail -f \u65e5\u672c.log"}
    done = pulse("hook", "claude", input=json.dumps(call, ensure_ascii=False))
    answer = json.loads(done.stdout)["hookSpecificOutput"]
    assert answer["permissionDecision"] == "deny"
    assert "\u65e5\u672c.log" in answer["permissionDecisionReason"]


def test_clean_removes_a_finished_run(pulse):
    log = pulse.json("run", "--", *python("print(1)"))["log"]
    assert pulse("clean", "--older-than", "0").returncode == 0
    assert not Path(log).exists()


def test_the_api_works_from_a_virtual_environment():
    """There python.exe is a launcher, with a job of its own, that starts the real one."""
    venv.create("env", system_site_packages=True)
    script = (
        f"import sys; sys.path += [{str(Path(package.__file__).parents[1])!r}, *{sys.path!r}]\n"
        "import pulse\n"
        "print(pulse.run([sys.executable, '-c', 'import sys; print(sys.prefix)']).tail[0])"
    )
    done = subprocess.run(["env/Scripts/python.exe", "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == str(Path("env").absolute()), done.stderr


def test_the_api_takes_a_bare_environment():
    result = package.run(python("import os; print(os.environ['ONLY'])"), env={"ONLY": "this"})
    assert result.tail == ["this"]
