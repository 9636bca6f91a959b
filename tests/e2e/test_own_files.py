"""pulse's own files stay out of the job's way, and are still where users look."""

import ctypes
import os
import shutil
import signal
import subprocess
import tarfile
import tempfile
from pathlib import Path

import psutil
import pytest
from harness import PULSE, alive, eventually, git

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH = 24, 1, 2
SAMPLE = Path(__file__).parents[1] / "fixtures" / "formats" / "0.2" / "live-run"
UNTIL_GO = "timeout 60 sh -c 'until [ -e go ]; do sleep .05; done'"
WAITS = ("sh", "-c", f"echo first; {UNTIL_GO}; echo last")


def log():
    return eventually(lambda: next(Path("work/logs").glob("*.log"), None))


def outside():
    return list(Path.home().glob(".local/state/*/run-*"))


def in_namespace(script):
    """Run a script with mounts of its own."""
    for flags in ("-m", "-Urm"):
        probe = ["unshare", flags, "mount", "-t", "tmpfs", "tmpfs", "."]
        if shutil.which("unshare") and not subprocess.run(probe, capture_output=True).returncode:
            command = ["unshare", flags, "sh", "-ec", script]
            return subprocess.run(command, capture_output=True, text=True, timeout=60)
    return pytest.skip("needs a mount namespace")


def test_a_search_finds_neither_its_own_output_nor_its_own_command_line(pulse):
    Path("a.txt").write_text("TODO\n" * 30_000)
    found = pulse("run", "--", "sh", "-c", "echo TODO >&2; sleep .2; grep -r TODO .")
    assert found.stdout == "./a.txt:TODO\n" * 30_000


@pytest.mark.parametrize(
    "line", ["tar c . | tar t", pytest.param("sleep .1; grep -Rc x .", marks=pytest.mark.slow)]
)
def test_a_command_that_walks_the_project_finds_nothing_of_its_run(pulse, line):
    Path("a.txt").write_text("x\n")
    plain = subprocess.run(["sh", "-c", line], capture_output=True, text=True).stdout
    assert pulse("run", "--", "sh", "-c", line).stdout == plain
    assert (log().is_symlink(), log().read_text(), outside()) == (False, plain, [])


@pytest.mark.slow
def test_a_walker_is_listed_read_and_stopped_while_the_project_stays_untouched(pulse):
    os.mkfifo("../unread")
    line = "echo first; tar cf ../unread ."
    front = pulse.spawn("run", "--timeout", "60", "--name", "pack", "--", "sh", "-c", line)
    eventually(lambda: pulse("logs", "pack").stdout == "first\n")
    assert "running" in pulse("ps").stdout
    assert os.listdir() == []
    assert (pulse("stop", "pack").returncode, front.wait(30)) == (0, 143)
    assert pulse.json("show")["log"] == str(log().absolute())


def test_the_log_is_followed_through_a_link_and_ends_as_a_real_file(pulse):
    front = pulse.spawn("run", "--", *WAITS)
    eventually(lambda: log().read_text() == "first\n")
    assert log().is_symlink()
    Path("go").touch()
    assert front.wait(30) == 0
    assert (log().is_symlink(), log().read_text(), outside()) == (False, "first\nlast\n", [])


def test_in_a_python_project_the_link_stays_inside_it_and_still_leads_to_the_log(pulse):
    Path("pyproject.toml").touch()
    line = "echo first; until [ -s work/logs/*.log ]; do sleep .01; done; readlink work/logs/*.log"
    assert pulse("run", "--", "sh", "-c", line).stdout.startswith("first\n../.pulse/")
    assert not [path for path in Path("work").rglob("*") if path.is_symlink()]


def test_a_service_can_be_stopped_straight_after_git_clean(pulse):
    git("init", "-q")
    pid = pulse.json("start", "--name", "web", "--ready-log", "first", "--", *WAITS)["pid"]
    git("clean", "-fdxq")
    assert pulse("stop", "web").returncode == 0
    assert not alive(pid)
    eventually(lambda: not outside())
    assert log().read_text().startswith("first\n")


