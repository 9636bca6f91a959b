"""ps, show, logs and clean; settings; and the command line itself."""

import json
import os
import stat
from pathlib import Path

import pytest
from harness import eventually, git

WAIT = "echo first; while [ ! -e go ]; do sleep 0.05; done; echo second"


def test_a_run_is_found_by_id_prefix_name_or_last(pulse):
    old = pulse.json("run", "--name", "build", "--", "echo", "old")["run"]
    new = pulse.json("run", "--name", "build", "--", "echo", "new")["run"]
    other = pulse.json("run", "--", "true")["run"]
    found = [pulse.json("show", text)["run"] for text in (old, "build", "tr", "last")]
    assert found == [old, new, other, other]
    assert "begins 2 run ids" in pulse("show", "bu").stderr
    assert pulse("show", "../nothing").returncode == 1


def test_show_gives_what_run_gave(pulse):
    assert pulse.json("run", "--", "sh", "-c", "echo no; exit 3") == pulse.json("show")


def test_follow_ends_with_the_run_and_clean_spares_it(pulse):
    finished = pulse.json("run", "--", "true")["run"]
    pulse.spawn("run", "--name", "live", "--", "sh", "-c", WAIT)
    eventually(lambda: pulse("logs", "live").stdout)
    follower = pulse.spawn("logs", "live", "--follow")
    assert follower.stdout.readline() == "first\n"
    assert pulse.json("clean", "--max-size", "0")["removed"] == [finished]
    assert [run["state"] for run in pulse.json("ps")["runs"]] == ["running"]
    Path("go").touch()
    assert follower.stdout.read() == "second\n"
    assert pulse("logs", "--tail", "1").stdout == "second\n"


def test_files_are_private_unseen_by_git_and_free_of_the_environment(pulse, project):
    git("init", "-q")
    Path("sub").mkdir()
    pulse("run", "--", "true", cwd="sub", env=os.environ | {"TOKEN": "hunter2"})
    assert git("status", "--porcelain") == ""
    for path in (project / "work").rglob("*"):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077
        assert path.is_dir() or b"hunter2" not in path.read_bytes()


@pytest.mark.parametrize(
    ("content", "said"), [('{"version": 99}', "format version 99"), ('{"vers', "is damaged")]
)
def test_an_unreadable_record_is_reported_and_kept(pulse, content, said):
    record = Path("work/.pulse/runs", pulse.json("run", "--", "true")["run"], "record.json")
    record.write_text(content)
    assert said in pulse("show").stderr
    assert said in pulse("ps").stderr
    pulse("clean", "--older-than", "0")
    assert record.read_text() == content


def test_a_flag_beats_a_variable_which_beats_the_file(pulse):
    Path("pulse.toml").write_text('timeout = "5m"\r\n', encoding="utf-16")
    env = os.environ | {"PULSE_TIMEOUT": "200"}
    assert pulse.json("run", "--", "true")["timeout_s"] == 300
    assert pulse.json("run", "--", "true", env=env)["timeout_s"] == 200
    assert pulse.json("run", "--timeout=100", "--", "true", env=env)["timeout_s"] == 100


@pytest.mark.parametrize(
    ("flags", "settings", "named"),
    [
        (["--timeout", "soon"], "", "'soon'"),
        (["--timeot", "5"], "", "--timeot"),
        (["--needs", "x"], "", "--step"),
        ([], 'idle = "-1"', "'-1'"),
        ([], "timeout = 5m", "timeout = 5m"),
        ([], "timout = 5", "did you mean timeout"),
    ],
)
def test_bad_input_is_one_line_before_anything_starts(pulse, flags, settings, named):
    Path("pulse.toml").write_text(settings)
    done = pulse("run", *flags, "--", "touch", "started")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert named in done.stderr
    assert not Path("started").exists()


def test_an_error_is_json_too(pulse):
    assert json.loads(pulse("show", "--json").stdout)["exit_code"] == 1


def test_a_projects_own_modules_do_not_shadow_ours(pulse):
    for name in ("json", "checkpoint", "budget", "typing", "queue"):
        Path(f"{name}.py").write_text("raise SystemExit('shadowed')")
    assert pulse("run", "--step", "s", "--", "true").returncode == 0


def test_completion_and_help_come_from_the_declarations(pulse):
    asking = {"_PULSE_COMPLETE": "complete_bash", "COMP_WORDS": "pulse run --id", "COMP_CWORD": "2"}
    assert pulse(env=os.environ | asking).stdout.split() == ["--idle"]
    assert "--keep-background" in pulse("run", "--help").stdout
    assert pulse("--version").stdout.startswith("pulse 0.")


def test_a_plain_run_loads_nothing_heavy(pulse):
    traced = pulse("run", "--", "true", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in traced.stderr.splitlines()}
    assert "pulse.executor.supervisor" in loaded
    heavy = {"typing", "typer", "rich", "requests", "filelock", "psutil", "dataclasses"}
    heavy |= {"json", "subprocess", "tomllib", "hashlib", "budget", "checkpoint", "humanize"}
    assert not loaded & heavy


@pytest.mark.parametrize(
    ("name", "text", "folder"),
    [
        ("pyproject.toml", '[project]\nname = "flat"', ".work"),
        ("pyproject.toml", '[project]\n[tool.setuptools]\npackages = ["a"]', "work"),
        ("pyproject.toml", '[project]\n[build-system]\nbuild-backend = "hatchling.build"', "work"),
        ("pyproject.toml", "[tool.pytest.ini_options]", "work"),
        ("Makefile", "all: work\nplay work: ; true", ".work"),
        ("Makefile", "work := 1\nnetwork: ; true", "work"),
    ],
)
def test_the_folder_is_hidden_only_where_its_name_would_break_a_build(pulse, name, text, folder):
    Path(name).write_text(text)
    pulse("run", "--", "true")
    Path(name).unlink()
    assert (os.listdir(), pulse.json("show")["exit_code"]) == ([folder], 0)


def test_a_command_that_needs_its_folder_empty_finds_it_so(pulse):
    git("init", "-q", "../origin")
    assert pulse("run", "--", "git", "clone", "../origin", ".").returncode == 0
    assert "Cloning" in pulse("logs").stdout


def test_a_subfolder_outside_git_is_told_where_the_runs_are(pulse):
    pulse("run", "--", "mkdir", "sub")
    assert ".. has some" in pulse("stop", "--all", cwd="sub").stderr
