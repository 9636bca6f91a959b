"""A script of steps: never skipped wrongly, not redone needlessly, and finished from anywhere."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from harness import eventually, git, python

from pulse.base.workspace import Workspace
from pulse.runs import restarting
from pulse.runs.records import Run

slow = pytest.mark.slow
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells what was read")
WAIT = "echo >read; for _ in $(seq 999); do [ -e go ] || sleep .05; done"
SCRIPT = """set -e
pulse run --step a --needs 'in/*.txt' --produces a.out -- sh -c 'cat in/*.txt >a.out'
pulse run --step b --needs a.out --produces b.out -- sh -c 'test -e go && cp a.out b.out'
pulse run --step c --needs b.out --produces c.out -- cp b.out c.out
"""
NOISY = python("import os; os.write(1, b'a\\xff'); os.write(2, b'warn'); os.write(1, b'b')")


def ran(pulse, *words, **options):
    return pulse.json("run", "--step", "s", *words, **options)["ending"] == "exited"


def statuses(pulse, **options):
    return {each["step"]: each["status"] for each in pulse.json("steps", **options)["steps"]}


def write(name, text="x"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def test_the_script_that_a_command_names_is_an_input_and_what_it_writes_is_not(pulse):
    write("train.sh", 'echo ran >>"$1"')
    step = ("--no-needs", "--", "sh", "train.sh", "count")
    assert [ran(pulse, *step), ran(pulse, *step)] == [True, False]
    write("train.sh", 'echo again >>"$1"')
    assert ran(pulse, *step)


@slow
def test_a_script_that_was_edited_while_it_ran_is_run_again(pulse):
    write("train.sh", "[ -e edited ] || { touch edited; echo '# edit' >>train.sh; }\n")
    assert [ran(pulse, "--no-needs", "--", "sh", "train.sh") for _ in "123"] == [True, True, False]


def edited_while_it_runs(pulse, step, edit):
    """The step's job touches `read` once it has read, and then waits for `go`."""
    for name in ("read", "go"):
        Path(name).unlink(missing_ok=True)
    running = pulse.spawn("run", "--step", "s", *step)
    eventually(Path("read").exists)
    edit()
    write("go")
    said = running.communicate(timeout=30)[1]
    assert running.returncode == 0
    return said


@slow
@pytest.mark.parametrize("named", ["data/in.csv", "data"])
def test_data_that_is_edited_during_every_run_is_always_read_again(pulse, named):
    write("data/in.csv")
    write("job.sh", f"cat data/in.csv >out; {WAIT}")
    step = ("--produces", "out", "--", "sh", "job.sh", named)
    for text in ("one", "two", "three"):
        said = edited_while_it_runs(pulse, step, partial(write, "data/in.csv", text))
        assert f"will run again: {named} changed after it was read" in said
    assert [ran(pulse, *step), ran(pulse, *step)] == [True, False]
    assert Path("out").read_text() == "three"


def database(*statements):
    connection = sqlite3.connect("app.db", isolation_level=None)
    for statement in statements:
        connection.execute(statement)
    return connection


@slow
@linux
@pytest.mark.parametrize("journal", ["delete", "wal"])
@pytest.mark.parametrize("by_a_server", [False, True])
def test_a_report_is_made_again_if_its_database_changed_meanwhile(pulse, journal, by_a_server):
    def edit():
        if by_a_server:
            server.execute("insert into t values (1)")
        else:
            database("insert into t values (1)").close()

    reading = "db = sqlite3.connect(sys.argv[1]); db.execute('select * from t').fetchall()"
    write("report.py", f"import os, sqlite3, sys; {reading}; os.system({WAIT!r})")
    step = ("--no-needs", "--", sys.executable, "report.py", "app.db")
    with closing(database(f"pragma journal_mode={journal}", "create table t(x)")) as server:
        if not by_a_server:
            server.close()
        edited_while_it_runs(pulse, step, edit)
        assert [ran(pulse, *step) for _ in "12"] == [True, False]
        edit()
        assert ran(pulse, *step)


