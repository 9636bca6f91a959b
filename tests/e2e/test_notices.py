"""Nothing ends, fails or goes unwatched without somebody being told."""

import json
import os
import shutil
import signal
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from harness import alive, eventually

from pulse.base.workspace import Workspace
from pulse.queue import store
from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse.tracking.tracker import Tracker
from pulse.watcher.arm import stored_in

PATIENT = ("--threshold", "10m", "--every", "0.05")
TELL = ("--on-alert", "cat >>got")
UNTIL_DONE = "until [ -e done ]; do sleep 0.05; done"


def told():
    text = Path("got").read_text() if Path("got").exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


@pytest.fixture
def start(pulse):
    def start(script=UNTIL_DONE, *flags):
        words = ("--name", "job", "--timeout", 60, *flags, "--", "sh", "-c", script)
        return pulse.json("start", *words)["run"]

    yield start
    pulse("stop", "--all")


@pytest.fixture
def healthchecks():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.pings.append((self.path, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(503 if len(server.pings) <= server.refusals else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pings, server.refusals = [], 0
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("code", "notice"), [(0, "finished"), (3, "failed")])
def test_a_channel_without_a_watcher_hears_the_ending(pulse, code, notice):
    assert pulse("run", *TELL, "--", "sh", "-c", f"exit {code}").returncode == code
    assert [(each["notice"], each["exit_code"], each["alert"]) for each in told()] == [
        (notice, code, False)
    ]


def test_a_channel_hears_of_a_step_whose_input_is_missing(pulse):
    assert pulse("run", *TELL, "--step", "s", "--needs", "in.csv", "--", "true").returncode == 2
    (notice,) = told()
    assert (notice["notice"], notice["exit_code"]) == ("failed", 2)
    assert "in.csv does not exist" in str(notice)


@pytest.mark.slow
def test_a_background_job_goes_on_trying_to_tell_a_server_that_is_down(start, healthchecks):
    healthchecks.refusals = 2
    start(UNTIL_DONE, "--webhook", f"http://127.0.0.1:{healthchecks.server_port}/")
    Path("done").touch()
    eventually(lambda: len(healthchecks.pings) == 3, 60)


def test_ping_sends_the_start_and_then_the_code_with_a_masked_summary(pulse, healthchecks):
    url = f"http://127.0.0.1:{healthchecks.server_port}/abc/?create=1"
    script = "echo 'error: token=hunter2 was refused'; exit 3"
    assert pulse("run", "--ping", url, "--", "sh", "-c", script).returncode == 3
    (first, _), (second, body) = healthchecks.pings
    assert (first, second) == ("/abc/start?create=1", "/abc/3?create=1")
    assert b"token=*** was refused" in body and b"hunter2" not in body


@pytest.mark.slow
def test_a_ping_that_gets_no_answer_is_a_note_without_the_address(pulse):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/the-secret"
        result = pulse.json("run", "--ping", url, "--", "true")
    assert (result["exit_code"], len(result["notes"])) == (0, 2)
    assert "the-secret" not in str(result)


def test_a_watcher_tells_of_a_failure_once_and_exits_as_before(pulse, start):
    start(f"{UNTIL_DONE}; echo 'error: out of memory'; exit 1")
    pulse("watch", "job", "--once", *PATIENT)
    Path("done").touch()
    assert pulse("watch", "job", *TELL).returncode == 0
    pulse("watch", "job", "--once")
    (notice,) = told()
    assert notice["notice"] == "failed" and "out of memory" in notice["text"]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["false", "no-such-command"])
def test_a_watched_run_that_fails_is_told_of_once(pulse, command):
    pulse("run", "--watch", *PATIENT, *TELL, "--", command)
    assert [each["notice"] for each in eventually(told)] == ["failed"]


@pytest.mark.slow
def test_a_watcher_tells_when_a_stall_is_over(pulse, start):
    start(f"{UNTIL_DONE}; for n in $(seq 600); do echo $n; sleep 0.1; done")
    pulse("watch", "job", "--detach", "--threshold", 1, "--every", 0.1, "--cooldown", "1h", *TELL)
    eventually(told)
    Path("done").touch()
    eventually(lambda: any(each.get("notice") == "recovered" for each in told()))


@pytest.mark.slow
def test_a_report_that_stays_cut_short_alerts_and_passes_the_check(pulse, start):
    start(f"""echo '{{"seq": 4, "tot' >>$PULSE_PROGRESS; touch said; {UNTIL_DONE}""")
    eventually(Path("said").exists)
    done = pulse("watch", "job", "--threshold", 0.3, "--every", 0.1, "--exit-on-alert", *TELL)
    assert (done.returncode, told()[0]["outcome"]) == (3, "unknown")
    assert pulse("watch", "job", "--check").returncode == 0


def test_a_background_job_that_died_shows_until_it_is_acknowledged(pulse, start):
    run = start(f"{UNTIL_DONE}; exit 1")
    Path("done").touch()
    pulse("wait", run)
    (item,) = eventually(lambda: pulse.json("queue")["items"])
    assert (item["kind"], item["run"]) == ("failure", run)
    assert [(row["run"], row["state"]) for row in pulse.json("top")["runs"]] == [(run, "failed")]
    assert f"{run} died" in pulse("wrap-up").stdout
    pulse("queue", "ack", item["ref"])
    assert pulse.json("top")["runs"] == pulse.json("queue")["items"] == []


@pytest.mark.slow
def test_a_background_job_whose_supervisor_was_killed_has_died_too(pulse, start):
    run = Run(Workspace.find(), start())
    os.kill(run.read().supervisor.pid, signal.SIGKILL)
    eventually(lambda: run.read().result.ended_at)
    (item,) = eventually(lambda: pulse.json("queue")["items"])
    assert (item["kind"], item["run"]) == ("failure", run.id)


@pytest.mark.slow
def test_a_job_that_is_run_again_or_failed_before_our_eyes_waits_on_nobody(pulse, start):
    start(f"{UNTIL_DONE}; exit 1")
    Path("done").touch()
    eventually(lambda: pulse.json("queue")["items"])
    start("exit 1", "--ready-log", "never")
    assert pulse.json("queue")["items"] == []


def test_a_watcher_is_listed_and_its_death_is_not_health(pulse, start):
    run = start()
    pid = pulse.json("watch", run, "--detach", *PATIENT, *TELL)["pid"]
    (watcher,) = pulse.json("ps")["watchers"]
    assert (watcher["watches"], watcher["pid"], watcher["state"]) == (run, pid, "watching")
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: pulse.json("top")["runs"][0]["state"] == "unwatched")


