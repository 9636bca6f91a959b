"""Steps, resuming and wrapping up."""

import os
import shutil
import socket
from pathlib import Path

import pytest
from harness import eventually, git

COPY = ("run", "--step", "copy", "--needs", "in", "--produces", "out", "--", "cp", "in", "out")
STATE = Path("work/STATE.md")


def section(pulse, name):
    return [item["key"]["name"] for item in pulse.json("checkpoint", "show")[name] if item["key"]]


def edit_keeping_size_and_time():
    before = os.stat("in")
    Path("in").write_text("two")
    os.utime("in", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "ending"),
    [
        (lambda: Path("in").touch(), "skipped"),
        (edit_keeping_size_and_time, "exited"),
        (lambda: Path("out").write_text("on"), "exited"),
        (lambda: Path("out").unlink(), "exited"),
        (lambda: STATE.write_text(STATE.read_text().replace("- [step", "gone")), "exited"),
        (
            lambda: STATE.write_text(
                STATE.read_text().replace("## Next", "## Next\nStatus: complete")
            ),
            "exited",
        ),
    ],
    ids=["touched", "input-edited", "output-cut", "output-gone", "line-deleted", "complete"],
)
def test_a_step_is_skipped_only_while_nothing_has_changed(pulse, change, ending):
    Path("in").write_text("one")
    assert pulse.json(*COPY)["ending"] == "exited"
    change()
    assert pulse.json(*COPY)["ending"] == ending
    assert Path("out").read_text() == Path("in").read_text()


def test_a_skip_says_so_even_when_quiet_and_force_overrides_it(pulse):
    Path("in").write_text("one")
    pulse(*COPY)
    assert "skipped step copy" in pulse("run", "-q", *COPY[1:]).stderr
    assert pulse.json("run", "--force", *COPY[1:])["ending"] == "exited"
    assert pulse.json(*COPY[:-3], "cp", "-p", "in", "out")["ending"] == "exited"


def test_outside_git_a_step_that_declares_nothing_always_runs(pulse):
    assert [pulse.json("run", "--step", "t", "--", "true")["ending"] for _ in "12"] == [
        "exited"
    ] * 2


def test_in_git_the_whole_tree_is_the_input(pulse):
    def script():
        test = pulse.json("run", "--step", "test", "--", "true")
        pack = pulse.json("run", "--step", "pack", "--produces", "z", "--", "sh", "-c", "date >z")
        return test["ending"], pack["ending"]

    git("init", "-q")
    assert script() == ("exited", "exited")
    assert script() == ("skipped", "skipped")
    Path(".git/info/exclude").write_text(".env")
    for name in ("new.py", ".env"):
        Path(name).write_text("pass")
        assert script() == ("exited", "exited")


def test_a_test_runs_again_when_an_earlier_step_made_something_new(pulse):
    git("init", "-q")
    Path(".gitignore").write_text("app\n")
    build = ("run", "--step", "build", "--force", "--produces", "app", "--", "sh", "-c")
    for text in ("good", "bad"):
        pulse(*build, f"echo {text} >app")
        tested = pulse("run", "--step", "test", "--", "grep", "good", "app")
    assert tested.returncode == 1


def test_a_missing_output_is_not_done(pulse):
    assert (
        "is not done: out is missing"
        in pulse("run", "--step", "s", "--produces", "out", "true").stderr
    )
    assert section(pulse, "blockers") == ["s"]


def test_a_killed_step_is_resumed_in_its_folder_with_its_limits(pulse):
    git("init", "-q")
    Path("sub").mkdir()
    script = "echo half >out; [ -e ../go ] || sleep 30; echo whole >out"
    step = ("--step", "slow", "--timeout", "77", "--produces", "out")
    front = pulse.spawn("run", *step, "--", "sh", "-c", script, cwd="sub")
    eventually(Path("sub/out").exists)
    front.kill()
    eventually(lambda: "next: pulse resume --run" in pulse("resume").stdout)
    assert section(pulse, "next_steps") == ["slow"]

    shutil.copytree(".", "../clone")
    assert "recorded elsewhere" in pulse("resume", "--run", cwd="../clone").stderr

    Path("go").touch()
    assert pulse.json("resume", "--run")["timeout_s"] == 77
    assert Path("sub/out").read_text() == "whole\n"
    assert section(pulse, "done") == ["slow"]


def test_a_step_never_runs_twice_at_once(pulse):
    script = "echo ran >>out; while [ ! -e go ]; do sleep 0.05; done"
    step = ("run", "--step", "once", "--produces", "out", "--", "sh", "-c", script)
    first = pulse.spawn(*step)
    eventually(Path("out").exists)
    assert pulse.json("run", "--timeout", "0.1", *step[1:])["ending"] == "timeout"
    second = pulse.spawn(*step)
    assert "waiting" in second.stderr.readline()
    Path("go").touch()
    assert (first.wait(30), second.wait(30)) == (0, 0)
    assert Path("out").read_text() == "ran\n"


def test_a_plain_run_is_a_blocker_until_it_succeeds(pulse):
    command = ("--", "sh", "-c", "[ -e go ] || sleep 30")
    pulse("checkpoint", "init", "--goal", "Ship")
    pulse("run", "--timeout", "0.2", *command)
    assert len(section(pulse, "blockers")) == 1
    assert "timed out" in pulse("resume").stdout
    Path("go").touch()
    pulse("run", *command)
    assert section(pulse, "blockers") == []
    assert pulse("resume").stdout == "goal: Ship\n"


def test_resume_fits_twenty_lines_and_names_what_broke(pulse):
    Path("in").write_text("one")
    pulse(*COPY)
    many = [word for n in range(50) for word in ("--done", f"d{n}", "--next", f"n{n}")]
    pulse("checkpoint", "update", *many, "--blocker", "no key")
    Path("out").unlink()
    lines = pulse("resume").stdout.splitlines()
    assert len(lines) == 20
    assert "blocked: no key" in lines
    assert any(line.startswith("broken: out is missing") for line in lines)


def test_wrap_up_names_each_thing_that_does_not_hold(pulse):
    git("init", "-q")
    Path("report.json").write_text('{"cut": ')
    Path("debug.log").write_text("x")
    front = pulse.spawn("run", "--", "sh", "-c", "touch up; sleep 30")
    eventually(Path("up").exists)
    with socket.create_server(("127.0.0.1", 0)) as server:
        asked = ("wrap-up", "--output", "report.json", "--port", server.getsockname()[1])
        checks = pulse.json(*asked, "--git")["checks"]
    broken = {check["kind"] for check in checks if check["status"] == "broken"}
    assert broken == {"processes", "port", "output", "strays", "state", "git"}

    front.terminate()
    front.wait(30)
    Path("report.json").write_text("{}")
    Path("debug.log").unlink()
    pulse("checkpoint", "update", "--complete")
    assert pulse(*asked).returncode == 0


def test_resume_quotes_the_error_and_leaves_out_typos(pulse):
    Path("said").write_text("a.c: In function 'f':\na.c:3:1: error: no such type\nleaving lib\n")
    pulse("run", "--", "sh", "-c", "cat said; exit 2")
    pulse("run", "--", "mkae")
    (failure,) = pulse.json("resume")["interrupted"]
    assert failure["reason"] == "failed with exit 2: a.c:3:1: error: no such type"


def test_a_step_that_only_needed_longer_is_not_resumed_with_the_same_limit(pulse):
    pulse("run", "--step", "s", "--timeout", "1", "--", "sh", "-c", "while :; do echo x; done")
    assert pulse.json("resume")["next"].startswith("pulse run --timeout 2 --step s -- ")
