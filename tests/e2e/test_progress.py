import json
import sys
from pathlib import Path

import pytest

from pulse.tracking.reporting import progress


def reported(result):
    return Path("work/.pulse/runs", result["run"], "progress").read_text().splitlines()


def test_a_job_reports_by_the_command(pulse):
    result = pulse.json("run", "--", "pulse", "progress", "4/9", "two\nlines")
    assert reported(result) == ["4/9 two lines"]


def test_outside_pulse_reporting_is_harmless(pulse):
    done = pulse("progress", "1")
    assert (done.returncode, "not recorded" in done.stderr) == (0, True)
    assert progress(1) is False
    assert not Path("work").exists()


def test_the_function_appends_and_never_fails_the_job(monkeypatch):
    monkeypatch.setenv("PULSE_PROGRESS", "progress")
    assert progress(1, 9)
    assert progress("built")
    assert Path("progress").read_text() == "1/9\nbuilt\n"
    monkeypatch.setenv("PULSE_PROGRESS", "no/such/folder")
    assert progress(2) is False


@pytest.mark.parametrize("flags", [(), ("-p", "xdist.plugin", "-n", "1")])
def test_pytest_reports_each_test(pulse, monkeypatch, flags):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    Path("test_it.py").write_text("def test_a(): pass\ndef test_b(): pass\n")
    pytest = (sys.executable, "-m", "pytest", "-p", "pulse.pytest_plugin", *flags)
    result = pulse.json("run", "--", *pytest)
    lines = [json.loads(line) for line in reported(result)]
    assert result["exit_code"] == 0
    assert [(line["seq"], line["total"]) for line in lines] == [(0, 2), (1, 2), (2, 2), (2, 2)]
    assert lines[1]["milestone"] == "test_it.py::test_a"
