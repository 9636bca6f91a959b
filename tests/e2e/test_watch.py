import json
import os
import shlex
import shutil
import signal
import socket
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from harness import alive, eventually

from pulse.base.workspace import Workspace
from pulse.runs import lookup
from pulse.watcher import status

PATIENT = ("--threshold", "10m", "--every", "0.05")


@pytest.fixture
def start(pulse):
    """Start a job that lasts until the file `done` appears."""

    def start(script=":", *flags):
        wait = "touch ready; until [ -e done ]; do sleep 0.1; done"
        pulse.spawn("run", "--timeout", 60, *flags, "--", "sh", "-c", f"{script}; {wait}")
        eventually(Path("ready").exists)
        run = lookup.find(Workspace.find(), "last")
        eventually(lambda: run.read().result.pid)
        return run

    return start


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if server.status == 200:
                server.received.append((self.path, body))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.received = 200, []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def recorded(run):
    file = Path(run.file("alerts.jsonl"))
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def arm(run):
    path = Path(run.file("arm.json"))
    return json.loads(path.read_text()) if path.exists() else {}


def stalls(pulse, *flags):
    """Watch until the first alert, which leaves the run armed."""
    brisk = ("--threshold", "0.3", "--every", "0.1", "--exit-on-alert", "--json")
    done = pulse("watch", *brisk, *flags)
    assert done.returncode == 3, done.stderr
    return json.loads(done.stdout.splitlines()[-1]), done.stderr


def test_an_advisory_goes_by_history_and_accept_takes_it(pulse, start):
    run = start()
    done = pulse("watch")
    assert done.returncode == 4
    assert "30m (unvalidated" in done.stderr
    assert not arm(run)
    time.sleep(0.5)  # The silence that the advice will go by.
    Path("done").touch()
    pulse.started[0].wait()
    advice = pulse.json("watch")["recommendation"]
    assert 2 <= advice["threshold_s"] / run.read().result.longest_silence_s <= 3
    assert pulse.json("watch", "--accept")["outcome"] == "terminal"
    assert arm(run)["settings"]["threshold"] == advice["threshold_s"]
    assert (arm(run)["sources"]["threshold"], arm(run)["armed"]) == ("history", False)


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--watch", 4),
        ("--watch --threshold 1m --every 1m", 2),
        ("--watch --accept --webhook nowhere", 2),
        ("--threshold 1m --every 1s", 2),
    ],
)
def test_bad_settings_are_refused_before_the_command_starts(pulse, flags, code):
    assert pulse("run", *flags.split(), "--", "touch", "ran").returncode == code
    assert not Path("ran").exists()


def test_a_stall_is_alerted_once_in_the_cooldown_and_the_job_is_left_alone(pulse, start):
    run = start("echo 3/9 rows >$PULSE_PROGRESS")
    wake, said = stalls(pulse, "--cooldown", "1h")
    assert (wake["rung"], wake["outcome"], wake["proposal"]) == (5, "silent-stall", None)
    assert wake["diagnosis"]["summary"] in said
    assert f"{wake['moved_at']} (progress file: 3/9 rows)" in said
    again = pulse("watch", "--once", "--json", *PATIENT)
    wake = json.loads(again.stdout)
    assert (again.returncode, wake["outcome"], wake["alert"]) == (0, "silent-stall", False)
    assert wake["gap_s"] >= 0
    assert "--rearm" in again.stderr
    assert pulse("watch", "--check").returncode == 1
    assert status.standing(run).wake.outcome == "silent-stall"
    assert pulse.json("watch", "--once", "--rearm", *PATIENT)["outcome"] == "healthy"
    assert len(recorded(run)) == arm(run)["alerts"] == 1
    assert alive(run.read().result.pid)


def test_check_remembers_enough_to_see_a_noisy_stall_and_passes_on_unknown(pulse, start):
    run = start("(while [ ! -e done ]; do date; echo retry $((n+=1)); sleep 0.02; done &)")

    def check():
        return pulse("watch", "--check", "--threshold", "0.5")

    assert "-stall" in eventually(lambda: (done := check()).returncode == 1 and done.stdout)
    os.unlink(run.file("progress"))
    assert ((done := check()).returncode, "unknown" in done.stdout) == (0, True)
    assert not arm(run)
    assert not recorded(run)


def test_one_observer_at_a_time_and_a_crash_leaves_a_gap(pulse, start):
    run = start()
    first = pulse.spawn("watch", *PATIENT)
    eventually(lambda: arm(run).get("woke"))
    second = pulse("watch", "--once")
    assert (second.returncode, f"pid {first.pid}" in second.stderr) == (4, True)
    first.kill()
    first.wait()
    moved = arm(run)["last_wake"]["moved_at"]
    third = pulse.spawn("watch", "--json")
    assert json.loads(third.stdout.readline())["moved_at"] == moved
    Path("done").touch()
    out, said = third.communicate()
    assert "gap in coverage" in said
    assert (third.returncode, json.loads(out.splitlines()[-1])["outcome"]) == (0, "terminal")


def test_an_arm_record_is_never_filled_in_or_overwritten(pulse, start):
    run = start()
    pulse("watch", "--once", *PATIENT)
    record, path = arm(run), Path(run.file("arm.json"))
    del record["settings"]["threshold"]
    for text, words in ((json.dumps(record), "recommended"), ("{", "damaged")):
        path.write_text(text)
        done = pulse("watch", "--once", *PATIENT)
        assert (done.returncode, words in done.stderr, path.read_text()) == (4, True, text)


