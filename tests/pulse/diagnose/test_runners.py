import pytest

from pulse.diagnose import printed, runners
from pulse.diagnose.runtimes.go import go_test
from pulse.diagnose.runtimes.pytest import is_pytest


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
    ("command", "selection"),
    [("npx jest", ["-t", r"adds \(a\.b\)"]), ("npx mocha", ["--fgrep", "adds (a.b)"])],
)
def test_one_test_is_chosen_by_its_title(command, selection):
    assert runners.only(command.split(), "adds (a.b)") == [*command.split(), *selection]


@pytest.mark.parametrize(
    ("line", "serves"),
    [
        ("Listening on :3000", True),
        ("listening on :3000 for connections", True),
        ("Listening on :3000 for the login", False),
        ("Serving the OAuth callback on :3000", False),
    ],
)
def test_a_listener_may_say_that_it_awaits_one_client(line, serves):
    assert printed.says_it_serves([line]) == serves
