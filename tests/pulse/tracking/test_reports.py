import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.base.sameness import same_report
from pulse.tracking.progress_history import ProgressHistory
from pulse.tracking.reports import parse

NOW = 1_900_000_000


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("42", ("count", 42, None, "")),
        (" 42 / 100  files ", ("count", 42, 100, "files")),
        ("1,200/5,000: rows", ("count", 1200, 5000, "rows")),
        ("12.5%", ("count", 12.5, 100, "")),
        ("[2030-03-17T10:00:00Z] 7 rows", ("count", 7, None, "rows")),
        (f"{NOW} 7", ("count", 7, None, "")),
        ("5000000000 bytes", ("count", 5_000_000_000, None, "bytes")),
        ("3d model built", ("milestone", 0, None, "3d model built")),
        ("ERROR: no disk", ("error", 0, None, "no disk")),
        ('{"seq": 3, "total": 9, "milestone": "rows"}', ("count", 3, 9, "rows")),
        ('{"milestone": "built", "error": null}', ("milestone", 0, None, "built")),
        ('{"seq": 3, "error": "429"}', ("count", 3, None, "")),
        ('{"error": "429"}', ("error", 0, None, "429")),
        ('{"step": 3, "ts": 1}', ("milestone", 0, None, "step=3")),
        ('{"seq": "many"}', ("ambiguous", 0, None, '{"seq": "many"}')),
        ('{"seq": 3', ("ambiguous", 0, None, '{"seq": 3')),
    ],
)
def test_what_a_line_says(line, expected):
    report = parse(line, NOW)
    assert (report.kind, report.seq, report.total, report.text) == expected


@pytest.mark.parametrize(
    "line",
    [
        *("heartbeat", "Heartbeat 17", "heartbeat at 10:00:01", "10:00:01 heartbeat"),
        *(
            "2030-03-17T17:46:40Z",
            "Sun Mar 17 17:46:40 UTC 2030",
            "Sun Mar  3 05:46:40 PM CET 2030",
        ),
        *(f"{NOW}", f"{NOW}123", f"{NOW}.25", '{"ts": 5}', '{"heartbeat": 9}'),
    ],
)
def test_heartbeats_and_timestamps_say_nothing(line):
    assert parse(line, NOW).kind == "heartbeat"


@pytest.mark.parametrize("after", [30, "30s", "2030-03-17T17:47:10Z"])
def test_retry_after_is_a_wait_or_a_time(after):
    assert parse(json.dumps({"error": "429", "retry_after": after}), NOW).retry_at == NOW + 30


@pytest.mark.parametrize(
    "template",
    [
        "2030-03-17 10:00:0{0},12{0} WARN no route",
        "I0317 10:00:0{0}.12345{0} no leader",
        "[17/Mar/2030:10:00:0{0} +0000] GET /health",
        "Still creating... [1m{0}0s elapsed]",
        "Connection refused (attempt {0}/10)",
        "Retrying (Retry(total={0}, connect=None)) after connection broken",
        "retry #{0}: no answer after {0}.5 seconds",
        "{0} retries left",
        "waiting for the database ({0})",
        "[  10{0}.123] link is down",
        "45%|####  | 45/100 [00:1{0}<00:2{0}, 3.{0}it/s]",
        "elapsed={0}",
    ],
)
def test_lines_that_differ_only_in_times_and_retries_are_the_same(template):
    assert same_report(template.format(3), NOW) == same_report(template.format(4), NOW)


@pytest.mark.parametrize("frames", [["| go", "/ go", "- go"], ["⠋ go", "⠙ go"], ["go.", "go..."]])
def test_a_spinner_is_no_news(frames):
    assert len({same_report(frame, NOW) for frame in frames}) == 1


@pytest.mark.parametrize(
    "template",
    [
        "[{0}/90] Compiling",
        "10:00:01 epoch {0}",
        "loaded 2024-01-0{0}",
        "a.c:1{0}:20: warning",
        "downloaded {0}M",
        "copied {0} MB in 2s",
        "item {0} done (retries: 0)",
        "Waiting for rollout: {0} of 9 updated",
        "order 120000000{0}",
        "{0} steps",
    ],
)
def test_real_news_survives(template):
    assert same_report(template.format(3), NOW) != same_report(template.format(4), NOW)


def heard(lines):
    """Each line goes to a tally that was stored and read back, as between `--once` wakes."""
    tally, advances = ProgressHistory(), ""
    for line in lines.split(";"):
        tally = ProgressHistory(json.loads(json.dumps(tally.to_json())))
        advances += "+" if tally.hear(parse(line, NOW)) else "-"
    return advances, bool(tally.struck_out)


@pytest.mark.parametrize(
    ("lines", "advances", "struck_out"),
    [
        ("5;4;5;6", "+--+", False),
        ("9 read;1 written;2 written;9 read", "+++-", False),
        ("built;heartbeat;built;tested", "+--+", False),
        ("error: x;error: x;error: y", "---", False),
        ("error: x;heartbeat;error: x;error: y;error: x", "-----", True),
        ("error: x, try 1;error: x, try 2;error: x, try 3", "---", True),
        ("error: x;error: x;1;error: x", "--+-", False),
        ("error: x;error: x;error: x;1", "---+", False),
        ("1;2;1;2;1;2", "++----", False),
        ("1;2;1;2;1;2;1", "++-----", True),
        ("1;2;1;2;1;3;1", "++---+-", False),
        ("9;8;7;6;5", "+----", False),
    ],
)
def test_advances_and_strikes(lines, advances, struck_out):
    assert heard(lines) == (advances, struck_out)


def test_memory_is_bounded():
    tally = ProgressHistory()
    for n in range(6000):
        for kind in ("count", "milestone", "error"):
            tally.hear(parse("x", NOW)._replace(kind=kind, key=str(n)))
    assert len(json.dumps(tally.to_json())) < 100_000


values = st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.lists(st.none())
keys = st.sampled_from(["seq", "total", "milestone", "error", "retry_after", "run", "pytest"])


@given(st.text() | st.dictionaries(keys, values).map(json.dumps))
def test_no_line_is_news_twice(line):
    tally, report = ProgressHistory(), parse(line, NOW)
    tally.hear(report)
    assert not tally.hear(report)
    json.dumps(report, allow_nan=False)
