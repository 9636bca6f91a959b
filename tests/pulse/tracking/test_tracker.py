import json
import os
import time
from pathlib import Path

import pytest

from pulse.base.workspace import Workspace
from pulse.runs.records import Run
from pulse.runs.spec import Spec
from pulse.tracking.reading import WINDOW, ReadPosition, read_new
from pulse.tracking.tracker import Tracker


class Job:
    def __init__(self, **spec):
        workspace = Workspace.find()
        self.run, self.spec = Run(workspace, "job-1"), Spec(["job"], os.getcwd(), **spec)
        workspace.make("logs"), workspace.make(".pulse", "runs", "job-1")
        self.file, self.log = Path(self.run.file("progress")), Path(self.run.log)
        self.file.touch(), self.log.touch()
        self.clock = self.started = time.time() - 1000
        self.stored = None

    def writes(self, path, data, mode="ab"):
        """Whether a new observer, given the last one's baselines, sees an advance."""
        with open(path, mode) as file:
            file.write(data.encode() if isinstance(data, str) else data)
        self.clock += 1
        os.utime(path, (self.clock, self.clock))
        return abs(self.look().moved - self.clock) < 0.01

    def look(self):
        tracker = Tracker(self.run, self.spec, self.started, self.stored)
        progress = tracker.look(time.time())
        self.stored = json.loads(json.dumps(tracker.to_json()))
        return progress


def test_output_stands_in_until_the_job_reports():
    job = Job()
    assert job.writes(job.log, "one\n")
    assert not job.writes(job.log, "\x1b[31mone\x1b[0m\n")
    assert job.writes(job.log, "\r10%")
    assert job.writes(job.log, "\r20%")
    assert not job.writes(job.file, "heartbeat\n")
    assert not job.writes(job.log, "\ntwo\n")


def test_pytest_speaks_for_a_job_only_while_it_runs():
    job = Job()
    assert job.writes(job.file, '{"seq": 1, "pytest": "a"}\n')
    assert not job.writes(job.log, "chatter\n")
    job.writes(job.file, '{"seq": 1, "pytest": "a", "ended": true}\n')
    assert job.writes(job.log, "packaging\n")
    assert job.writes(job.file, '{"seq": 1, "pytest": "b"}\n')


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
def test_a_file_that_is_rewritten(ending):
    job = Job()
    moves = [job.writes(job.file, f"{n}{ending}", "wb") for n in (1, 10, 11, 11, 10, 11, 110)]
    assert moves == [True, True, True, False, False, False, True]
    for _ in range(3):
        assert not job.look().struck_out
        job.writes(job.file, f"error: no disk{ending}", "wb")
    assert "no disk" in job.look().struck_out


def test_an_error_with_no_newline_counts_once():
    job = Job()
    for text, strikes in (("1\nerror: x", 1), (" ", 1), ("\nerror: x", 2), ("\nerror: x\n", 3)):
        job.writes(job.file, text)
        assert job.look().strikes == strikes


def test_touching_a_file_repeats_nothing():
    job = Job()
    job.writes(job.file, "1\n2\nerror: x\n")
    assert not any(job.writes(job.file, "") for _ in range(4))
    assert job.look().strikes == 1


def test_half_a_line_never_counts_against_the_job():
    job = Job()
    job.writes(job.file, "41\n")
    assert not job.writes(job.file, "4")
    assert job.look().strikes == 0
    assert job.writes(job.file, "2\n")
    assert job.look().seq == 42


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_file_as_windows_saves_it(encoding, mark):
    job = Job()
    assert job.writes(job.file, f"{mark}1/9 été  \r\n".encode(encoding))
    assert job.writes(job.file, "2/9 été\r\n".encode(encoding))
    assert not job.writes(job.file, "2/9 été\r\n".encode(encoding))
    assert job.look()[2:5] == ("été", 2, 9)


def test_another_runs_reports_are_discarded():
    job = Job()
    assert not job.writes(job.file, '{"seq": 9, "run": "other"}\n')
    assert job.look().stranger == "other"
    assert job.writes(job.file, '{"seq": 1, "run": "job-1"}\n')
    assert not job.look().stranger


def test_what_cannot_be_read_is_unknown():
    job = Job()
    job.writes(job.file, '{"seq": \n')
    assert job.look().unknown
    job.writes(job.file, "1\n")
    assert not job.look().unknown
    job.file.unlink()
    assert job.look().unknown