@pytest.mark.slow
def test_stop_ends_a_watcher_and_never_what_it_watches(pulse, start):
    run = start()
    job = pulse.json("show", run)["pid"]
    detach = ("--detach", *PATIENT, *TELL)
    of_run, of_us = (
        pulse.json("watch", *each, *detach) for each in ([run], ["--pid", os.getpid()])
    )
    eventually(lambda: of_us["run"] in pulse("top").stdout)
    assert pulse.json("stop", f"watch-{run}")["watchers"] == [f"watch-{run}"]
    eventually(lambda: not alive(of_run["pid"]))
    assert alive(job) and alive(of_us["pid"])
    assert pulse.json("stop", "--all")["watchers"] == [of_us["run"]]
    assert pulse.json("ps")["watchers"] == []


def test_what_a_watcher_stored_in_0_2_opens():
    sample = Path(__file__).parents[1] / "fixtures/formats/0.2/watcher"
    kept = stored_in(str(sample)).read()
    assert kept.undelivered[-1]["alert"]["notice"] == "failed"
    run, spec = Run(Workspace.find(), kept.run), Spec(["job"], ".")
    assert Tracker(run, spec, 0, kept.baselines).look(kept.woke).fraction == 0.5
    shutil.copy(sample / "queue.json", run.workspace.make(".pulse", "queue"))
    assert "failure" in [item.kind for item in store.load(run.workspace).items.values()]