def test_a_project_that_is_moved_keeps_its_live_run(pulse, project, monkeypatch):
    front = pulse.spawn("run", "--", *WAITS)
    eventually(lambda: log().read_text())
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    Path("go").touch()
    assert front.wait(30) == 0
    assert (pulse.json("show")["ending"], pulse("logs").stdout) == ("exited", "first\nlast\n")


def test_the_files_of_a_live_run_of_this_release_still_open(pulse):
    shutil.copytree(SAMPLE, "work/.pulse")
    shown = pulse.json("show", "sample")
    assert (shown["ending"], shown["command"]) == ("lost", ["echo", "hunter22"])
    assert "echo ***" in pulse("show", "sample").stdout


def test_the_temporary_folder_stands_in_for_a_home_that_is_closed(pulse, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", os.devnull)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    where = pulse("run", "--", "sh", "-c", "readlink work/logs/*.log").stdout
    assert where.startswith(f"{tmp_path}/pulse-runtime-guard-")
    assert log().read_text() == where


def test_reap_brings_in_a_lost_runs_log_and_sweeps_up_its_drafts(pulse):
    front = pulse.spawn("run", "--", *WAITS)
    eventually(lambda: log().read_text() and pulse.json("show")["pid"])
    (supervisor,) = psutil.Process(front.pid).children()
    front.send_signal(signal.SIGSTOP)
    supervisor.kill()
    front.kill()
    eventually(lambda: pulse.json("show")["ending"] == "lost")
    (folder,) = Path("work/.pulse/runs").iterdir()
    for place in (folder, *outside()):
        (place / ".record.json.0123abcd.tmp").touch()
    assert pulse("reap").returncode == 0
    assert (log().is_symlink(), outside(), list(folder.glob(".*"))) == (False, [], [])
    assert log().read_text().startswith("first\n")


def test_a_link_that_came_with_a_clone_moves_and_removes_nothing(pulse, tmp_path):
    run = pulse.json("run", "--", "true")["run"]
    (theirs := tmp_path / f"run-0-{run}" / "log").parent.mkdir()
    theirs.write_text("theirs")
    log().unlink()
    Path(f"work/logs/{run}.log").symlink_to(theirs)
    pulse("clean", "--older-than", "0")
    assert theirs.read_text() == "theirs"


@pytest.mark.slow
def test_a_container_that_shares_only_the_project_sees_the_run_and_its_log(pulse):
    front = pulse.spawn("run", "--name", "job", "--", *WAITS)
    eventually(lambda: log().read_text())
    hidden = 'mount -t tmpfs tmpfs "$HOME"; '
    assert "running" in in_namespace(hidden + "pulse ps").stdout
    assert log().is_symlink()
    eventually(lambda: in_namespace(hidden + "pulse logs job").stdout == "first\n")
    Path("go").touch()
    assert (front.wait(30), log().read_text()) == (0, "first\nlast\n")


@pytest.mark.slow
def test_the_end_of_the_log_outlives_a_container_that_is_removed(pulse):
    in_namespace(
        'mount -t tmpfs tmpfs "$HOME"; '
        "pulse run --timeout 40 -- sh -c 'echo $PPID >supervisor; echo precious; sleep 40' & "
        "timeout 30 sh -c 'until [ -e work/.pulse/runs/*/spare-log ]; do sleep .05; done'; "
        "kill -STOP $!; kill -KILL $(cat supervisor) $!"
    )
    eventually(lambda: pulse.json("show")["ending"] == "lost")
    pulse("reap")
    assert log().read_text().endswith("the last copy of its end]\nprecious\n")


@pytest.mark.slow
def test_a_job_that_reports_progress_gets_its_file_back_after_git_clean(pulse):
    git("init", "-q")
    line = 'git clean -fdxq; until [ -e "$PULSE_PROGRESS" ]; do sleep .05; done'
    assert pulse("run", "--stall", "40", "--", "sh", "-c", line).returncode == 0


