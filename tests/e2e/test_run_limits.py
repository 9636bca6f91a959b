"""Limits, signals and what is left afterwards."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest
from harness import alive, eventually, python


def pid_in(name):
    return int(eventually(lambda: Path(name).exists() and Path(name).read_text().strip()))


def supervisor_of(front):
    return psutil.Process(front.pid).children()[0].pid


def test_a_timeout_is_told_apart_from_the_same_exit_code(pulse):
    own = pulse.json("run", "--", "sh", "-c", "exit 124")
    limit = pulse.json("run", "--timeout", "0.3", "--", "sleep", "30")
    assert (own["ending"], own["exit_code"]) == ("exited", 124)
    assert (limit["ending"], limit["exit_code"]) == ("timeout", 124)
    assert [each["command"] for each in limit["reaped"]] == ["sleep 30"]
    assert limit["duration_s"] >= 0.3


def test_output_holds_off_idle_until_it_stops(pulse):
    script = "for i in 1 2 3 4 5 6 7 8 9 10 11 12; do echo $i; sleep 0.2; done; sleep 30"
    result = pulse.json("run", "--idle", "2", "--", "sh", "-c", script)
    assert (result["ending"], result["exit_code"], result["tail"][-1]) == ("idle", 125, "12")
    assert result["timeout_s"] is None


def test_the_default_limit_applies_only_when_none_is_given(pulse):
    assert pulse.json("run", "--", "true")["timeout_s"] == 120
    assert pulse.json("run", "--timeout", "0", "--", "true")["timeout_s"] is None


def test_auto_learns_from_a_successful_run(pulse):
    first = pulse("run", "--timeout", "auto", "--", "true")
    second = pulse("run", "--timeout", "auto", "--", "true")
    assert "the default 120s" in first.stderr
    assert "auto is 30s" in second.stderr


def test_a_working_job_is_offered_more_time_and_a_dead_one_is_not(pulse):
    busy = pulse.json("run", "--timeout", "2", "--", *python("for _ in range(10**9): print(1)"))
    assert busy["next"].startswith("pulse run --timeout 4 -- ")
    dead = pulse.json("run", "--timeout", "1.5", "--", "sh", "-c", "kill -STOP $$")
    assert "not working" in " ".join(dead["notes"])


def test_the_chosen_signal_comes_first_and_last_words_are_kept(pulse):
    script = "trap 'echo got-hup; exit' HUP; sleep 30 & wait"
    result = pulse.json("run", "--timeout", "1", "--signal", "hup", "--", "sh", "-c", script)
    assert "got-hup" in result["tail"]


def test_memory_is_limited_for_the_whole_tree(pulse):
    eater = "import os, time; os.fork(); data = b'x' * (70 << 20); time.sleep(30)"
    result = pulse.json("run", "--max-memory", "120M", "--", *python(eater))
    assert (result["ending"], result["exit_code"]) == ("memory", 122)
    assert result["peak_memory_bytes"] > 120 << 20


def test_memory_that_forks_share_counts_once(pulse):
    pool = "import os, time; data = b'x' * (60 << 20); os.fork(); os.fork(); time.sleep(1)"
    assert pulse("run", "--max-memory", "150M", "--", *python(pool)).returncode == 0


def test_leftovers_are_ended_and_named(pulse):
    done = pulse("run", "--", "sh", "-c", "sleep 30 & echo $! >pid")
    assert done.returncode == 0
    assert f"sleep 30 (pid {pid_in('pid')})" in done.stderr
    assert not alive(pid_in("pid"))


def test_a_spared_daemon_can_still_write_and_can_be_reaped(pulse):
    daemon = "(while [ ! -e go ]; do sleep 0.05; done; echo later; exec sleep 30) & echo $! >pid"
    done = pulse("run", "--keep-background", "--", "timeout", "40", "sh", "-c", daemon)
    assert "still running" in done.stderr
    Path("go").touch()
    eventually(lambda: "later" in pulse("logs").stdout)
    assert "left 1 process running" in pulse("wrap-up").stdout
    assert pulse("reap", "last").returncode == 0
    assert not alive(pid_in("pid"))


def test_a_second_interrupt_kills_at_once(pulse):
    script = "trap 'echo $$ >asked' INT; echo $$ >pid; for i in $(seq 600); do sleep 0.1; done"
    front = pulse.spawn("run", "--grace", "80", "--json", "--", "sh", "-c", script)
    pid_in("pid")
    front.send_signal(signal.SIGINT)
    pid_in("asked")
    eventually(lambda: front.send_signal(signal.SIGINT) or front.poll() is not None)
    assert json.loads(front.stdout.read())["ending"] == "cancelled"
    assert not alive(pid_in("pid"))


def test_nohup_is_honoured(pulse):
    script = "echo $$ >pid; while [ ! -e go ]; do sleep 0.05; done"
    front = pulse.spawn(
        *("run", "--timeout", "30", "--", "sh", "-c", script),
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
    )
    pid_in("pid")
    front.send_signal(signal.SIGHUP)
    Path("go").touch()
    assert front.wait(30) == 0


def test_a_killed_supervisor_leaves_nothing(pulse):
    front = pulse.spawn("run", "--json", "--", "sh", "-c", "setsid sleep 30 & echo $! >pid; wait")
    escaper = pid_in("pid")
    os.kill(supervisor_of(front), signal.SIGKILL)
    assert json.loads(front.communicate(timeout=30)[0])["ending"] == "lost"
    assert front.returncode == 121
    assert not alive(escaper)


def test_a_stopped_supervisor_still_keeps_its_deadline(pulse):
    front = pulse.spawn("run", "--timeout", "2", "--", "sh", "-c", "echo $$ >pid; sleep 30")
    pid_in("pid")
    os.kill(supervisor_of(front), signal.SIGSTOP)
    assert front.wait(25) == 124


def test_time_spent_suspended_does_not_count(pulse):
    # It starts nothing: a shell whose child is stopped inside vfork never shows as stopped itself.
    script = "echo $$ >pid; read -r word <>go"
    os.mkfifo("go")
    front = pulse.spawn("run", "--timeout", "5", "--", "sh", "-c", script, process_group=0)
    command = psutil.Process(pid_in("pid"))
    front.send_signal(signal.SIGTSTP)
    eventually(lambda: command.status() == psutil.STATUS_STOPPED)
    eventually(lambda: any(run["duration_s"] > 6.5 for run in pulse.json("ps")["runs"]), within=30)
    front.send_signal(signal.SIGCONT)
    with open("go", "r+b", buffering=0) as go:
        go.write(b"on\n")
        assert front.wait(30) == 0


def test_reap_ends_what_a_lost_run_left_and_no_stranger(pulse):
    front = pulse.spawn("run", "--", "sh", "-c", "setsid sleep 30 & echo $! >pid; wait")
    escaper, supervisor = pid_in("pid"), supervisor_of(front)
    record = next(Path("work/logs").glob("*.log")).resolve().with_name("record.json")
    eventually(record.exists)  # The command starts before its members are written down.
    front.send_signal(signal.SIGSTOP)
    os.kill(supervisor, signal.SIGKILL)
    front.kill()
    eventually(lambda: pulse.json("show")["ending"] == "lost")
    stranger = pulse.spawn("run", "--", "sleep", "30", cwd="..")
    stored = json.loads(record.read_text())
    stored["members"].append([stranger.pid, "an earlier holder of this pid"])
    record.write_text(json.dumps(stored))

    assert pulse.json("clean", "--older-than", "0")["removed"] == []
    assert pulse.json("reap")["runs"][0]["reaped_count"] == 2
    assert not alive(escaper)
    assert stranger.poll() is None
    assert pulse.json("reap")["runs"] == []


@pytest.mark.parametrize(
    ("script", "code", "said"),
    [
        ("#!/no/such/shell\n", 127, "its interpreter was not found: /no/such/shell"),
        ("#!/bin/sh\r\ntrue\r\n", 127, "has Windows line endings"),
        ("exit 7\n", 7, "failed"),
    ],
)
def test_scripts_that_exec_refuses(pulse, script, code, said):
    Path("script").write_bytes(script.encode())
    Path("script").chmod(0o755)
    done = pulse("run", "--", "./script")
    assert done.returncode == code
    assert said in done.stderr


def test_a_line_of_shell_is_shown_how_to_run(pulse):
    assert pulse.json("run", "--", "make && ls")["next"] == "pulse run -- sh -c 'make && ls'"
