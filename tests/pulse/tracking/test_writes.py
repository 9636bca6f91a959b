import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from pulse.base.workspace import Workspace
from pulse.platform import details
from pulse.platform.model import Process
from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse.tracking.writes import Writes


def job(monkeypatch, printed, *, written=0, cpu_s=0):
    run = Run(Workspace.find(), "job")
    run.workspace.make("logs")
    Path(run.log).write_bytes(printed.encode())
    record = SimpleNamespace(supervised=lambda: [Process(1, "", cpu_s=cpu_s)])
    monkeypatch.setattr(Run, "read", lambda _run: record)
    monkeypatch.setattr(details, "bytes_written", lambda _pid: written)
    monkeypatch.setattr(details, "files_written", lambda _pid: [])
    return run, os.path.getmtime(run.log)


@pytest.mark.parametrize(
    ("printed", "cpu_s", "counts"),
    [("\r⠹ Building", 0.9, True), ("\r⠹ Building", 0.02, False), ("Building\n", 0.9, False)],
)
def test_a_spinner_is_believed_while_the_job_computes(monkeypatch, printed, cpu_s, counts):
    run, now = job(monkeypatch, printed, cpu_s=cpu_s)
    writes = Writes(run, Spec(["uv"], os.getcwd()), {"counts": [0, 0, now]})
    assert bool(writes.look(now, now + 1).grown) == counts


@pytest.mark.parametrize(("max_log", "counts"), [(4096, False), (1 << 30, True)])
def test_a_flood_into_a_log_that_is_being_cut_is_not_data_written(monkeypatch, max_log, counts):
    run, now = job(monkeypatch, "y\n" * 1500, written=10**9)
    writes = Writes(run, Spec(["yes"], os.getcwd(), max_log=max_log), {"counts": [0, 3000, now]})
    assert bool(writes.look(time.time(), now + 1).grown) == counts
