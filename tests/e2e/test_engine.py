"""Nothing outside the engine can keep a run from ending with its own exit code."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import eventually

import checkpoint
import pulse_io
from pulse.executor.job import lock_time
from pulse.runs.result import Result
from pulse.runs.spec import Spec
from pulse_io import launcher

PACKAGES = ("pulse", "guard", "budget", "checkpoint", "pulse_io")
#: All that may be loaded once the command has started. A run must end well without any of it.
EXTRAS = (
    *("pulse.executor.buffering", "pulse.platform.buffers", "pulse.platform.daemons"),
    *("budget", "checkpoint", "pulse.diagnose", "pulse.platform.evidence", "pulse.runs.entries"),
    *(
        "pulse.runs.in_reach",
        "pulse.runs.signature",
        "pulse.runs.state_file",
        "pulse.base.sameness",
        "pulse.base.shapes",
        "pulse.executor.particulars",
        "pulse.executor.digesting",
        "pulse.platform.filters",
        "pulse.runs.pytest_report",
        "pulse.executor.strike_count",
        "pulse.executor.asking",
    ),
)
#: Runs pulse, in which every import fails once the command has made the file `gone`.
WITHOUT_ITS_FILES = """
import os, sys
from pulse_io import launcher

class Gone:
    def find_spec(name, path=None, target=None):
        if os.path.exists("gone"):
            with open("late", "a") as late:
                print(name, file=late)
            raise ModuleNotFoundError(f"No module named {name!r}")

sys.meta_path.insert(0, Gone)
launcher.main()
"""
COUNTING_THREADS = """
import os, threading
from pulse_io import launcher

def count():
    with open("forks", "a") as forks:
        print(threading.active_count(), file=forks)

os.register_at_fork(before=count)
launcher.main()
"""


def run_python(*words, **options):
    line = [sys.executable, *map(str, words)]
    return subprocess.run(line, capture_output=True, text=True, timeout=60, **options)


@pytest.mark.parametrize(
    ("flags", "then", "code"),
    [
        ((), "true", 0),
        (("--step", "tidy"), "printf 'caf\\351\\n'; exit 3", 3),
        (("--idle", "1"), "sleep 20", 125),
        (("--max-memory", "1K"), "sleep 20", 122),
        (("--stall", "1"), "sleep 20", 125),
    ],
)
def test_a_run_ends_although_pulses_files_are_gone(flags, then, code):
    Path("work").mkdir()
    Path("work/STATE.md").write_text("## Goal\n\nTidy up\n")
    Path("late").touch()
    job = ("sh", "-c", f"touch gone; {then}")
    done = run_python("-c", WITHOUT_ITS_FILES, "run", "--json", *flags, "--", *job)
    assert done.returncode == json.loads(done.stdout)["exit_code"] == code
    ours = [name for name in Path("late").read_text().split() if name.startswith(PACKAGES)]
    assert [name for name in ours if not name.startswith(EXTRAS)] == []


def hold_locks(pulse, *names):
    pulse("run", "--", "true")
    Path("work/STATE.md").write_text("## Goal\n\nTidy up\n")
    held = [open(f"work/.pulse/{name}.lock", "w") for name in names]  # noqa: SIM115
    for lock in held:
        fcntl.flock(lock, fcntl.LOCK_EX)
    return held


@pytest.mark.slow
@pytest.mark.parametrize("step", [(), ("--step", "build")])
def test_a_run_ends_while_others_hold_every_lock(pulse, step):
    held = hold_locks(pulse, "history", "state", "strikes")
    result = pulse.json("run", "--timeout", "0.5", "--grace", "1", *step, "--", "sleep", "50")
    assert result["exit_code"] == 124
    notes = "\n".join(result["notes"])
    assert "strikes were not counted" in notes
    waited = float(re.search(r"STATE.md was not .* lock for ([\d.]+)s", notes)[1])
    assert waited <= 0.5
    for lock in held:
        lock.close()


@pytest.mark.slow
def test_a_step_that_passed_outwaits_another_writer(pulse):
    (lock,) = hold_locks(pulse, "state")
    with lock:
        running = pulse.spawn("run", "--step", "build", "--grace", "0", "--", "true")
        eventually(lambda: any('"done"' in text for text in step_records()))
    assert "STATE.md" not in running.communicate(timeout=60)[1]
    assert checkpoint.read("work/STATE.md").find(checkpoint.Key("step", "build"), "done")


def step_records():
    return [path.read_text() for path in Path("work/.pulse/steps").glob("*.json")]


@pytest.mark.parametrize(
    ("step", "ending", "lasted", "seconds"),
    [
        (None, "exited", 1, 1.5),
        ("build", "exited", 1, 10),
        ("build", "exited", 59, 4.5),
        ("build", "timeout", 60, 1.5),
        ("build", "timeout", 63, 0.5),
    ],
)
def test_waiting_for_locks_ends_with_the_grace_period(step, ending, lasted, seconds):
    spec = Spec(command=["make"], cwd=".", timeout=60, step=step)
    assert lock_time(spec, Result(ending=ending, duration_s=lasted)) == seconds
    assert lock_time(spec) + lasted + seconds <= spec.timeout + spec.grace


@pytest.mark.parametrize(
    "words",
    [
        ("with", "-q", "--start", "echo up; sleep 20", "--ready-log", "up"),
        ("run", "--attempts=2", "--backoff=1", "--watch", "--threshold", "60", "--every", "5"),
    ],
)
def test_no_process_forks_once_it_has_threads(words):
    Path("forks").touch()
    run_python("-c", COUNTING_THREADS, *words, "--", "false")
    assert set(Path("forks").read_text().split()) == {"1"}


def test_a_projects_own_modules_never_run_inside_pulse():
    Path("src").mkdir()
    for name in ("pulse", "guard", "budget", "checkpoint", "signal", "json", "filelock"):
        for folder in (".", "src"):
            Path(folder, f"{name}.py").write_text("raise SystemExit('shadowed')")
    env = os.environ | {"PYTHONPATH": "src:."}
    job = ("sh", "-c", "echo $PYTHONPATH")
    done = run_python(launcher.__file__, "run", "--step", "train", "--", *job, env=env)
    assert (done.returncode, done.stdout) == (0, "src:.\n"), done.stderr


def test_the_python_api_loads_none_of_a_projects_own_modules():
    for name in ("guard", "budget", "checkpoint"):
        Path(f"{name}.py").write_text("raise SystemExit('shadowed')")
    code = "import pulse; pulse.run(['false'], step='a', choice='scope', ruled_out='the cache')"
    done = run_python("-c", code)
    assert done.returncode == 0, done.stderr
    assert "the cache" in Path("work/STATE.md").read_text()


def test_the_pytest_plugin_needs_nothing_of_pulse_or_of_a_new_pytest():
    shutil.copytree(pulse_io.__path__[0], "pulse_io")
    Path("pulse.py").write_text("raise SystemExit('shadowed')")
    code = "import pytest; del pytest.Config, pytest.Session; import pulse_io.pytest_plugin"
    assert run_python("-c", code).returncode == 0
