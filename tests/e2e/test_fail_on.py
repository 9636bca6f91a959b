import sys

import pytest


@pytest.mark.parametrize("then", ["sleep 50", "true"])
def test_a_matching_line_ends_the_run_and_is_its_reason(pulse, then):
    script = f"seq 20000; printf 'step 7: \\033[31mloss nan\\033[0m\\n'; seq 20000; {then}"
    result = pulse.json("run", "--fail-on", "loss nan$", "--", "sh", "-c", script)
    assert (result["ending"], result["exit_code"], result["diagnosis"]) == ("matched", 125, None)
    assert result["reason"].endswith(": step 7: loss nan")


def test_other_lines_change_nothing(pulse):
    result = pulse.json("run", "--fail-on", "loss nan", "--", "echo", "loss 0.3")
    assert (result["exit_code"], result["notes"]) == (0, [])


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--fail-on", "--progress-match"])
def test_a_slow_pattern_does_not_hold_up_the_timeout(pulse, flag):
    limits = ("--timeout", 1, "--grace", 1, "--stall", 60, flag, r"(\w+ ?)+: done")
    script = "echo Compiling the shared runtime library for the target platform now; sleep 50"
    assert pulse.json("run", *limits, "--", "sh", "-c", script)["exit_code"] == 124


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a program's buffer")
def test_a_line_counts_while_it_is_still_in_the_programs_buffer(pulse):
    code = "import ctypes, time; ctypes.CDLL(None).printf(b'loss nan\\n'); time.sleep(50)"
    result = pulse.json("run", "--fail-on", "loss nan", "--", sys.executable, "-E", "-c", code)
    assert (result["ending"], result["reaped_count"]) == ("matched", 1)


@pytest.mark.slow
def test_a_line_that_a_pipeline_will_drop_does_not_count(pulse):
    script = "(echo ERROR; sleep 2) | grep ERROR | wc -l"
    assert pulse("run", "--fail-on", "ERROR", "--", "sh", "-c", script).returncode == 0
