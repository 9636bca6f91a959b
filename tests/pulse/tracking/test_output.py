"""The lines are as real tools draw them, with `{0}` for what changes."""

import calendar
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.tracking import meters, pace
from pulse.tracking.output import OutputHistory
from pulse.tracking.progress_history import ProgressHistory

NOW = calendar.timegm((2030, 3, 17, 10, 0, 0))
CURL = " 13 38.1M   13 {0}    0     0   {1}k      0  0:00:4{1}  0:00:0{1}  0:00:43  42{1}k"


def heard(*lines):
    """A `+` for each advance. Memory is stored and read back, as between `--once` wakes."""
    said, kept, marks = ProgressHistory(), None, ""
    for line in lines:
        output = OutputHistory(said, kept)
        marks += "+" if output.hear(line, NOW) else "-"
        kept = json.loads(json.dumps(output.to_json()))
    return marks


@pytest.mark.parametrize(
    "template",
    [
        CURL.format("1{0}.9M", "{0}"),
        "{0} files left",
        "00:1{1} remaining",
        "Time = 0.0{0}",
        "solved t = {0}.5 s",
        "size=N/A time=00:00:0{0}.56 bitrate=N/A speed=   1x",
        "2030-03-17 10:00:00 backfilled up to 2024-03-01 0{0}:15:00",
        "transcribed 00:0{0}:10",
        "loaded {0}m rows",
        "Epoch 1/10, step {0}",
        " 10%|#   | 1/10 [00:02<00:29, 15.56it/s, loss=0.{0}]",
        "stored 3fa9c2e1b{0}d4 (timeout=30, errors: 0)",
        "copying at 1{0}00 rows/s",
        "waiting for workers ({0}/8)",
        "A: 00:00:0{0} / 00:03:00",
        "test_parse[1{0}] FAILED",
        "in: 0:00:0{0} [1.01MiB/s]",
        "BenchmarkA-2   5   10152{1}170 ns/op",
        "saved a batch in 0.{1}s",
    ],
)
def test_progress(template):
    assert heard(*(template.format(n, 9 - n) for n in (3, 4, 5))) == "+++"


@pytest.mark.parametrize(
    "template",
    [
        CURL.format("5419k", "{1}"),
        "11.0MiB 0:00:0{0} [{1}.00 B/s] [===>      ] 13% ETA 0:00:3{0}",
        "  7%|# | 37/500 [00:0{0}<00:2{0}, 1{1}.56doc/s, mem=81{0}.3MB]",
        "[#2089b0 1.4MiB/28MiB(5%) CN:1 DL:{1}00KiB ETA:1m{0}s]",
        "2030-03-17 10:00:0{0} GET /a 503 request_id=5d17026{0}-65d9 latency={0}.6ms",
        '{{"event": "busy", "attempt": {0}, "wait_seconds": {0}.3}}',
        "upload failed (3fa9c2e1b{0}d4), trying again in {0}.5 seconds",
        "worker 4 (pid 41{0}5) exited, restart #{0}",
        "From 10.0.0.1 icmp_seq={0} Destination Host Unreachable",
        "[{0}/30] waiting for the database",
        "still here: cpu {0}%, load average: 0.{0}1, 0.52",
        "copying at {1}00 rows/s",
        "Postgres is unavailable - 1{0}",
        "Waiting for postgres ({0}/30)",
        "processed 412 rows in {0}.5s",
        "processed 0 messages in 0.{1}s",
        '{{"nextDelayMs":{0}07,"msg":"upstream unavailable"}}',
        "WARNING: Already tried {0} time(s)",
    ],
)
def test_noise(template):
    assert heard(*(template.format(n, 9 - n) for n in (3, 4, 5))) == "+--"


