import os
import time
from pathlib import Path

import pytest

from pulse.base.workspace import Workspace
from pulse.platform import details
from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse.tracking.writes import Writes


@pytest.mark.parametrize(("max_log", "counts"), [(4096, False), (1 << 30, True)])
def test_a_flood_into_a_log_that_is_being_cut_is_not_data_written(monkeypatch, max_log, counts):
    run = Run(Workspace.find(), "flood")
    run.workspace.make("logs")
    Path(run.log).write_text("y\n" * 1500)
    monkeypatch.setattr(details, "bytes_written", lambda _pid: 10**9)
    monkeypatch.setattr(details, "files_written", lambda _pid: [])
    now = os.path.getmtime(run.log)
    writes = Writes(run, Spec(["yes"], os.getcwd(), max_log=max_log), {"counts": [0, 3000, now]})
    assert bool(writes.look([1], time.time(), now + 1).grown) == counts
