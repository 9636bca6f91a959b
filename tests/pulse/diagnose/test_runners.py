import pytest

from pulse.diagnose.runtimes import announced_test
from pulse.diagnose.runtimes.go import go_test
from pulse.diagnose.runtimes.pytest import is_pytest
from pulse.diagnose.runtimes.python import stack_lines


@pytest.mark.parametrize(
    "line",
    [
        "pytest -q",
        "/venv/bin/python3.12 /venv/bin/py.test",
        "/usr/bin/python3 /usr/bin/pytest-3",
        "python -X dev -W error -m pytest",
        "python -mpytest",
        "python -Im pytest",
        "python /venv/bin/coverage run --source app -m pytest tests/a.py",
        "python -m coverage run -m pytest",
        r"C:\venv\Scripts\pytest.exe",
    ],
)
def test_is_pytest(line):
    assert is_pytest(line.split())


@pytest.mark.parametrize(
    "line",
    [
        "",
        "uv run pytest",
        "sh -c pytest",
        "python -c pytest",
        "python -m pip install pytest",
        "python run.py -m pytest",
        "coverage run app.py pytest",
        "python -W",
    ],
)
def test_is_not_pytest(line):
    assert not is_pytest(line.split())


def test_go_names_the_test_that_has_begun_and_not_ended():
    begun = ["=== RUN   TestA", "=== PAUSE TestA", "=== RUN   TestB", "=== PAUSE TestB"]
    resumed = [*begun, "=== CONT  TestA", "=== CONT  TestB", "--- PASS: TestB (0.00s)"]
    assert go_test(begun) is None
    assert go_test(resumed) == "TestA"
    assert go_test([r'{"Action":"output","Output":"=== RUN   TestC/sub\n"}']) == "TestC/sub"


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("test_a (tests.Case.test_a) ...", "tests.Case.test_a"),
        ("test_a (tests.Case.test_a) ... ok", None),
        ("tests/a.py::test_b[1]", "tests/a.py::test_b[1]"),
        ("tests/a.py::test_b PASSED", None),
        ("test net::slow has been running for over 60 seconds", "net::slow"),
        ("test net::slow ... ok", None),
    ],
)
def test_a_test_that_its_runner_has_announced(line, name):
    assert announced_test(line) == name


def test_a_stack_runs_from_the_library_call_out_to_the_runner():
    calls = {
        "inner": "/usr/lib/python3.12/threading.py",
        "wait": "/usr/lib/python3.12/queue.py",
        "get": "/usr/lib/python3.12/site-packages/client.py",
        "test_it": "/src/test_a.py",
        "pytest_pyfunc_call": "/venv/lib/python3.12/site-packages/_pytest/python.py",
    }
    frames = [
        {"name": name, "filename": path, "short_filename": "f.py", "line": 1}
        for name, path in calls.items()
    ]
    lines = stack_lines([{"thread_name": "MainThread", "active": False, "frames": frames}])
    assert lines == ["wait (f.py:1)", "get (f.py:1)", "test_it (f.py:1)"]
