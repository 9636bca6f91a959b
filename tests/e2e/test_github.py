"""What pulse says under GitHub Actions, and the composite action's own script."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import alive, eventually

HOSTILE = "::stop-commands::x\n  ::error::forged\nmid ##[error]line\n````\n<img src=x> 100%\n"


@pytest.fixture(autouse=True)
def github(monkeypatch, project):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project / "summary.md"))


def commands(done):
    """The lines that the runner would act on."""
    lines = (done.stdout + done.stderr).split("\n")
    return [line for line in lines if line.lstrip().startswith("::") or "##[" in line]


def test_a_failure_is_annotated_at_its_place(pulse):
    Path("lib").mkdir()
    Path("lib/a.c").touch()
    script = "echo 'a.c:7:1: error: no such type'; seq 500; exit 1"
    (annotation,) = commands(pulse("run", "--", "sh", "-c", script, cwd="lib"))
    assert annotation.startswith("::error file=lib/a.c,line=7,title=")


def test_each_failure_is_annotated_within_the_runners_limit(pulse):
    Path("a.c").touch()
    script = 'for n in $(seq 12); do echo "a.c:$n:1: error: no x$n"; done; exit 1'
    annotations = commands(pulse("run", "--", "sh", "-c", script))
    assert [each.split(",")[1] for each in annotations] == [f"line={n}" for n in range(1, 10)]
    assert annotations[-1].endswith("a.c:10%0Aa.c:11%0Aa.c:12")


def test_a_bare_file_name_is_found_in_the_repository(pulse):
    Path("cart").mkdir()
    Path("cart/cart_test.go").touch()
    subprocess.run(["git", "init", "-q"], check=True)
    script = "echo '--- FAIL: TestCart'; echo '    cart_test.go:7: token=hunter22'; exit 1"
    assert commands(pulse("run", "--", "sh", "-c", script)) == [
        "::error file=cart/cart_test.go,line=7,title=TestCart::token=***"
    ]


def test_a_flaky_pass_is_a_warning_that_names_the_test(pulse):
    script = "test -e tried && exit; touch tried; echo 'not ok 1 - sums'; exit 1"
    (warning,) = commands(pulse("run", "--attempts", "2", "--", "sh", "-c", script))
    assert warning.startswith("::warning ") and warning.endswith("try 2, after sums failed")


def test_a_hang_has_its_diagnosis_in_the_summary(pulse):
    pulse("run", "--timeout", "0.5", "--", "sleep", "30")
    assert "why: " in Path("summary.md").read_text()


def test_a_success_adds_nothing(pulse):
    assert commands(pulse("run", "--", "true")) == []
    assert not Path("summary.md").exists()


@pytest.mark.parametrize("flags", [["--tail", "9"], ["--json"]])
def test_repeated_text_is_neither_a_command_nor_markdown(pulse, flags):
    Path("hostile").write_text(HOSTILE)
    done = pulse("run", *flags, "--", "sh", "-c", "cat hostile; exit 1")
    (annotation,) = commands(done)
    assert annotation.startswith("::error title=") and "100%25" in annotation
    assert Path("summary.md").read_text().split("\n`````")[1].count("<img") == 1
    assert commands(pulse("budget", "digest", "hostile")) == []
    if "--json" in flags:
        assert json.loads(done.stdout)["tail"] == HOSTILE.splitlines()


def test_a_cancelled_job_does_not_wait_out_a_long_grace(pulse):
    script = "trap '' INT TERM; echo $$ >pid; exec sleep 70"
    front = pulse.spawn("run", "--grace", "60", "--", "sh", "-c", script)
    pid = int(eventually(lambda: Path("pid").exists() and Path("pid").read_text()))
    front.send_signal(signal.SIGINT)
    assert front.wait(30) == 130
    assert not alive(pid)


def test_the_actions_script_runs_its_inputs_as_given(project):
    yaml = pytest.importorskip("yaml")
    action = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
    inputs = {name: spec.get("default") for name, spec in action["inputs"].items()}
    inputs |= {
        "run": "echo $LD_LIBRARY_PATH; false | true; echo too far",
        "name": "$(touch spliced)",
    }
    step = action["runs"]["steps"][-1]
    given = [name for name in step["env"] if name.startswith("INPUT_")]
    env = {name: inputs[name.removeprefix("INPUT_").lower()] for name in given}
    env |= {"OWN_PYTHON": "/__t/Python/3.12/x64/bin/python", "LD_LIBRARY_PATH": "/the job's"}
    Path("pulse").symlink_to(sys.prefix)
    env |= {"RUNNER_TEMP": str(project), "RUNNER_OS": "Linux"}
    done = subprocess.run(["bash", "-ec", step["run"]], env=os.environ | env, capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"/the job's\n")
    assert not Path("spliced").exists()
