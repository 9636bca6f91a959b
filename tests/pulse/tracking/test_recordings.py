"""Real tools, recorded in asciicast format and replayed on their own clock. Model-labelled."""

import json
import os
from pathlib import Path

import pytest

from pulse.base.workspace import Workspace
from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse.tracking.tracker import Tracker

RECORDINGS = Path(__file__).parents[2] / "fixtures" / "recordings"


def replay(name):
    """The longest time with no progress, and how it stood at the end."""
    header, *events = map(json.loads, (RECORDINGS / f"{name}.cast").read_bytes().splitlines())
    run, started = Run(Workspace.find(), "job"), header["timestamp"]
    run.workspace.make("logs"), run.workspace.make(".pulse", "runs", "job")
    Path(run.file("progress")).touch()
    tracker, longest = Tracker(run, Spec(["job"], os.getcwd()), started), 0
    for at, _, text in events:
        with open(run.log, "ab") as log:
            log.write(text.encode())
        os.utime(run.log, (started + at, started + at))
        progress = tracker.look(started + at)
        longest = max(longest, started + at - progress.moved)
    return longest, progress


@pytest.mark.parametrize("name", ["wget-restarts", "curl-restarts", "psql-waits"])
def test_a_job_that_goes_round_in_circles(name):
    assert replay(name)[0] >= 4


@pytest.mark.parametrize("name", ["sklearn-grid-search", "pyprind-bar"])
def test_a_job_whose_figures_never_change(name):
    assert replay(name)[0] <= 1


@pytest.mark.parametrize(("name", "fraction"), [("tqdm-nested", 0.24), ("rclone-copy", 0.24)])
def test_of_several_bars_the_whole_jobs_is_shown(name, fraction):
    longest, progress = replay(name)
    assert longest <= 1.5
    assert progress.fraction == pytest.approx(fraction, abs=0.02)
    assert 15 < progress.left_s < 30
