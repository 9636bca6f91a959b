"""Input, output and the log."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PULSE, eventually, python

EVERY_BYTE = "import os; os.write(1, bytes(range(256)) * 99); os.write(2, b'to stderr\\n')"


def only_log():
    (log,) = Path("work/logs").glob("*.log")
    return log.read_bytes()


def test_streams_pass_through_apart_and_unchanged(pulse):
    done = pulse("run", "--quiet", "--", *python(EVERY_BYTE), encoding=None)
    assert (done.stdout, done.stderr) == (bytes(range(256)) * 99, b"to stderr\n")
    assert len(only_log()) == len(done.stdout + done.stderr)


def test_streams_that_share_a_destination_keep_their_order(pulse):
    script = "for i in $(seq 200); do echo out $i; echo err $i >&2; done"
    done = pulse("run", "-q", "--", "sh", "-c", script, stderr=subprocess.STDOUT)
    assert done.stdout == "".join(f"out {i}\nerr {i}\n" for i in range(1, 201))


def test_tail_says_where_the_rest_is(pulse):
    done = pulse("run", "--tail", "2", "--", "seq", "1000")
    assert done.stdout == "999\n1000\n"
    assert "pulse logs seq-" in done.stderr


def test_a_summary_is_small_plain_and_shows_a_buried_error(pulse):
    build = (
        "for i in range(5001):\n"
        "    print('main.c:7:3: error: unknown type name' if i == 1 else"
        " f'\\x1b]0;title\\a\\x1b[32mstep {i} ' + 'é' * 300)\n"
        "raise SystemExit(2)"
    )
    done = pulse("run", "--tail", "5000", "--", *python(build))
    said = done.stdout + done.stderr
    assert len(said.encode()) <= 8192
    assert said.count("\n") <= 200
    assert "\x1b" not in said
    assert "2| main.c:7:3: error: unknown type name" in done.stderr
    assert "step 5000" in done.stdout


def test_the_digest_does_not_repeat_the_tail(pulse):
    script = "seq 100; echo 'a.c:1:1: error: broken'; exit 1"
    done = pulse("run", "--tail", "5", "--", "sh", "-c", script)
    assert (done.stdout + done.stderr).count("error: broken") == 1


def test_stdin_is_passed_only_when_asked(pulse):
    assert pulse("run", "--stdin", "--", "cat", input="data").stdout == "data"
    Path("input").write_text("data")
    with open("input") as file:
        ignored = pulse("run", "-q", "--", "cat", stdin=file)
    assert ignored.stdout == ""
    assert "--stdin passes it" in ignored.stderr


def test_pty_gives_a_terminal_and_plain_newlines(pulse):
    script = "test -t 0 && test -t 1 && stty size </dev/tty && cat >got"
    done = pulse("run", "--pty", "--stdin", "--", "sh", "-c", script, input=b"hi", encoding=None)
    assert b"24 80\n" in done.stdout
    assert Path("got").read_text() == "hi"


def test_other_descriptors_and_the_locale_reach_the_command_untouched(pulse):
    theirs, ours = os.pipe()
    os.write(ours, b"jobserver")
    os.close(ours)
    script = f"cat /dev/fd/{theirs}; echo ${{LC_CTYPE-unset}}"
    env = {"PATH": os.environ["PATH"]}
    done = pulse("run", "--", "sh", "-c", script, pass_fds=[theirs], env=env)
    os.close(theirs)
    assert done.stdout == "jobserverunset\n"


def test_a_closed_reader_ends_a_generator_as_a_pipe_would(pulse):
    front = pulse.spawn("run", "--timeout", "30", "--", "yes")
    assert front.stdout.readline() == "y\n"
    front.stdout.close()
    assert front.wait(40) == 141
    assert front.stderr.read().count("\n") == 1


def test_a_command_that_wants_a_terminal_is_offered_one(pulse):
    assert "--stdin --pty" in pulse.json("run", "--", "cat", "/dev/tty")["next"]


def test_waiting_for_a_slow_reader_is_not_idleness(pulse):
    front = pulse.spawn("run", "--idle", "1.5", "--", "head", "-c", "9000000", "/dev/zero")
    eventually(lambda: any(run["duration_s"] > 3.5 for run in pulse.json("ps")["runs"]))
    assert len(front.stdout.read()) == 9_000_000
    assert front.wait(30) == 0


def test_a_reader_that_comes_after_the_deadline_still_gets_every_byte(pulse):
    front = pulse.spawn("run", "--timeout", "2", "--", "head", "-c", "500000", "/dev/zero")
    assert front.wait(30) == 0
    assert len(front.stdout.read()) == 500_000


def test_a_capped_log_keeps_its_head_and_tail(pulse):
    whole = "".join(f"{n}\n" for n in range(1, 100_001))
    done = pulse("run", "--max-log", "10K", "--", "seq", "100000")
    head, notice, tail = only_log().decode().partition("\n[pulse: ")
    dropped, _, tail = tail.partition(" bytes dropped here by --max-log]\n")
    assert done.stdout == whole
    assert len(only_log()) <= 10240
    assert notice and whole.startswith(head) and whole.endswith(tail)
    assert len(head) + int(dropped.replace(",", "")) + len(tail) == len(whole)
    assert f"{dropped} bytes between them were dropped" in done.stderr


def test_a_full_disk_stops_neither_the_command_nor_its_output(pulse):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    done = pulse("run", "--", "seq", "100000", preexec_fn=small_files)
    assert (done.returncode, done.stdout.split()[-1]) == (0, "100000")
    assert f"the last {len(done.stdout) - 4096:,} bytes of the log were not saved" in done.stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_that_could_not_be_written_is_no_success(pulse):
    with open("/dev/full", "w") as full:
        done = pulse("run", "--", "echo", "dump", stdout=full)
    assert done.returncode == 121
    assert "No space left" in done.stderr


@pytest.mark.parametrize("link", ["work", "work/logs", "work/.pulse"])
def test_a_folder_that_is_a_link_is_not_written_through(pulse, link, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    Path(link).parent.mkdir(exist_ok=True)
    Path(link).symlink_to(tmp_path / "elsewhere")
    script = 'echo 1 >>"$PULSE_PROGRESS" && echo alive && sleep 30'
    result = pulse.json("run", "--timeout", "1", "--", "sh", "-c", script)
    assert (result["ending"], result["tail"]) == ("timeout", ["alive"])
    assert "not saved" in " ".join(result["notes"])
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_a_job_that_deletes_the_work_folder_loses_nothing(pulse):
    pulse("run", "--", "sh", "-c", "echo before; sleep 0.3; rm -r work; echo after")
    assert pulse("logs").stdout == "before\nafter\n"
    assert pulse.json("show")["exit_code"] == 0


def test_closed_standard_streams_do_no_harm():
    closing = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh"]
    assert subprocess.run([*closing, *PULSE, "run", "--", "echo", "kept"]).returncode == 0
    assert only_log() == b"kept\n"


def test_keepalive_speaks_while_the_job_is_silent(pulse):
    script = "while [ ! -e go ]; do sleep 0.05; done"
    front = pulse.spawn("run", "--json", "--keepalive", "0.2", "--", "sh", "-c", script)
    assert "still running" in front.stderr.readline()
    Path("go").touch()
    assert json.loads(front.stdout.read())["exit_code"] == 0


def test_a_job_held_back_by_its_reader_is_not_offered_more_time(pulse):
    assert pulse.spawn("run", "--timeout", "2", "--max-log", "1M", "--", "yes").wait(30) == 124
    assert "--timeout 4" not in pulse.json("show")["next"]


def test_keepalive_says_how_far_the_job_is(pulse):
    script = 'echo 3/4 >>"$PULSE_PROGRESS"; sleep 40'
    front = pulse.spawn("run", "--keepalive", "0.2", "--", "sh", "-c", script)
    assert any("; 75%" in line for line in front.stderr)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows what a leftover reads")
def test_a_filter_may_finish_the_output_after_its_command(pulse):
    script = "exec > >(: >up; sleep 1; sort -r); until [ -e up ]; do sleep 0.05; done; seq 2"
    done = pulse("run", "--grace", 40, "--", "bash", "-c", script)
    assert done.stdout == "2\n1\n"