def test_a_pattern_picks_lines_and_its_groups_count():
    job = Job(progress_match=r"step (\d+) of (\d+)")
    assert job.writes(job.log, "step 2 of 8, loss 0.5\n")
    assert not job.writes(job.log, "step 2 of 8, loss 0.4\nsomething new\n")
    assert job.look()[3:6] == (2, 8, None)
    assert job.writes(job.log, "step 4 of 8\n")
    assert job.look()[3:6] == (4, 8, 4.0)


def test_a_named_file_may_hold_an_earlier_runs_count():
    Path("status").write_text("100\n")
    job = Job(progress_file="status")
    assert job.writes("status", "1\n")
    assert job.writes("status", "2\n")
    assert job.writes("status", '{\n  "seq": 3\n}', "wb")
    assert not job.look().unknown


def test_a_named_file_may_count_down_but_not_start_over():
    job = Job(progress_file="left")
    moves = [job.writes("left", f"{n}\n") for n in (9, 8, 7, 6, 6, 9, 1, 9, 1)]
    assert moves == [True, False, True, True, False, False, False, False, False]


def test_the_time_left_of_a_long_log_is_known_at_first_sight():
    job = Job()
    job.clock += 599
    job.writes(job.log, "".join(f"[{n}/90000] compiling\n" for n in range(10_000, 70_000)))
    assert job.look().left_s == pytest.approx(200, rel=0.05)


def test_the_first_count_of_a_resumed_job_sets_its_pace():
    job = Job()
    job.clock += 3
    job.writes(job.log, "900/1000\n905/1000\n910/1000\n")
    assert job.look().left_s == 36


def test_dots_count_again_once_a_restart_loop_is_over():
    job = Job()
    for _ in range(3):
        job.writes(job.log, "1%\n2%\nerror: reset\n")
    assert not job.writes(job.log, "1%\n....")
    job.writes(job.log, "\ntesting\n....")
    assert job.writes(job.log, ".")


def test_a_flood_does_not_hide_the_one_new_line():
    job = Job()
    noise = "".join(f"10:00:{n % 60:02}.{n} polling\n" for n in range(5000))
    job.writes(job.log, noise)
    assert not job.writes(job.log, noise)
    assert job.writes(job.log, "linked\n" + noise)


def test_a_read_is_bounded():
    Path("log").write_bytes(b"old\n" * WINDOW + b"new\n")
    news = read_new("log", ReadPosition())
    assert news.skipped
    assert news.lines[-1] == "new"
    assert len(news.lines) <= WINDOW // 4
    assert read_new("log", news.cursor).lines == []


def test_a_rising_count_beside_an_old_error_is_progress_and_a_frozen_one_strikes_out():
    job = Job()
    for seq in (1, 2, 3, 4):
        assert job.writes(job.file, f'{{"seq": {seq}, "error": "e"}}\n')
    assert not job.look().struck_out
    job.writes(job.file, '{"seq": 4, "error": "e"}\n' * 2)
    assert job.look().struck_out


def test_news_in_a_file_whose_time_lags_is_still_news():
    job = Job()
    job.writes(job.file, "1\n")
    job.clock -= 60
    job.writes(job.file, "2\n")
    assert job.look().moved > time.time() - 60


def test_dots_count_for_as_long_as_they_come_unless_it_waits():
    job = Job()
    assert all(job.writes(job.log, dots) for dots in ("." * 900, ".", "F"))
    job.writes(job.log, "\nWaiting for the server....")
    assert not job.writes(job.log, ".")


@pytest.mark.parametrize("back", ["\r", "\b\b\b", "\x1b[1G", "\n\x1b[A"])
def test_each_way_of_redrawing_gives_the_fraction(back):
    job = Job()
    for n in (10, 20, 30):
        assert job.writes(job.log, f"{back}{n}%")
    assert job.look().fraction == 0.3


@pytest.mark.parametrize(
    ("data", "counts"),
    [(bytes(99), True), ("a,b\n", True), ("0.5\n", True), ("heartbeat\n", False)],
)
def test_a_named_file_counts_while_it_grows(data, counts):
    job = Job(progress_file="out")
    assert [job.writes("out", data) for _ in range(3)] == [counts] * 3
    assert not job.writes("out", "")