@pytest.mark.parametrize(
    ("lines", "marks"),
    [
        ("1/3;2/3;3/3;1/3;2/3;3/3", "+++-++"),
        ("2it [1it/s];4it [1it/s];6it [1it/s];2it [1it/s];4it [1it/s];6it [1it/s]", "+++-++"),
        ("==--------;=====-----;==========;==--------;=====-----", "+++-+"),
        ("[=   ];[==  ];[=== ];[=   ];[==  ];[=== ];[=   ];[==  ]", "+++++---"),
        ("1%;2%;3%;error: reset;1%;2%;3%;error: reset;1%;2%;3%;4%", "++++-++----+"),
        ("10%;50%;100%;error: no metrics;10%;50%", "++++-+"),
        ("a 0%;a 100%;b 1%;b 5%;error: reset;" * 4 + "a 0%", "+++++-+--------------"),
        (
            "".join(f"epoch {n}/9;error: no gpu;1%;50%;99%;" for n in "1234") + "1%",
            "+++++" + "+--++" * 3 + "-",
        ),
        ("\U0001f311 building;\U0001f312 building;\U0001f313 building", "+--"),
        ("cooling 9s;cooling 8s;cooling 7s;cooling 6s", "+-++"),
        ("next in 9s;next in 4s;next in 3s;next in 7s", "+---"),
        ("0/1;1/1;0/1;1/1", "++-+"),
        ("30%;60%;30%;60%;30%;60%", "++----"),
        ("epoch 1;load;fit;epoch 2;load;fit;load;fit", "++++++--"),
    ],
)
def test_what_comes_round_again(lines, marks):
    assert heard(*lines.split(";")) == marks


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[35/92] Building glob.c.o", (35, 92, None)),
        ("Epoch 2/10: 30%|###   | 150/500 [00:02<01:29, 9it/s]", (150, 500, 89)),
        ("   ━━━╸━━━━ 1.5/30.0 MB 1.0 MB/s eta 0:00:29", (1_500_000, 30_000_000, 29)),
        ("3,500,000  26%  551.91kB/s    0:00:06 (xfr#7, to-chk=19/27)", (26, 100, None)),
        (CURL.format("5419k", 1), (5_419_000, 38_100_000, 43)),
        ("12,5 %", (12.5, 100, None)),
        ('{"done": 4, "total": 90}', (4, 90, None)),
        ("Read: 6.00 MiB / 24.0 MiB ==> 100%", (6 << 20, 24 << 20, None)),
        ("step 9 top1=84% hit rate 87%", None),
        ("accuracy: 93%, cpu 40%", None),
        ("GET /a/1/2 HTTP/1.1 from 10.0.0.0/24 on 12/25/2029", None),
        ("connection refused (attempt 3/10)", None),
    ],
)
def test_how_far_a_line_says_the_job_is(line, expected):
    meter = next(iter(meters.read(line, NOW).meters), None)
    assert (meter and (meter.value, meter.total, meter.left_s)) == expected


def test_of_two_counts_in_a_line_the_outer_is_shown_once_it_has_moved():
    output = OutputHistory(ProgressHistory())
    lines = [f"Epoch [{epoch}/5], Step [{step}/90]" for epoch in (1, 2) for step in (30, 60, 90)]
    shown = [output.hear(line, NOW).how_far for line in lines]
    assert [count and count.meter.value for count in shown] == [None, 60, 90, 2, 2, 2]


def test_one_count_under_several_names_has_no_outer_meter():
    output = OutputHistory(ProgressHistory())
    verbs = ["Linking", "Building", "Linking", "Building", "Building"]
    shown = [output.hear(f"[{n}%] {verb}", NOW).how_far for n, verb in enumerate(verbs)]
    assert [count.meter.value for count in shown[1:]] == [1, 2, 3, 4]


def test_a_stored_history_still_knows_its_outer_meter():
    sample = Path(__file__).parents[2] / "fixtures/formats/0.3/output_history.json"
    output = OutputHistory(ProgressHistory(), json.loads(sample.read_text()))
    assert output.hear("Epoch 2/5, step 70/90", NOW).how_far.meter.total == 5


def test_time_left_goes_by_what_this_run_has_done():
    resumed = pace.follow(None, [(900, 1000), (910, 1000)], 0, 5)
    assert resumed.left_s(5) == 45
    assert pace.follow(None, [(0, 1000), (900, 1000), (901, 1000)], 0, 3).left_s(3) == 99
    assert pace.follow(None, [(0, 4), (1, 4)], 0, 3).left_s(3) == 9
    assert pace.follow(resumed, [(950, 1000)], 5, 25).left_s(25) == 25
    assert pace.follow(resumed, [(1000, 1000), (1, 1000), (9, 1000)], 5, 25).left_s(25) is None


@given(st.text() | st.text("0123456789 ./:%,=#[]<>-kMiBsmhet", max_size=60))
def test_any_line_can_be_read_and_is_news_only_once(line):
    each_time = line.count(".") > 10 or meters.read(line, NOW).took_s is not None
    assert heard(line, line)[1] == "-" or each_time
