"""What pulse leaves out it names, and what it repeats for others holds no secret."""

import socket
import subprocess
from pathlib import Path
from subprocess import PIPE

import pytest

TOKEN = "ghp_" + "x1" * 18
SECRET = "q7Zk3vW9xB2mN8cR5tY1"


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_input_that_has_not_come_yet_is_not_dropped_without_a_word(pulse, kind):
    ours, theirs = socket.socketpair()
    far_end = PIPE if kind == "pipe" else theirs
    with ours, theirs, subprocess.Popen(["cat"], stdin=PIPE, stdout=far_end) as writer:
        done = pulse("run", "--quiet", "--", "wc", "-l", stdin=writer.stdout or ours)
    assert "--stdin passes it" in done.stderr


def test_a_pipe_that_is_merely_open_is_no_input(pulse):
    front = pulse.spawn("run", "--quiet", "--", "true", stdin=PIPE)
    assert (front.wait(30), front.stderr.read()) == (0, "")


def test_a_quiet_tail_says_so_exactly_when_lines_are_missing(pulse):
    quietly = ("run", "--quiet", "--tail", "40", "--")
    assert "shown: the last 40 lines" in pulse(*quietly, "seq", "41").stderr
    assert "left out" in pulse("logs", "--tail", "40").stderr
    assert pulse("logs", "--tail", "41").stderr == ""
    assert pulse(*quietly, "printf", r"\033[32mall\033[0m of it\n").stderr == ""


def test_secrets_stay_out_of_the_checkpoint(pulse, monkeypatch):
    monkeypatch.setenv("DEPLOY_KEY", SECRET)
    script = f"echo error: {'word ' * 56}$DEPLOY_KEY; exit 1"
    pulse("run", "--step", "a", "--", "true", "p" * 120, TOKEN, "https://ci:hunter22@host/")
    pulse("run", "--step", "b", "--", "sh", "-c", script)
    pulse("checkpoint", "update", "--next", f"token: rotate {TOKEN}")
    state = Path("work/STATE.md").read_text()
    assert "token: rotate" in state
    assert [part for part in (TOKEN[:8], SECRET[:4], "hunter22") if part in state] == []


def test_a_masked_value_is_passed_on_to_the_runner_and_never_repeated(pulse, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    Path("step.sh").write_text(f"echo ::add-mask::{SECRET}; seq 9; echo error: {SECRET}; exit 1")
    done = pulse("run", "--step", "a", "--tail", "3", "--", "sh", "step.sh")
    first, rest = done.stderr.split("\n", 1)
    assert first == f"::add-mask::{SECRET}"
    files = (Path(name).read_text() for name in ("summary.md", "work/STATE.md"))
    later = pulse("logs", "--json", "--tail", "1").stdout
    for text in (rest, done.stdout, later, *files):
        assert "error: " in text
        assert SECRET not in text
