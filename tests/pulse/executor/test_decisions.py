"""The executor's decisions, as pure functions."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.executor import outcome
from pulse.executor.limits import Reading, overdue, time_left
from pulse.runs import excerpt, signature, strikes, summary
from pulse.runs.cleanup import DiskUse, expendable
from pulse.runs.result import Result
from pulse.runs.spec import Spec, auto_timeout

LIMITED = Spec(["x"], "/", timeout=100, idle=10, stuck=5, stall=20, max_memory=1000, live_port=80)


@pytest.mark.parametrize(
    ("reading", "ending"),
    [
        (Reading(99, quiet=9.9, stuck=4.9, stalled=19, memory_bytes=1000, failed_probes=2), None),
        (Reading(100, quiet=100), "timeout"),
        (Reading(50, quiet=10), "idle"),
        (Reading(50, quiet=10, stuck=5), "stuck"),
        (Reading(50, stalled=20), "stalled"),
        (Reading(50, failed_probes=3), "stalled"),
        (Reading(50, memory_bytes=1001), "memory"),
        (Reading(99, quiet=99, stuck=99, stalled=99, unpaused=0), None),
        (Reading(100, unpaused=0), "timeout"),
    ],
)
def test_which_limit_ends_a_run(reading, ending):
    breach = overdue(LIMITED, reading)
    assert (breach and breach.ending) == ending


def test_no_limit_never_ends_a_run():
    unlimited, late = Spec(["x"], "/"), Reading(1e9, 1e9, 1e9, 1e9, memory_bytes=10**12)
    assert overdue(unlimited, late) is None
    assert time_left(unlimited, late) == float("inf")
    assert time_left(LIMITED, Reading(95, quiet=7)) == 3


def test_auto_is_twice_the_longest_with_a_floor():
    assert auto_timeout([40.0, 90.0]) == (180, "history")
    assert auto_timeout([0.2]) == (30, "history")
    assert auto_timeout([]) == (120, "no-history")


def test_a_spec_spells_the_command_that_repeats_it():
    spec = Spec(["a b"], "/", idle=1.5, pty=True, step="s", needs=("x", "y"), max_memory=2 << 20)
    flags = "--idle 1.5 --max-memory 2M --pty --step s --needs x --needs y"
    assert spec.again() == f"pulse run {flags} -- 'a b'"


def test_the_kernels_killer_is_blamed_only_for_a_failure_while_it_struck():
    def notes(code, struck):
        outcome.exited(result := Result(), code, struck)
        return " ".join(result.notes)

    assert "probably the kernel's out-of-memory killer" in notes(-9, True)
    assert notes(-9, False) == notes(0, True) == ""


def test_clean_goes_by_age_and_then_by_size():
    kept = [DiskUse("new", 1, 60), DiskUse("old", 50, 60), DiskUse("ancient", 500, 1)]
    assert [each.id for each in expendable(kept, 100, 1000)] == ["ancient"]
    assert [each.id for each in expendable(kept, 100, 100)] == ["old", "ancient"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2030-01-02T03:04:05.678Z failed", "2030-02-03T04:05:06.001Z failed"),
        ("=== 1 failed in 0.52s ===", "== 1 failed in 10.02s =="),
        ("connect 127.0.0.1:40001 refused", "connect 127.0.0.1:5002 refused"),
        ("worker (pid 12) died at 0x7f00aabbcc", "worker (pid 9876) died at 0x55aa001122"),
        ("no /tmp/pytest-of-u/pytest-3/a.txt", "no /tmp/pytest-of-u/pytest-41/a.txt"),
        ("[12:00:01] ('127.0.0.1', 5000)", "[13:10:59] ('127.0.0.1', 61000)"),
    ],
)
def test_what_differs_from_run_to_run_is_the_same_error(one, other):
    assert signature.of_lines([one]) == signature.of_lines([other])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("assert 3 == 4", "assert 3 == 5"),
        ("a.c:10:12: error", "a.c:11:12: error"),
        ("HTTP 404", "HTTP 500"),
        ("no module named templates", "no module named temperature"),
    ],
)
def test_a_real_difference_is_another_error(one, other):
    assert signature.of_lines([one]) != signature.of_lines([other])


@pytest.mark.parametrize(
    ("count", "assumption", "later", "tree", "refused"),
    [
        (2, None, 0, "same", False),
        (3, None, 899, "same", True),
        (3, None, 900, "same", False),
        (3, None, -9000, "same", False),
        (3, None, 0, "edited", False),
        (3, "idea", 0, "edited", True),
        (3, "idea", 900, "same", False),
    ],
)
def test_when_a_fourth_try_is_refused(count, assumption, later, tree, refused):
    subject = strikes.StrikeSubject("key", "make", "/", assumption)
    tally = strikes.StrikeCount(subject, count, "", "", None, 10_000, "same")
    assert strikes.refuses(tally, now=10_000 + later, tree=tree) == refused


@given(st.binary(), st.integers(0, 50), st.integers(0, 600), st.integers(1, 40))
def test_a_tail_is_plain_and_fits(data, count, budget, times):
    lines = excerpt.fit(excerpt.last_lines(data * times, count), budget)
    assert len(lines) <= count
    assert sum(len(line.encode()) + 1 for line in lines) <= budget
    assert not any(char in line for line in lines for char in "\x1b\r\n\x07")


def test_the_largest_summary_fits_the_budget():
    long = "é" * 400
    result = Result(run="r", ending="timeout", exit_code=124, reason=long, strikes=3, log="/log")
    result.update(notes=[long] * 20, next=long, tail=[long] * 170, output_bytes=10**9)
    result.update(survivors=[{"pid": 1, "command": long}] * 50)
    result.digest = [{"number": n, "text": f"{n} {long}"} for n in range(20)]
    result.diagnosis = {"summary": long, "test": "t" + long, "stack": [long] * 30}
    words = summary.summarize(result, with_tail=True)
    lines = [f"pulse: {words.headline}", *(f"  {line}" for line in words.details), *words.tail]
    assert len("\n".join(lines).encode()) < 8192
    assert len(lines) <= 200
