import os
import shutil
from contextlib import suppress
from pathlib import Path
from subprocess import CalledProcessError

import pytest
from harness import git

from pulse.base.git import Unknown, files, unsaved

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def write(name, text="x"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def commit(name, text="x"):
    write(name, text)
    git("add", name)
    git("commit", "-m", name)


@pytest.fixture
def pushed():
    git("init", "-b", "main")
    git("init", "--bare", "../remote")
    git("remote", "add", "origin", "../remote")
    commit("a")
    git("push", "origin", "main")


def test_each_kind_of_unsaved_work(pushed):
    assert unsaved(".").clean
    commit("b")
    write("a", "stashed")
    git("stash")
    write("src/new file")
    assert unsaved("src").describe() == [
        "1 uncommitted path: src/new file",
        "1 stashed change",
        "1 unpushed commit",
    ]


def test_pulses_own_files_never_count(pushed):
    commit("work/STATE.md")
    for name in ("STATE.md", ".STATE.md.0123abcd.tmp", "logs/a.log", ".pulse/runs/a"):
        write(f"work/{name}", "changed")
    assert unsaved(".").clean
    write("work/theirs")
    assert unsaved(".").uncommitted == ("work/theirs",)
    assert files(".") == ["a", "work/theirs"]


def test_a_chosen_work_folder_does_not_count(pushed, monkeypatch):
    monkeypatch.setenv("PULSE_WORK_DIR", "my [w]")
    write("my [w]/STATE.md")
    assert unsaved(".").clean


def test_a_repository_without_commits_or_remote():
    git("init")
    assert unsaved(".").clean
    commit("a")
    assert unsaved(".").describe() == ["1 unpushed commit (the repository has no remote)"]


def test_a_linked_worktree_answers_for_its_own_stashes(pushed):
    git("worktree", "add", "../side")
    write("a", "changed")
    git("stash")
    assert unsaved("../side").clean
    write("../side/a", "changed")
    git("-C", "../side", "stash")
    assert (unsaved("../side").stashes, unsaved(".").stashes) == (1, 2)


def test_no_answer_is_unknown(monkeypatch):
    assert "not a git repository" in unsaved(".").reason
    git("init")
    assert isinstance(unsaved(".", timeout=0), Unknown)
    monkeypatch.setenv("PATH", "")
    assert unsaved(".") == Unknown("git is not installed")


@pytest.mark.skipif(os.name == "nt", reason="the trap is a shell script")
def test_nothing_that_a_repository_configures_is_run(pushed, tmp_path):
    remote = str(tmp_path / "remote")
    git("-c", "protocol.file.allow=always", "submodule", "add", "-b", "main", remote, "sub")
    trap, sprung = tmp_path / "trap", tmp_path / "sprung"
    trap.write_text(f"#!/bin/sh\ntouch '{sprung}'\nexit 1\n")
    trap.chmod(0o755)
    for folder, driver in ((".", "outer"), ("sub", "inner")):
        write(f"{folder}/.gitattributes", f"a filter={driver}")
        write(f"{folder}/a", "y")
        for name in ("core.fsmonitor", f"filter.{driver}.clean"):
            git("-C", folder, "config", name, str(trap))
        git("-C", folder, "config", f"filter.{driver}.required", "true")
    shutil.copy(trap, ".git/hooks/post-index-change")
    assert {"a", "sub/a"} <= set(unsaved(".").uncommitted)
    assert "a" in files(".")
    assert not sprung.exists()
    with suppress(CalledProcessError):
        git("status")
    assert sprung.exists()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs FIFOs")
def test_a_git_that_hangs_is_given_up_on():
    git("init")
    os.mkfifo(".git/pipe")
    git("config", "include.path", "pipe")
    assert "no answer" in unsaved(".", timeout=0.3).reason
