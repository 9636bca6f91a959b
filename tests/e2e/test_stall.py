"""`--stall`, and the pauses that hold it off."""

import sys

import pytest

NOISE = "while :; do date; echo attempt $((n+=1)); sleep 0.05; done"


def test_a_job_that_prints_and_gets_nowhere_is_ended(pulse):
    result = pulse.json("run", "--stall", 0.5, "--timeout", 30, "--", "sh", "-c", NOISE)
    assert (result["ending"], result["exit_code"]) == ("stalled", 125)


def test_a_silent_job_that_advances_is_not(pulse):
    script = "while :; do echo $((n+=1)) >$PULSE_PROGRESS; sleep 0.05; done"
    result = pulse.json("run", "--stall", 1.5, "--timeout", 2.5, "--", "sh", "-c", script)
    assert result["ending"] == "timeout"


def test_a_signed_pause_holds_off_every_limit_but_the_timeout(pulse):
    script = "cd /; pulse pause --for 1m --reason quota; sleep 30"
    limits = ("--stall", 3, "--idle", 3, "--timeout", 4.5, "--signed-pause")
    assert pulse.json("run", *limits, "--", "sh", "-c", script)["ending"] == "timeout"


def test_a_cleared_pause_does_not(pulse):
    script = "pulse pause --for 1m --reason quota; pulse pause --clear; sleep 30"
    result = pulse.json("run", "--stall", 1, "--timeout", 20, "--", "sh", "-c", script)
    assert result["ending"] == "stalled"


@pytest.mark.parametrize("flags", ["--for 1m", "--for 1m --reason x", "last --clear --for 1m"])
def test_a_pause_needs_a_run_a_length_and_a_reason(pulse, flags):
    assert pulse("pause", *flags.split()).returncode == 2


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's count of bytes written")
@pytest.mark.parametrize(
    ("script", "ending"),
    [
        ("while :; do echo row; sleep 0.05; done >out.csv", "timeout"),
        ("mkdir a; while :; do echo row >a/$((n+=1)); sleep 0.05; done", "timeout"),
        ("while :; do date; echo retrying; sleep 0.05; done >job.log", "stalled"),
        ("while :; do echo alive >beat; sleep 0.05; done", "stalled"),
    ],
)
def test_a_silent_job_is_judged_by_what_it_writes(pulse, script, ending):
    limits = ("--stall", 3, "--timeout", 4.5) if ending == "timeout" else ("--stall", 1)
    assert pulse.json("run", *limits, "--", "sh", "-c", script)["ending"] == ending
