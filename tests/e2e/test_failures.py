"""A run's failures, in its result, its summary and its JUnit file."""

import os
import shutil
import socket
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from pulse.diagnose.context import unknown
from pulse.runs import junit
from pulse.runs.result import Result

ERRORS = "echo 'a.c:7:1: error: no <type> & \x01\uffff'; echo 'b.c:2:1: error: bad '$API_TOKEN"


def cases(path):
    """Each test case's name, with the tag and the message of its outcome."""
    return [
        (case.get("name"), *((case[0].tag, case[0].get("message")) if len(case) else ()))
        for case in ElementTree.parse(path).iter("testcase")
    ]


def test_a_crash_is_recorded_by_its_exception(pulse):
    Path("train.py").write_text("\nimport no_such_package\n")
    result = pulse.json("run", "--step", "train", "--", sys.executable, "train.py")
    message = "ModuleNotFoundError: No module named 'no_such_package'"
    assert result["failures"] == [
        {"name": "train.py:2", "message": message, "file": "train.py", "line": 2, "count": 1}
    ]
    assert result["error_line"] == message
    assert message in Path("work/STATE.md").read_text()


def test_the_stored_sample_of_failures_opens(pulse):
    sample = Path(__file__).parents[1] / "fixtures/formats/0.2/failures"
    shutil.copytree(sample, "work/.pulse/runs/sums-6a5628")
    (failure,) = pulse.json("show", "sums")["failures"]
    assert (failure["name"], failure["file"], failure["line"]) == ("sums", "cart.bats", 2)


def test_a_long_log_leads_with_the_first_failure_and_points_at_it(pulse):
    said = pulse("run", "--", "sh", "-c", f"seq 100; {ERRORS}; seq 100; exit 1").stderr
    assert "  at: a.c:7 (and 1 other failure)\n" in said
    assert "--range 91:131" in said


def test_the_only_test_that_failed_is_offered_alone(pulse):
    Path("test_a.py").write_text("def test_a():\n    print('x\\n' * 200)\n    assert 3 == 4\n")
    command = ("--", sys.executable, "-m", "pytest", "-q")
    assert pulse.json("run", *command)["next"].endswith("-m pytest test_a.py::test_a")
    assert "budget slice" in pulse.json("run", "--step", "tests", *command)["next"]


def test_junit_has_each_failure_as_text_and_no_secret(pulse, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "sesame-opens")
    pulse("run", "--junit", "out/junit.xml", "--", "sh", "-c", f"{ERRORS}; exit 1")
    assert cases("out/junit.xml") == [
        ("a.c:7", "failure", "no <type> & \ufffd"),
        ("b.c:2", "failure", "bad ***"),
    ]
    assert "sesame" not in Path("out/junit.xml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "outcome"),
    [
        (["--", "true"], ()),
        (["--", "false"], ("failure",)),
        (["--", "no-such-program"], ("error",)),
        (["--timeout", "0.2", "--", "sleep", "30"], ("error",)),
    ],
)
def test_junit_is_written_for_any_ending(pulse, words, outcome):
    pulse("run", "--name", "job", "--junit", "junit.xml", *words)
    assert [case[:2] for case in cases("junit.xml")] == [("job", *outcome)]


def test_a_junit_file_that_cannot_be_written_is_a_note(pulse):
    Path("taken").mkdir()
    result = pulse.json("run", "--junit", "taken", "--", "true")
    assert result["exit_code"] == 0
    assert any("JUnit" in note for note in result["notes"])


@pytest.mark.slow
@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_an_interrupted_test_is_an_error_in_pytests_own_report(pulse, workers, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    Path("test_jobs.py").write_text("import time\ndef test_hangs(): time.sleep(90)\n")
    Path("conftest.py").write_text(
        "import os, pytest\n@pytest.hookimpl(trylast=True)\ndef pytest_runtest_logreport():\n"
        "    if 'PYTEST_XDIST_WORKER' not in os.environ: open('began', 'w').close()\n"
    )
    # The limit is a line that comes only once pytest knows that the test has begun.
    tests = f"{sys.executable} -m pytest -p no:cacheprovider --junitxml=own.xml {' '.join(workers)}"
    script = f"(until [ -e began ]; do sleep 0.1; done; echo; echo ENOUGH) & exec {tests}"
    flags = ["--fail-on", "ENOUGH", "--signal", "INT", "--grace", "40", "--timeout", "80"]
    pulse.spawn("run", *flags, "--", "sh", "-c", script).wait(120)
    assert [case[:2] for case in cases("own.xml")] == [("test_hangs", "error")]


def test_whoever_holds_a_port_in_use_is_named(pulse):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        code = f"import socket; socket.create_server(('127.0.0.1', {port}))"
        result = pulse.json("run", "--", sys.executable, "-c", code)
    assert any(note.startswith(f"port {port} is held by ") for note in result["notes"])


def test_running_out_of_memory_is_named(pulse):
    result = pulse.json("run", "--", sys.executable, "-c", "bytearray(1 << 60)")
    assert any(note.startswith("Python ran out of memory") for note in result["notes"])


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_a_file_is_found_in_the_folder_that_make_had_entered(pulse):
    for folder, recipe in {"app": "true", "lib": "echo 'util.c:1:2: error: no'; false"}.items():
        Path(folder).mkdir()
        Path(folder, "util.c").touch()
        Path(folder, "Makefile").write_text(f"all:\n\t@{recipe}\n")
    (failure,) = pulse.json("run", "--", "sh", "-c", "make -wC app && make -wC lib")["failures"]
    assert (failure["name"], failure["file"]) == ("lib/util.c:1", "lib/util.c")


def test_junit_has_the_tests_that_had_failed_beside_those_that_hung():
    failure = {"name": "a", "message": "no", "file": "t.py", "line": 2, "count": 1}
    found = unknown("") | {"test": "b", "other_tests": ["c"]}
    hung = Result(command=["pytest"], ending="idle", exit_code=125, diagnosis=found)
    junit.write(os.path.abspath("junit.xml"), Result(hung, failures=[failure]))
    outcomes = [case[:2] for case in cases("junit.xml")]
    assert outcomes == [("a", "failure"), ("b", "error"), ("c", "error")]
