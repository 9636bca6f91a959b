import json
import shutil
import sys
import time
from pathlib import Path

import psutil
import pytest
from harness import PULSE, eventually, python

from pulse.base.workspace import Workspace
from pulse.queue import open_items, questions
from pulse.runs import lookup
from pulse.tracking import pause
from pulse.watcher import status

STALL = ("--once", "--threshold", "50ms", "--every", "10ms")
UNTIL_TOLD = python(
    "import os, time\nfor _ in range(3000):\n if os.path.exists('end'): break\n time.sleep(0.02)"
)


def waiting():
    return open_items(Workspace.find())[0]


def start(pulse, *command):
    job = pulse.spawn("run", *command)
    (run,) = eventually(lambda: list(lookup.recent(Workspace.find())))
    eventually(lambda: run.read().result.pid)
    return job, run


def test_an_empty_queue_leaves_no_files(pulse):
    assert pulse.json("queue")["items"] == []
    refused = pulse("queue", "ack", "q123456")
    assert refused.returncode == 1 and "no item 'q123456'" in refused.stderr
    assert pulse("queue", "ask", " ").returncode == 2
    assert not Path("work").exists()


def test_a_job_is_paused_until_it_gets_its_answer(pulse):
    asking = ["--", *PULSE, "queue", "ask", "Which one?", "--wait", "60s"]
    job, run = start(pulse, *asking)
    eventually(lambda: status.standing(run).wake.outcome == "paused")
    (item,) = pulse.json("queue")["items"]
    assert (item["state"], item["run"]) == ("waiting", run.id)
    pulse("queue", "answer", item["ref"], "the $(second) one")
    assert job.communicate(timeout=30)[0] == "the $(second) one\n" and job.returncode == 0
    assert pulse.json("queue", "show", item["ref"])["answer"] == "the $(second) one"


def test_waiting_holds_off_the_idle_limit_and_the_question_outlasts_it(pulse):
    ask = "from pulse.queue import questions as q; w, r = q.asker(); print(flush=True); "
    ask += "q.await_answer(w, r, q.ask(w, r, 'There?', waiting=True), 3)"
    assert pulse.json("run", "--idle", "2s", "--", *python(ask))["ending"] == "exited"
    assert [item.state for item in waiting()] == ["open"]
    assert pulse("queue", "ask", "Still?", "--wait", "10ms").returncode == 124


def test_the_pause_ends_with_the_asker(pulse):
    asker = [*PULSE, "queue", "ask", "Hello?", "--wait", "60s"]
    code = f"import subprocess; subprocess.run({asker!r})\n{UNTIL_TOLD[-1]}"
    _, run = start(pulse, "--", *python(code))
    eventually(lambda: pause.in_force(run, run.read().spec))
    psutil.Process(waiting()[0].process[0]).kill()
    eventually(lambda: not pause.in_force(run, run.read().spec))
    eventually(lambda: waiting()[0].state == "open")
    assert time.time() - status.standing(run).evidence.pause.until < 20


def test_an_alert_is_resolved_by_the_runs_ending_with_no_watcher_left(pulse):
    job, run = start(pulse, "--", *UNTIL_TOLD)
    recovery = ("--recover", "restart", "--max-attempts", 1, "--max-elapsed", "1h")
    eventually(lambda: pulse("watch", *STALL, *recovery).returncode == 3)
    assert pulse("watch", "--once").returncode == 3
    first = pulse.json("queue")
    (item,) = first["items"]
    assert (item["kind"], item["run"]) == ("proposal", run.id)
    assert any("--attempt-of" in line for line in item["details"])
    Path("end").touch()
    job.wait(30)
    (item,) = pulse.json("queue", "--after", first["cursor"])["items"]
    assert item["change"] == "resolved" and "the run ended" in item["evidence"]


def test_an_alert_follows_its_run_through_a_pause_and_a_disappearance(pulse):
    job, run = start(pulse, "--", *UNTIL_TOLD)
    eventually(lambda: pulse("watch", *STALL).returncode == 3)
    assert len(waiting()) == 1
    pause.declare(run, run.read().spec, 60, "lunch")
    pulse("watch", "--once")
    assert not waiting()
    pause.clear(run)
    eventually(lambda: pulse("watch", "--once").returncode == 3)
    Path("end").touch()
    job.wait(30)
    shutil.rmtree(run.folder)
    assert [item.state for item in waiting()] == ["unknown"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs `false`")
def test_follow_stays_on_an_empty_queue_and_prints_only_news(pulse):
    follower = pulse.spawn("queue", "--follow", "--json", "--after", "gone.7")

    def news():
        return json.loads(follower.stdout.readline())

    first = news()
    assert first["lost_place"] and first["whole"] and first["items"] == []
    for _ in range(3):
        pulse("run", "--", "false")
    (item,) = news()["items"]
    assert (item["change"], item["kind"]) == ("new", "strikes")
    pulse("strikes", "--clear")
    assert [(each["change"], each["ref"]) for each in news()["items"]] == [
        ("resolved", item["ref"])
    ]


def test_a_long_queue_is_cut_short_and_cannot_drive_a_terminal(pulse):
    for number in range(40):
        questions.ask(Workspace.find(), None, f"\x1b[2J{number} {'é' * 300}", waiting=False)
    text = pulse("queue").stdout
    assert len(text.encode()) < 8000 and "more items, with --json" in text and "\x1b" not in text