@pytest.mark.slow
def test_the_log_leaves_a_small_disk_to_the_job_and_keeps_its_end():
    done = in_namespace(
        "mkdir disk; mount -t tmpfs -o size=8m tmpfs disk; cd disk; "
        "pulse run -- sh -c 'seq 3000000; head -c 4000000 /dev/zero >result' >/dev/null; "
        "test ! -h work/logs/*.log; tail -n 1 work/logs/*.log"
    )
    assert (done.returncode, done.stdout) == (0, "3000000\n")
    assert "to leave room on its disk" in done.stderr


def test_a_failure_is_explained_with_no_log_at_all(pulse):
    Path("work").touch()
    script = "seq 100; echo 'db.c:4: error: unknown type'; seq 100; exit 1"
    said = pulse("run", "--tail", "5", "--", "sh", "-c", script).stderr
    assert "101| db.c:4: error: unknown type" in said
    assert "shown: the last 5 lines" in said


def as_a_plain_user():
    if os.getuid() == 0:
        for capability in (CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH):
            ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)


def test_closed_folders_stop_neither_a_step_nor_a_checkpoint(pulse):
    pulse("run", "--", "true")
    for folder in (closed := [Path("work/.pulse"), Path("work/logs")]):
        folder.chmod(0)
    try:
        step = pulse("run", "--step", "build", "--", "echo", "built", preexec_fn=as_a_plain_user)
        pulse("checkpoint", "update", "--next", "ship it", preexec_fn=as_a_plain_user)
    finally:
        for folder in closed:
            folder.chmod(0o700)
    assert (step.returncode, step.stdout) == (0, "built\n")
    assert "ship it" in Path("work/STATE.md").read_text()


@pytest.mark.slow
def test_closed_folders_stop_no_service(pulse):
    pulse("run", "--", "true")
    Path("work/.pulse").chmod(0)
    try:
        pid = pulse.json("start", "--name", "web", "--", *WAITS, preexec_fn=as_a_plain_user)["pid"]
        listed = pulse("ps", preexec_fn=as_a_plain_user)
        pulse("stop", "web", preexec_fn=as_a_plain_user)
    finally:
        Path("work/.pulse").chmod(0o700)
    assert "running" in listed.stdout
    assert "another user's runs are left out" in listed.stderr
    assert not alive(pid)


@pytest.mark.slow
def test_a_step_does_not_find_its_own_command_line(pulse):
    assert pulse("run", "--step", "lint", "--", "grep", "-r", "NOT HERE", ".").returncode == 1


def test_what_root_leaves_in_a_project_belongs_to_its_owner(pulse):
    try:
        os.chown(".", 54321, 54321)
    except OSError:
        pytest.skip("needs root")
    assert pulse("run", "--step", "build", "--", "echo", "built").returncode == 0
    assert [path for path in Path().rglob("*") if path.lstat().st_uid != 54321] == []


def test_a_follower_is_told_how_much_the_log_dropped(pulse):
    script = WAITS[2].replace("echo last", "seq 200000")
    pulse.spawn("run", "--max-log", "4K", "--tail", "1", "--", "sh", "-c", script)
    eventually(lambda: log().read_text())
    with tempfile.TemporaryFile() as seen:
        follower = subprocess.Popen([*PULSE, "logs", "--follow"], stdout=seen)
        eventually(lambda: os.fstat(seen.fileno()).st_size)
        Path("go").touch()
        assert follower.wait(30) == 0
        seen.seek(0)
        shown, *rest = seen.read().decode().split("\n[pulse: ")
    whole = "first\n" + "".join(f"{number}\n" for number in range(1, 200_001))
    at = len(shown)
    assert rest and whole.startswith(shown)
    for part in rest:
        notice, _, text = part.partition("\n")
        at += int(notice.split()[0].replace(",", ""))
        assert whole[at : at + len(text)] == text
        at += len(text)
    assert at == len(whole)


def test_an_archive_on_stdout_is_left_out_of_itself(pulse):
    Path("data").write_text("x")
    with open("all.tar", "wb") as archive:
        assert pulse("run", "--", "tar", "c", ".", stdout=archive).returncode == 0
    with tarfile.open("all.tar") as archive:
        assert sorted(archive.getnames()) == [".", "./data"]
