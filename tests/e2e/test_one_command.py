"""`start`, `with`, `restart` and the Python API take the options of `run` and `probe`."""

import os
from pathlib import Path

import pytest
from harness import alive, eventually, free_port, python

import pulse as api

slow = pytest.mark.slow
SLEEP = ("--timeout", "60", "--", "sleep", "60")
SERVER = """
import http.server, signal, sys
signal.alarm(60)
print("ERROR before the test", flush=True)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/order":
            print("KeyError: 'customer_id'", flush=True)
        self.send_response(418 if self.headers["X-Key"] == "s3cret-key" else 500)
        self.end_headers()
    def log_message(self, *_): pass
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@pytest.fixture(autouse=True)
def _stop_all(pulse):
    yield
    if Path("work/.pulse/live").exists() and os.listdir("work/.pulse/live"):
        pulse("stop", "--all")


def test_restart_keeps_the_kind_the_limits_and_the_variables(pulse):
    job = ("--name", "job", "--timeout", "60", "--ready-log", "^up", "--")
    command = ("sh", "-c", "echo $LR >>seen; echo up; sleep 60")
    first = pulse.json("start", *job, *command, env=os.environ | {"LR": "0.5"})
    second = pulse.json("restart", "job")
    assert (second["state"], alive(first["pid"]), alive(second["pid"])) == ("ready", False, True)
    assert Path("seen").read_text() == "0.5\n0.5\n"
    assert pulse.json("show", "job")["timeout_s"] == 60


@slow
def test_restart_keeps_a_runs_alerts(pulse):
    pulse("run", "--on-alert", "echo told >>told", "--", "false")
    assert pulse.json("restart", "last")["exit_code"] == 1
    assert Path("told").read_text() == "told\ntold\n"


@slow
def test_a_started_job_is_followed_through_its_tries_and_its_step(pulse):
    flaky = ("sh", "-c", "echo x >>tries; test $(wc -l <tries) -eq 3")
    job = ("--name", "j", "--step", "s", "--no-needs", "--attempts", "3", "--backoff", "0.3")
    assert pulse("start", *job, "--", *flaky).returncode == 0
    result = pulse.json("wait", "j")
    assert (result["exit_code"], result["flaky"], pulse("steps").returncode) == (0, True, 0)
    again = pulse("start", *job, "--", *flaky)
    assert (again.returncode, "skipped step s" in again.stderr) == (0, True)


@slow
@pytest.mark.parametrize("whom", ["j", "--all"])
def test_stop_ends_a_job_between_two_tries(pulse, whom):
    run = pulse.json("start", "--name", "j", "--attempts", "2", "--backoff", "60", "--", "false")
    eventually(lambda: pulse.json("show", "j")["ending"])
    assert pulse("wait", "j", "--timeout", "0.1").returncode == 75
    assert [each["state"] for each in pulse.json("stop", whom)["runs"]] == ["stopped"]
    assert pulse.json("wait", "j")["run"] == run["run"]


@slow
def test_a_ready_command_is_tried_until_it_passes(pulse):
    found = pulse.json("start", "--ready-cmd", "echo x >>n; test $(wc -l <n) -ge 3", *SLEEP)
    assert (found["state"], found["checks"][0]["kind"]) == ("ready", "command")
    found = pulse.json("start", "--ready-cmd", "no-such-program", *SLEEP)
    assert (found["exit_code"], alive(found["pid"])) == (1, False)


@slow
def test_a_ready_command_that_hangs_is_ended_with_the_wait(pulse):
    dies = ("--", "sh", "-c", "until [ -s pid ]; do sleep 0.05; done; exit 3")
    found = pulse.json("start", "--ready-cmd", "sleep 60 & echo $! >pid; wait", *dies)
    assert found["result"]["exit_code"] == 3
    eventually(lambda: not alive(int(Path("pid").read_text())))


def test_a_failed_test_shows_what_its_service_printed_meanwhile(pulse):
    Path("api.py").write_text(SERVER)
    url = f"http://localhost:{(port := free_port())}"
    service = ("--start", f"python api.py {port}", "--url", url, "--ready-log", "before")
    query = ("--expect", "418", "--header", "X-Key: s3cret-key")
    test = python(
        "import http.client, pathlib, time\n"
        f"link = http.client.HTTPConnection('127.0.0.1', {port})\n"
        "link.request('GET', '/order'); link.getresponse()\n"
        "logs = lambda: ''.join(p.read_text() for p in pathlib.Path('work/logs').glob('*.log'))\n"
        "while 'KeyError' not in logs(): time.sleep(0.02)\n"
        "exit(1)"
    )
    said = pulse("with", *service, *query, "--", *test).stderr
    assert "| KeyError: 'customer_id'" in said
    assert "before the test" not in said
    files = [path for path in Path("work").rglob("*") if path.is_file()]
    assert not any(b"s3cret-key" in path.read_bytes() for path in files)


def test_python_starts_waits_and_stops():
    Path("sub").mkdir()
    job = api.start(["sleep", "60"], timeout=60, ready_cmd="true", attempts=2, cwd="sub")
    assert api.wait(job, timeout=0.05).ending is None
    assert [each.state for each in api.stop(job)] == ["stopped"]
    assert api.wait(job).ending == "cancelled"
    with pytest.raises(api.UsageError, match="without --watch"):
        api.run(["true"], threshold=5)
    with pytest.raises(TypeError, match="timout"):
        api.start(["true"], timout=1)


@slow
def test_keep_removes_earlier_runs_but_no_live_one(pulse):
    live = pulse.json("start", *SLEEP)["run"]
    pulse("run", "--", "seq", "5000")
    Path("pulse.toml").write_text('keep = ["7d", "1K"]')
    last = pulse.json("run", "--", "seq", "5000")["run"]
    assert {each["run"] for each in pulse.json("ps", "--all")["runs"]} == {live, last}


@slow
def test_keep_spares_a_failure_that_nobody_has_seen(pulse):
    script = "for _ in $(seq 999); do [ -e go ] && exit 1; sleep .05; done"
    failed = pulse.json("start", "--", "sh", "-c", script)["run"]
    Path("go").touch()
    eventually(lambda: failed in pulse("queue").stdout)
    pulse("run", "--", "true", env=os.environ | {"PULSE_KEEP": "1B"})
    assert failed in pulse("queue").stdout


@pytest.mark.slow
def test_restart_runs_a_done_step_again_in_a_project_that_was_renamed(pulse, project, monkeypatch):
    pulse("run", "--step", "s", "--no-needs", "--", "sh", "-c", "echo ran >>count")
    monkeypatch.chdir(project.parent)
    monkeypatch.chdir(project.rename("renamed").resolve())
    pulse("restart", "last")
    assert Path("count").read_text() == "ran\nran\n"
