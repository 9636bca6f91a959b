import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import eventually, python

from pulse.base.workspace import Workspace
from pulse.fleet.workers.worker import ProcessWorker, has_worked
from pulse.queue import open_items
from pulse.watcher.model import Policy

OBEYS = python("import sys\nfor line in sys.stdin: exec(line); sys.stdout.flush()")


@pytest.fixture
def process():
    with open("log", "w") as log, subprocess.Popen(OBEYS, stdin=subprocess.PIPE, stdout=log) as job:
        yield job


def tell(process, code):
    process.stdin.write(f"{code}\n".encode())
    process.stdin.flush()


def test_a_process_stalls_and_its_alert_ends_with_it(pulse, process):
    watch = ("watch", "--pid", process.pid, "--threshold", "200ms", "--every", "50ms", "--json")
    watched = pulse(*watch, "--exit-on-alert")
    alert = json.loads(watched.stdout.splitlines()[-1])
    assert (watched.returncode, alert["outcome"]) == (3, "silent-stall")
    assert pulse(*watch, "--check").returncode == 1 and process.poll() is None
    assert [item.who for item in open_items(Workspace.find())[0]] == [alert["run"]]
    process.communicate()
    assert open_items(Workspace.find()) == ([], [])
    assert pulse(*watch).returncode == 4


@pytest.mark.skipif(sys.platform != "linux", reason="needs to see where its output goes")
def test_work_is_progress_until_its_output_can_be_read(process):
    worker = ProcessWorker(Workspace.find(), process.pid)

    def look():
        return worker.gather(Policy(10, 1), time.time()).progress

    look()
    tell(process, "sum(range(10**7))")
    assert eventually(lambda: look().text) == "it computed or moved data"
    tell(process, "print('step one')")
    moved = eventually(lambda: (seen := look()).text == "step one" and seen)
    tell(process, "print('step one', flush=True); sum(range(5 * 10**6)); print('step one')")
    eventually(lambda: Path("log").read_text().count("step one") == 3)
    assert (look().moved, look().signal) == (moved.moved, "output")


def test_the_watchers_own_words_in_a_shared_log_are_not_progress(pulse, process):
    watch = ("watch", "--pid", process.pid, "--threshold", "200ms", "--every", "50ms", "--json")
    with open("log", "a") as log:
        pulse(*watch, "--exit-on-alert", stdout=log)
    assert json.loads(Path("log").read_text().splitlines()[-1])["signal"] == "activity"


def test_polling_is_not_work():
    assert not has_worked(0.1, 100_000, 30) and not has_worked(0.01, 0, 0.05)
    assert has_worked(3, 0, 30) and has_worked(0, 10**7, 30)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--pid 7 --nudge", "--nudge means nothing without --tmux"),
        ("last --tmux w", "RUN cannot go with --tmux"),
        ("--tmux w --nudge --check", "--nudge cannot go with --check"),
        ("--tmux w --nudge --nudge-after 1,2,3,4", "up to three"),
    ],
)
def test_options_that_do_not_go_together(pulse, words, complaint):
    refused = pulse("watch", *words.split())
    assert refused.returncode == 2 and complaint in refused.stderr
