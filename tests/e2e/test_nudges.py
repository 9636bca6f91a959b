"""Fake workers in a real tmux server. Most tests call the watcher directly, one wake at a time."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from harness import PULSE, eventually, git

from pulse.base import units
from pulse.base.workspace import Workspace
from pulse.fleet.workers import screen as messages
from pulse.fleet.workers.nudges import NudgeSchedule
from pulse.fleet.workers.pane import PaneWorker
from pulse.fleet.workers.tmux import Server
from pulse.fleet.workers.worker_watch import NudgeOptions, watch_worker
from pulse.queue import open_items
from pulse.watcher.arming import Request

pytestmark = pytest.mark.skipif(
    not shutil.which("tmux") or sys.platform != "linux", reason="needs tmux, and Linux's evidence"
)

SOCKET = "pulse-test"
AT_ONCE = NudgeSchedule((0, 0, 0), grace=0)
WORKER = """\
import os, signal, subprocess, sys, termios, tty
signal.alarm(80)
def keep(text):
    with open(sys.argv[1], "a") as file:
        file.write(text)
{setup}
while True:
    keep(input("> ") + "\\n")
    {reply}
"""


def tmux(*words):
    command = ["tmux", "-L", SOCKET, "-f", os.devnull, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are too long for a socket.
        monkeypatch.setenv("TMUX_TMPDIR", folder)
        yield
        tmux("kill-server")


class Pane:
    def __init__(self, name="w", setup="", reply="", shows=">", command=None, cwd="."):
        script, self.log = Path.home() / f"{name}.py", Path.home() / f"{name}.typed"
        script.write_text(WORKER.format(setup=setup, reply=reply))
        self.log.touch()
        self.name, self.command = name, [sys.executable, "-S", str(script), str(self.log)]
        place = ("-s", name, "-x", 50, "-y", 20, "-c", Path(cwd).resolve())
        tmux("new-session", "-d", *place, *(command or self.command))
        self.shows(shows)
        self.worker = PaneWorker(Workspace.find(), Server(SOCKET), name)

    def shows(self, text):
        eventually(lambda: text in tmux("capture-pane", "-p", "-t", f"={self.name}:"))

    def typed(self):
        return self.log.read_text().splitlines()

    def wake(self, schedule=AT_ONCE, done=None, **settings):
        """By a new watcher each time, so that whatever lasts has been through a restart."""
        request = Request({"threshold": 0.02, "every": 0.01, **settings}, once=True)
        self.worker.restore({})
        with watch_worker(
            self.worker, request, NudgeOptions(schedule, done), lambda *_: None
        ) as worker_watch:
            return worker_watch.wake()[1]

    def until(self, key="alert", **options):
        return eventually(lambda: (wake := self.wake(**options))[key] and wake, within=40)


def waiting():
    return open_items(Workspace.find())[0]


def worktree():
    git("init", "-q", "--bare", "../remote")
    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "start")
    git("remote", "add", "origin", "../remote")
    git("push", "-q", "origin", "HEAD")
    git("worktree", "add", "-q", "-b", "task", "../a tree")
    return Path("../a tree")


def test_three_nudges_whose_echo_is_no_progress_and_then_one_escalation():
    pane = Pane(
        setup="print('thinking')", reply="print('you said', open(sys.argv[1]).read()[-60:])"
    )
    alert = pane.until()
    assert pane.typed() == list(messages.TO_STALLED) and alert["escalation"]
    assert not pane.wake()["alert"] and len(pane.typed()) == 3
    (item,) = waiting()
    (report,) = item.to_json()["workers"]
    assert sum("nudge: [pulse]" in entry["event"] for entry in report["timeline"]) == 3
    assert "git work tree" in report["git"] and report["screen"] and report["recommendation"]
    tmux("send-keys", "-t", "w", "-l", "something new")
    eventually(lambda: pane.wake()["outcome"] == "healthy")
    assert not waiting()


@pytest.mark.parametrize(
    ("why", "setup", "shows"),
    [
        ("hides what is typed", "import getpass; keep(getpass.getpass('Mot de passe> '))", ">"),
        ("password prompt", "tty.setcbreak(0); keep(input('Password: '))", ":"),
        ("approval dialog", "print('Delete the branch? (y/n)')", ">"),
        ("a question", "keep(input('Name of the bucket: '))", ":"),
        ("bare shell", "os.environ['PS1'] = '> '; os.execvp('sh', ['sh'])", ">"),
        ("wait for input", "print('>', flush=True); signal.pause()", ">"),
    ],
)
def test_what_must_not_be_typed_into_is_escalated(why, setup, shows):
    pane = Pane(setup=setup, shows=shows)
    alert = pane.until()
    assert why in alert["reason"] and [item.kind for item in waiting()] == ["escalation"]
    assert not pane.typed() and "[" not in tmux("capture-pane", "-p", "-t", "w")


@pytest.mark.parametrize(
    ("why", "command"),
    [
        ("synchronized", ["set-window-option", "-t", "w", "synchronize-panes", "on"]),
        ("copy mode", ["copy-mode", "-t", "w"]),
        ("unsent text", ["send-keys", "-t", "w", "-l", "half a thought"]),
    ],
)
def test_a_pane_that_a_person_is_using_is_escalated(why, command):
    pane = Pane()
    tmux(*command)
    assert why in pane.until()["reason"] and not pane.typed()


def test_a_menu_that_is_not_recognised_gets_one_harmless_key():
    pane = Pane(
        setup="print('Weiter'); tty.setraw(0)\nwhile 1: keep(os.read(0, 9).decode())", shows="W"
    )
    assert "did not appear" in pane.until()["reason"]
    assert pane.log.read_text() == "["


def test_no_nudge_while_a_command_runs_or_without_being_asked():
    busy = Pane("busy", setup="subprocess.Popen(['sleep', '60'], stdin=subprocess.DEVNULL)")
    idle = Pane("idle")
    assert "its command sleep" in busy.until()["reason"]
    assert idle.until(schedule=None)["outcome"] == "silent-stall"
    assert not busy.typed() + idle.typed() and [i.kind for i in waiting()] == ["alert", "alert"]


def test_no_nudge_for_a_young_or_a_paused_worker():
    pane = Pane()
    assert "is due at" in pane.until("stalled", schedule=NudgeSchedule((0, 0, 0)))["reason"]
    line = f"PAUSE_UNTIL={units.utc(time.time() + 60)} RUN={pane.worker.id} REASON=lunch\n"
    Path(pane.worker.folder, "pause").write_text(line)
    assert pane.wake()["outcome"] == "paused" and not pane.typed()


def test_a_worker_that_waits_for_an_answer_is_paused():
    asking = [*PULSE, "queue", "ask", "Which?", "--wait", "60s"]
    pane = Pane(setup=f"subprocess.Popen({asking!r})", shows="waiting up to")
    assert pane.wake()["outcome"] == "paused"


def test_workers_stuck_together_make_one_escalation_and_one_message():
    panes = [Pane(name, setup="print('Proceed?')") for name in "ab"]
    for pane in panes:
        pane.wake(on_alert=["echo told >> told"])
    for pane in panes:
        pane.until()
    (item,) = waiting()
    assert len(item.workers) == 2 and Path("told").read_text() == "told\n"


def test_a_finished_worker_is_nudged_to_save_and_then_proposed_for_closing():
    tree = worktree()
    pane = Pane(setup="open('notes', 'w').close(); print('ALL DONE')", cwd=tree)
    assert "1 uncommitted path: notes" in pane.until(done="^ALL DONE")["reason"]
    assert pane.typed() == list(messages.TO_FINISHED)
    git("-C", tree, "add", "notes")
    git("-C", tree, "commit", "-qm", "notes")
    assert not pane.wake(done="^ALL DONE")["alert"] and waiting()[0].kind == "escalation"
    git("-C", tree, "push", "-q", "origin", "task")
    commands = pane.until(done="^ALL DONE")["worker"]["commands"]
    assert [item.kind for item in waiting()] == ["proposal"] and tree.exists()
    subprocess.run(" && ".join(commands), shell=True, check=True)
    assert not tree.exists() and not tmux("list-panes", "-a") and not waiting()


def test_a_worker_that_left_unsaved_work_at_a_shell_is_escalated_untouched():
    pane = Pane(command=["env", "PS1=>", "sh"], cwd=worktree())
    tmux("send-keys", "-t", "w", "touch notes; head -n 1", "Enter")
    eventually(lambda: pane.worker.snap().command == "head")
    pane.wake(schedule=None)
    tmux("send-keys", "-t", "w", "bye", "Enter")
    eventually(lambda: pane.worker.snap().command == "sh")
    alert = eventually(lambda: (wake := pane.wake())["outcome"] == "finished" and wake)
    assert alert["escalation"] and "notes" in alert["reason"] and "bare shell" in alert["reason"]
    assert "pulse" not in tmux("capture-pane", "-p", "-t", "w")


def test_a_respawned_pane_is_not_the_same_worker():
    pane = Pane()
    pane.wake()
    tmux("respawn-pane", "-k", "-t", "w", *pane.command)
    eventually(lambda: pane.wake()["outcome"] == "terminal")
    assert not pane.typed()


def test_the_command_finds_the_server_and_nudges_from_the_background(pulse):
    pane = Pane()
    limits = ("--threshold", "100ms", "--every", "50ms", "--on-alert", "cat > a && mv a alert")
    near_miss = pulse("watch", "--tmux", "w:9", "--tmux-socket", SOCKET, *limits)
    assert near_miss.returncode == 4 and "no pane is called" in near_miss.stderr
    inside = os.environ | {"TMUX": tmux("display-message", "-p", "#{socket_path},0,0").strip()}
    nudging = ("--nudge", "--nudge-after", "0", "--nudge-grace", "0", "--detach")
    assert pulse.json("watch", "--tmux", "w", *limits, *nudging, env=inside)["armed"]
    eventually(Path("alert").exists)
    assert json.loads(Path("alert").read_text())["escalation"]
    assert pane.typed() == [messages.TO_STALLED[0]]