@pytest.mark.slow
def test_only_the_last_try_of_a_watched_run_is_told_of(pulse):
    pulse("run", "--watch", *PATIENT, *TELL, "--attempts", 2, "--", "false")
    assert [each["notice"] for each in told()] == ["failed"]


@pytest.mark.slow
@pytest.mark.parametrize("watch", [(), ("--watch", *PATIENT)])
def test_a_service_that_is_never_ready_is_told_of_as_that(pulse, watch):
    never = ("--ready-log", "ready", "--ready-timeout", 0.2)
    assert pulse("start", *never, *watch, *TELL, "--", "sleep", 60).returncode == 124
    (notice,) = told()
    assert (notice["notice"], notice["exit_code"]) == ("failed", 124)
    assert "was not ready" in notice["text"]


@pytest.mark.slow
@pytest.mark.parametrize("verb", [("start",), ("with", "--start", "sleep 60")])
def test_a_command_that_a_taken_port_keeps_from_starting_is_told_of(pulse, verb):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        pulse(*verb, "--port", taken.getsockname()[1], *TELL, "--", "true")
    assert [each["ending"] for each in told()] == ["not-started"]


@pytest.mark.slow
def test_a_job_that_was_handed_back_and_then_died_waits_in_the_queue(pulse):
    script = "for n in $(seq 600); do [ -e done ] && break; sleep 0.1; done; exit 1"
    step = ("--yield", 3, "--json", "--", "sh", "-c", script)
    run = json.loads(pulse("run", *step).stdout)["run"]
    Path("done").touch()
    if not run:
        pytest.skip("the job had not begun when it was handed back")
    assert eventually(lambda: pulse.json("queue")["items"])[0]["run"] == run


@pytest.mark.slow
def test_a_watcher_that_is_ended_behind_pulses_back_has_died(pulse, start):
    start()
    pid = pulse.json("watch", "job", "--detach", *PATIENT, *TELL)["pid"]
    os.kill(pid, signal.SIGTERM)
    eventually(lambda: not alive(pid))
    assert pulse.json("top")["runs"][0]["state"] == "unwatched"
    assert pulse("stop", "watch-job").returncode == 0
    assert pulse.json("top")["watchers"] == []


@pytest.mark.slow
def test_restart_brings_a_watcher_in_the_background_along(pulse, start):
    first = start(f"{UNTIL_DONE}; exit 1")
    pulse("watch", "job", "--detach", *PATIENT, *TELL)
    Path("done").touch()
    eventually(told)
    second = pulse.json("restart", "job")["run"]
    eventually(lambda: [each["run"] for each in told()] == [first, second])


@pytest.mark.slow
def test_a_watched_run_that_died_waits_in_the_queue_however_it_was_begun(pulse):
    pulse.spawn("run", "--name", "job", "--", "sh", "-c", f"{UNTIL_DONE}; exit 1")
    eventually(lambda: pulse.json("ps")["runs"])
    watcher = pulse.spawn("watch", "job", *PATIENT, "--json")
    watcher.stdout.readline()
    Path("done").touch()
    assert watcher.wait(60) == 0
    assert eventually(lambda: pulse.json("queue")["items"])[0]["kind"] == "failure"


@pytest.mark.slow
def test_wrap_up_finds_a_watcher_that_was_left_on_a_process(pulse):
    watched = pulse.json("watch", "--pid", os.getpid(), "--detach", *PATIENT, *TELL)["run"]
    said = pulse("wrap-up").stdout
    pulse("stop", watched)
    assert f"next: pulse stop {watched}" in said


@pytest.mark.slow
def test_a_watcher_tells_that_pulse_itself_was_killed(pulse):
    front = pulse.spawn("run", "--watch", *PATIENT, *TELL, "--timeout", 60, "--", "sleep", 60)
    eventually(lambda: any(each["outcome"] for each in pulse.json("ps")["watchers"]))
    front.kill()
    assert "pulse was killed" in eventually(told)[0]["text"]