@slow
@pytest.mark.parametrize("journal", ["delete", "wal"])
@pytest.mark.parametrize("program", ["python", "sqlite3"])
def test_a_database_that_was_there_before_is_loaded_once(pulse, journal, program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    database(f"pragma journal_mode={journal}", "create table t(x)").close()
    insert = "insert into t values (1)"
    write(
        "load.py",
        f"import sqlite3; db = sqlite3.connect('app.db'); db.execute({insert!r}); db.commit()",
    )
    words = ("load.py", "app.db") if program == "python" else ("app.db", insert)
    assert [ran(pulse, "--no-needs", "--", program, *words) for _ in "12"] == [True, False]


@slow
@linux
@pytest.mark.parametrize("line", ["sort in >out", "cp in out"])
def test_what_a_step_wrote_counts_as_it_or_a_later_step_left_it(pulse, line):
    step = ("--no-needs", "--", "sh", "-c", f"{line}; echo ran >>count; date | tee -a a.log")
    for name in ("in", "out", "count", "a.log"):
        write(name, name)
    assert ran(pulse, *step)
    pulse("run", "--step", "later", "--no-needs", "--", "cp", "count", "out")
    write("count", "another's line")
    os.unlink("a.log")
    assert not ran(pulse, *step)
    write("out", "edited")
    assert ran(pulse, *step)
    os.unlink("count")
    assert statuses(pulse)["s"] == "stale"


@slow
def test_steps_that_build_on_one_file_are_skipped_and_redone_together(pulse):
    def script():
        lines = {"a": "cat in >out", "b": "echo b >>out; echo b >other"}
        return [pulse.json("run", "--step", n, "--", "sh", "-c", lines[n])["ending"] for n in lines]

    git("init", "-q")
    write("in")
    assert script() + script() == ["exited", "exited", "skipped", "skipped"]
    os.unlink("out")
    script()
    assert Path("out").read_text() == "xb\n"


@slow
def test_a_file_that_steps_update_in_place_is_not_updated_twice(pulse):
    def script(names, *flags):
        adding = ("--no-needs", *flags, "--", "sh", "add.sh", "total")
        return [pulse.json("run", "--step", name, *adding) for name in names]

    write("add.sh", 'sum=$(cat "$1"); echo $((sum + 1)) >"$1"')
    write("total", "0")
    assert script("a")[0]["notes"][0].endswith("add --updates total")
    script("abab", "--updates", "total")
    assert Path("total").read_text() == "2\n"
    write("total", "10")
    script("abab", "--updates", "total")
    assert Path("total").read_text() == "12\n"


@slow
@pytest.mark.parametrize("named", ["saved/state", "saved"])
def test_what_a_killed_run_made_is_its_own_to_go_on_with(pulse, named):
    write("job.sh", f"mkdir -p saved; cat saved/*; date +%N >saved/state; {WAIT}")
    step = ("--produces", "read", "--", "sh", "job.sh", named)
    for _ in "12":
        Path("read").unlink(missing_ok=True)
        killed = pulse.spawn("run", "--step", "s", *step)
        eventually(Path("read").exists)
        killed.kill()
    write("go")
    assert [ran(pulse, *step), ran(pulse, *step)] == [True, False]


@slow
def test_a_script_outside_the_project_is_named_here_and_not_in_state_md(pulse, project):
    script = project.parent / "nightly.sh"
    script.write_text("pulse run --step a --no-needs -- false\npulse resume --json\n")
    inside = subprocess.run(["sh", script], capture_output=True).stdout
    assert json.loads(inside)["next"] == "pulse resume --run"
    assert pulse.json("resume")["next"] == f"sh {script}"
    assert "nightly" not in Path("work/STATE.md").read_text()
    script.unlink()
    assert pulse.json("resume")["next"] == "pulse resume --run"


@slow
def test_a_script_that_was_sourced_is_found_by_the_name_of_its_step(pulse):
    def source():
        subprocess.run(["bash", "-c", ". scripts/all.sh; true"], capture_output=True)
        return pulse.json("resume")["next"]

    write("other.sh", "pulse run --step b --no-needs -- true\n")
    write("scripts/all.sh", "pulse run --step a --no-needs -- sh -c 'test -e go'\n")
    assert source() == "bash scripts/all.sh"
    write("go")
    assert source() is None


def script_of(pulse, **steps):
    """Each step's ending or, if it was refused, None. The script stops there."""
    endings = []
    for name, line in steps.items():
        result = pulse.json("run", "--step", name, "--needs", "in", *line.split())
        endings.append(result.get("ending"))
        if result["exit_code"]:
            break
    return endings


@slow
def test_what_a_later_step_cleared_away_is_made_again_before_it_is_needed(pulse):
    def script():
        Path("stage").mkdir(exist_ok=True)
        pack = "--produces o.tar -- tar cf o.tar stage"
        return script_of(pulse, copy="-- cp in stage", pack=pack, clean="-- rm -r stage")

    write("in")
    assert script() + script() == ["exited"] * 3 + ["skipped"] * 3
    os.unlink("o.tar")
    assert script() + script()[:2] == ["skipped", None, "exited", "exited"]
    with tarfile.open("o.tar") as archive:
        assert "stage/in" in archive.getnames()


@slow
def test_steps_that_work_in_a_folder_which_the_first_made_all_settle(pulse):
    write("in")
    write("make.sh", "mkdir -p $1; cat $1/*; date +%N >$1/$2; date +%N >>$1/journal")
    steps = {name: f"-- sh make.sh build {name}" for name in ("first", "second", "third")}
    assert script_of(pulse, **steps) + script_of(pulse, **steps) == ["exited"] * 3 + ["skipped"] * 3


@slow
@pytest.mark.parametrize("declared", ["", "--produces out"])
def test_running_a_finished_script_again_leaves_its_files_as_they_were(pulse, declared):
    write("in")
    write(
        "all.sh",
        f"""
        pulse run --step a --needs in {declared} -- cp in out
        pulse run --step b --needs in -- cp out copy
        pulse run --step c --needs in -- sh -c 'printf y >>out'
    """,
    )
    for _ in "12":
        subprocess.run(["sh", "all.sh"], capture_output=True, check=True)
        assert (Path("copy").read_text(), Path("out").read_text()) == ("x", "xy")


@slow
def test_a_folder_that_a_step_updates_is_still_its_input(pulse):
    write("in")
    write("data/a")
    write("job.sh", "cat $1/a >>$1/b")
    step = ("--needs", "in", "--updates", "data", "--", "sh", "job.sh", "data")
    assert [ran(pulse, *step), ran(pulse, *step)] == [True, False]
    write("data/a", "edited")
    assert [ran(pulse, *step), ran(pulse, *step)] == [True, False]


@slow
def test_a_step_in_doubt_runs_again_even_if_its_file_is_put_back(pulse):
    write("job.sh", 'text=$(cat "$1"); echo "$text!" >"$1"')
    for _ in "12":
        write("notes")
        assert ran(pulse, "--no-needs", "--", "sh", "job.sh", "notes")


@slow
def test_under_work_only_what_git_tracks_is_an_input(pulse):
    git("init", "-q")
    write("work/config")
    git("add", "work/config")
    assert ran(pulse, "--", "true")
    write("work/scratch")
    assert not ran(pulse, "--", "true")
    write("work/config", "changed")
    assert ran(pulse, "--", "true")


@slow
def test_a_declared_variable_counts_and_no_value_is_stored(pulse):
    values = ({"LR": "rate-one"}, {"LR": "rate-one", "OTHER": "1"}, {"LR": ""}, {})
    step = ("--no-needs", "--env", "LR", "--", "true")
    assert ran(pulse, *step, env=os.environ | values[0])
    files = [path for path in Path("work").rglob("*") if path.is_file()]
    assert not any(b"rate-one" in path.read_bytes() for path in files)
    assert [ran(pulse, *step, env=os.environ | each) for each in values[1:]] == [False, True, True]


def test_resume_runs_a_step_only_with_the_variables_that_it_had(pulse):
    step = ("--step", "s", "--", "sh", "-c", "test -e go && echo $LR >model")
    pulse("run", *step, env=os.environ | {"LR": "0.5", "SSH_TTY": "/dev/pts/1"})
    write("go")
    assert "other values of LR;" in pulse("resume", "--run").stderr
    assert pulse("resume", "--run", env=os.environ | {"LR": "0.5"}).returncode == 0
    assert Path("model").read_text() == "0.5\n"


@slow
def test_renaming_the_project_changes_nothing(pulse, project, monkeypatch):
    def step():
        flags = ("--needs", "in", "--produces", "out", "--env", "DATA")
        monkeypatch.setenv("DATA", os.path.abspath("data"))
        return ran(pulse, *flags, "--", "cp", Path.cwd() / "in", "out")

    write("in")
    assert step()
    monkeypatch.chdir(project.parent)
    monkeypatch.chdir(project.rename("renamed").resolve())
    assert (step(), statuses(pulse), step()) == (False, {"s": "done"}, False)


def test_a_skipped_step_gives_its_reader_the_same_stdout(pulse):
    def output(**options):
        done = pulse("run", "--step", "s", "--no-needs", "--", *NOISY, encoding=None, **options)
        return done.stdout, b"skipped" in done.stderr

    assert output() == (b"a\xffb", False)
    pulse("clean", "--older-than", "0")
    assert output() == (b"a\xffb", True)


@slow
def test_a_step_whose_stdout_was_not_kept_apart_runs_again_for_a_reader(pulse):
    step = ("run", "--step", "s", "--no-needs", "--", *NOISY)
    pulse(*step, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT)
    assert "skipped" in pulse(*step, stdout=subprocess.DEVNULL).stderr
    assert pulse(*step, encoding=None).stdout == b"a\xffb"


@slow
def test_an_output_that_the_shell_empties_is_filled_again(pulse):
    git("init", "-q")
    write("in", "b\na\n")
    said = []
    for _ in "12":
        with open("out", "w") as out:
            step = ("--step", "s", "--produces", "out", "--", "sort", "in")
            said.append(pulse("run", *step, stdout=out).stderr)
        assert Path("out").read_text() == "a\nb\n"
    assert "skipped" in said[1]


@slow
def test_steps_and_resume_lead_to_the_end_of_the_script_in_a_clone_too(pulse):
    git("init", "-q")
    write("in/1.txt")
    write("all.sh", SCRIPT)
    subprocess.run(["sh", "all.sh"], capture_output=True)
    assert statuses(pulse) == {"a": "done", "b": "failed", "c": "pending"}
    assert pulse.json("resume", cwd="in")["next"] == "cd .. && sh all.sh"

    git("add", "-A")
    git("commit", "-qm", "half")
    git("clone", "-q", ".", "../clone")
    assert pulse.json("resume", cwd="../clone")["next"] == "sh all.sh"

    write("go")
    subprocess.run(["sh", "all.sh"], capture_output=True, check=True)
    assert (pulse("steps").returncode, pulse.json("resume")["next"]) == (0, None)
    write("in/2.txt")
    assert statuses(pulse) == dict.fromkeys("abc", "stale")
    assert (pulse("steps").returncode, pulse.json("resume")["done"]) == (1, [])


@slow
def test_steps_knows_what_the_script_has_not_reached_or_now_says_otherwise(pulse):
    def script(word, between=""):
        step = "pulse run --no-needs --env LR --step"
        write("all.sh", f"{step} a -- echo {word}\n{between}\n{step} b -- true\n")

    def run():
        subprocess.run(["sh", "all.sh"], capture_output=True, env=os.environ | {"LR": "1"})

    script("old", "exit")
    run()
    assert pulse("steps").returncode == 1
    said = pulse.json("resume")
    assert (said["next_steps"], said["next"]) == (["step b"], "sh all.sh")
    assert "ran with LR set" in said["problems"][0]
    script("new")
    assert statuses(pulse) == {"a": "stale", "b": "pending"}
    run()
    assert pulse("steps").returncode == 0


@slow
def test_a_named_folder_is_an_input_unless_a_step_writes_there(pulse):
    step = ("--produces", "out", "--", "sh", "-c", "ls data >out; mktemp -p logs")
    write("data/a")
    write("logs/earlier")
    assert ran(pulse, *step)
    for name in ("logs/later", "data/__pycache__/a.pyc"):
        write(name)
    pulse("run", "--step", "later", "--produces", "data/b", "--", "cp", "data/a", "data/b")
    assert not ran(pulse, *step)
    write("data/.hidden")
    assert statuses(pulse) == {"s": "stale", "later": "done"}


@slow
@pytest.mark.parametrize("folder", ["../drop", "empty", "large"])
def test_a_named_folder_counts_outside_the_project_and_at_any_size(pulse, folder):
    os.mkdir(folder)
    if folder == "large":
        write("large/a")
        os.truncate("large/a", 2 << 30)
    step = ("--produces", "out", "--", "sh", "-c", f"ls -a {folder} >out")
    assert [ran(pulse, *step), ran(pulse, *step)] == [True, False]
    write(f"{folder}/b")
    assert [ran(pulse, *step), ran(pulse, *step)] == [True, False]


@slow
@linux
def test_the_log_that_a_script_is_piped_to_is_no_input(pulse):
    git("init", "-q")
    write("all.sh", "until [ -e $1 ]; do sleep .05; done\npulse run --step a -- true\n")
    for log in ("one.log", "two.log", "three.log"):
        subprocess.run(f"sh all.sh {log} 2>&1 | tee {log}", shell=True, capture_output=True)
        assert statuses(pulse) == {"a": "done"}
    assert "skipped" in Path("three.log").read_text()


@slow
def test_a_failed_step_that_its_script_has_renamed_is_given_up(pulse):
    for line in ("trian --no-needs -- false", "train --no-needs -- true"):
        write("all.sh", f"pulse run --step {line}\n")
        subprocess.run(["sh", "all.sh"], capture_output=True)
    assert statuses(pulse) == {"train": "done"}


@slow
def test_a_file_counts_that_a_variable_or_stdin_names(pulse):
    def step(**variables):
        with open("in") as stdin:
            words = ("--no-needs", "--stdin", "--", "sh", "-c", "cat - $FILE")
            return ran(pulse, *words, stdin=stdin, env=os.environ | variables)

    write("in")
    write("other")
    assert [step(FILE="other"), step(FILE="other")] == [True, False]
    assert statuses(pulse) == {"s": "done"}
    for name in ("in", "other"):
        write(name, "changed")
        assert step(FILE="other")
    assert step(FILE="in")


@slow
def test_a_file_that_the_step_took_away_is_new_when_it_comes_back(pulse):
    step = ("--no-needs", "--", "mv", "in", "out")
    write("in")
    assert [ran(pulse, *step), ran(pulse, *step), ran(pulse, *step)] == [True, False, False]
    write("in")
    assert ran(pulse, *step)


def test_a_glob_without_quotes_is_explained(pulse):
    write("a.csv")
    write("b.csv")
    assert "quotes" in pulse("run", "--step=s", "--needs", "a.csv", "b.csv", "--", "true").stderr


@slow
def test_a_step_whose_command_was_told_to_stop_is_interrupted(pulse):
    assert ran(pulse, "--", "sh", "-c", "kill $$")
    assert statuses(pulse) == {"s": "interrupted"}


@slow
def test_a_step_that_is_put_in_above_others_comes_before_them(pulse):
    git("init", "-q")
    write(".gitignore", "app\nall.sh\n")
    test = "pulse run --step test -- true\n"
    for script in (test, "pulse run --step build --produces app -- sh -c 'date >app'\n" + test):
        write("all.sh", script)
        subprocess.run(["sh", "all.sh"], capture_output=True, check=True)
    assert list(statuses(pulse).items()) == [("build", "done"), ("test", "done")]
    write("app")
    assert statuses(pulse)["test"] == "stale"


def test_a_step_of_the_first_release_stays_done_until_a_file_changes(pulse, project):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/formats/0.1", project, dirs_exist_ok=True)
    git("init", "-q")
    write(".git/info/exclude", "config\nstate\n")
    step = ("--step", "copy", "--produces", "copy.txt", "--", "cp", "notes.txt", "copy.txt")
    assert "skipped" in pulse("run", *step).stderr
    os.utime("notes.txt")
    assert statuses(pulse) == {"copy": "done"}
    write("notes.txt")
    assert statuses(pulse) == {"copy": "stale"}


def test_what_the_second_release_stored_opens(pulse):
    sample = Path(__file__).parents[1] / "fixtures/formats/0.2/steps"
    for folder in ("steps", "runs/sample"):
        shutil.copytree(sample, f"work/.pulse/{folder}")
    shutil.copy(sample / "STATE.md", "work")
    write("in", "text\n")
    step = ("--step", "show", "--needs", "in", "--env", "LR")
    command = ("sh", "-c", "cat in; sleep 0.1; echo warning >&2")
    done = pulse("run", *step, "--", *command, env=os.environ | {"LR": "0.5"})
    assert (done.stdout, "skipped" in done.stderr) == ("text\n", True)
    assert restarting.file(Run(Workspace.find(), "sample")).read().alerts == {"on_alert": ["true"]}


def test_what_the_third_release_stores_opens(pulse):
    sample = Path(__file__).parents[1] / "fixtures/formats/0.3/steps"
    shutil.copytree(sample, "work/.pulse/runs/sample")
    shutil.copytree(sample, "work/.pulse/steps", ignore=shutil.ignore_patterns("begun.json"))
    shutil.copy(sample / "STATE.md", "work")
    shutil.copy(sample / "all.sh", ".")
    write("in", "text\n")
    write("taken")
    assert statuses(pulse) == {"take": "done", "later": "pending"}
    assert "not ready" in restarting.file(Run(Workspace.find(), "sample")).read().not_ready


@slow
@pytest.mark.parametrize("damage", ["{", json.dumps({"version": 1, "spec": 1})])
def test_a_record_that_cannot_be_read_stops_nothing(pulse, damage):
    assert ran(pulse, "--no-needs", "--", "true")
    (record,) = Path("work/.pulse/steps").glob("*.json")
    record.write_text(damage)
    assert ran(pulse, "--no-needs", "--", "true")
    assert "damaged" in pulse.json("steps")["problems"][0]