def test_a_copied_folder_brings_no_channels(pulse, start, tmp_path):
    start()
    pulse("watch", "--once", *PATIENT, "--on-alert", "touch ran")
    copy = shutil.copytree(".", tmp_path / "copy")
    assert pulse("watch", "--once", cwd=copy).returncode == 4
    assert pulse.json("watch", *PATIENT, cwd=copy)["outcome"] == "foreign"
    assert not list(tmp_path.glob("*/ran"))


def test_an_unreadable_record_and_a_lost_run_alert(pulse, start):
    run = start()
    record = run.read()
    pulse.started[0].send_signal(signal.SIGSTOP)
    os.kill(record.supervisor.pid, signal.SIGKILL)
    pulse.started[0].kill()
    Path("done").touch()
    eventually(lambda: run.read().result.ending)
    assert pulse.json("watch", *PATIENT)["next"] == f"pulse reap {run.id}"
    Path(run.file("record.json")).write_text("{")
    done = pulse("watch")
    assert (done.returncode, "unreadable-record" in done.stderr) == (3, True)


def test_deliveries_are_masked_and_a_failed_one_is_tried_again(pulse, start, server):
    pytest.importorskip("apprise")
    run = start("for n in 1 2 3; do echo 'error: token=hunter2 refused'; done >$PULSE_PROGRESS")
    address = f"127.0.0.1:{server.server_port}"
    flags = ("--webhook", f"http://{address}/hook", "--notify", f"json://{address}/note")
    server.status = 500
    done = pulse("watch", "--once", *PATIENT, "--cooldown", "1h", *flags, "--on-alert", "cat >>got")
    assert (done.returncode, done.stderr.count("not delivered")) == (3, 2)
    assert done.stderr.count("way on:") == 3
    server.status = 200
    assert pulse.json("watch", "--once")["undelivered"] == arm(run)["undelivered"] == []
    received = dict(server.received)
    assert received["/hook"] == json.loads(Path("got").read_text())
    assert "three-strikes" in received["/note"]["title"]
    assert "token=*** refused" in received["/hook"]["reason"]
    assert "hunter2" not in str(received)


def test_a_detached_watcher_needs_a_channel_escalates_and_leaves_with_its_run(pulse, start):
    run = start()
    flags = ("watch", "--detach", "--threshold", "0.2", "--every", "0.1")
    assert pulse(*flags).returncode == 2
    pid = pulse.json(*flags, "--on-alert", "cat >>got")["pid"]
    eventually(lambda: Path("got").exists() and Path("got").read_text().count("\n") >= 3)
    Path("done").touch()
    eventually(lambda: not alive(pid))
    raised = recorded(run)[:3]
    assert [alert["escalation"] for alert in raised] == [False, False, True]
    assert len(raised[2]["timeline"]) >= 3


def test_a_companion_alerts_on_the_runs_stderr_and_sets_no_timeout(pulse):
    script = "until [ -e got ]; do echo waiting; sleep 0.02; done; exit 5"
    flags = ("--watch", "--threshold", 1, "--every", 0.1, "--on-alert", "touch got", "--json")
    done = pulse("run", *flags, "--", "sh", "-c", script)
    assert (done.returncode, json.loads(done.stdout)["timeout_s"]) == (5, None)
    assert "-stall: no progress" in done.stderr
    run = lookup.find(Workspace.find(), "last")
    eventually(lambda: not arm(run)["armed"])


def test_running_a_proposal_spends_an_attempt(pulse, start):
    run = start()
    bounds = ("--recover", "restart", "--max-attempts", 1, "--max-elapsed", "1h")
    command = shlex.split(stalls(pulse, *bounds)[0]["proposal"]["command"])
    assert f"--attempt-of {run.id}" in " ".join(command)
    Path("ready").unlink()
    again = pulse.spawn(*command[1:])
    eventually(Path("ready").exists)
    assert "in flight" in pulse.json("watch", run.id, "--once")["no_proposal"]
    assert "--max-attempts is spent" in stalls(pulse, *bounds)[0]["no_proposal"]
    again.terminate()


@pytest.mark.skipif(not hasattr(socket, "AF_UNIX"), reason="systemd")
def test_the_watchdog_is_fed_until_a_stall(pulse, start):
    start("(until [ -e hang ]; do echo $((n+=1)); sleep 0.05; done >$PULSE_PROGRESS &)")
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(f"{folder}/notify")
        systemd.settimeout(20)
        env = os.environ | {"NOTIFY_SOCKET": f"{folder}/notify", "WATCHDOG_USEC": "100000"}
        pulse.spawn("watch", "--watchdog", "--threshold", 1, "--every", 0.2, env=env)
        assert systemd.recv(999) == b"READY=1"
        eventually(lambda: systemd.recv(999) == b"WATCHDOG=1")
        Path("hang").touch()
        eventually(lambda: b"silent-stall" in systemd.recv(999))
        systemd.recv(999)  # A ping may have been on its way.
        assert all(b"WATCHDOG" not in systemd.recv(999) for _ in range(2))


def test_a_failed_disarm_alerts(pulse, start):
    run = start()
    watcher = pulse.spawn("watch", "--threshold", "1h", "--every", "1m")
    eventually(lambda: arm(run).get("woke"))
    os.unlink(run.file("arm.json"))
    os.mkdir(run.file("arm.json"))
    Path("done").touch()
    assert "failed-disarm" in watcher.communicate()[1]
    assert watcher.returncode == 3


def test_settings_can_arm_it_and_a_pause_file_from_the_future_hides_no_stall(pulse):
    Path("pulse.toml").write_text("threshold = 0.3\nevery = 0.1")
    run = pulse.json("start", "--timeout", "60", "--", "sleep", "60")["run"]
    try:
        os.utime(f"work/.pulse/runs/{run}/pause", (4e9, 4e9))
        assert pulse("watch", run, "--exit-on-alert").returncode == 3
    finally:
        pulse("stop", run)
