import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import git, python

ERROR = "src/route.c:9:36: error: no member named 'km'"
LOG = "starting\n" * 99 + ERROR + "\n" + "".join(f"step {n} done\n" for n in range(5000))


@pytest.fixture(autouse=True)
def log():
    Path("build.log").write_text(LOG)


def test_exit_codes_follow_the_verdict(pulse):
    Path("warn.txt").write_text("a\n" * 250)
    assert pulse("budget", "warn.txt").returncode == 0
    assert pulse("budget", "--strict", "warn.txt").returncode == 1
    blocked = pulse("budget", "build.log")
    assert blocked.returncode == 1
    assert blocked.stdout.startswith("BLOCK build.log: ")
    assert "5,100 lines" in blocked.stdout


def test_thresholds_are_settings(pulse, monkeypatch):
    Path("pulse.toml").write_text('[budget]\nok_lines = 6000\nok_bytes = "1M"\n')
    assert pulse.json("budget", "build.log")["verdict"] == "OK"
    monkeypatch.setenv("PULSE_BUDGET_BLOCK_LINES", "10")
    assert pulse.json("budget", "build.log")["verdict"] == "BLOCK"
    Path("pulse.toml").write_text("[budget]\nok_line = 1\n")
    assert "did you mean ok_lines" in pulse("budget", "build.log").stderr


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_cheaper_commands_can_be_pasted(pulse):
    name = "-it's a $(log).log"
    Path(name).write_text(LOG)
    commands = pulse.json("budget", "--", name)["paths"][0]["cheaper"]
    done = subprocess.run(["bash", "-ec", "\n".join(commands)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ERROR in done.stdout


def test_digest_says_what_it_left_out_and_how_to_get_it(pulse):
    done = pulse("budget", "digest", "--lines", 5, "build.log")
    assert f"100: {ERROR}" in done.stdout
    assert len(done.stdout.splitlines()) <= 5
    assert "of 5,100 lines shown; for more: pulse budget slice build.log --range" in done.stderr


def test_a_source_can_be_a_pipe_or_a_run_and_a_file_wins(pulse):
    line = {"number": 100, "text": ERROR}
    assert line in pulse.json("budget", "digest", "-", input=LOG)["lines"]
    pulse("run", "--name", "job", "--", *python("print(open('build.log').read())"))
    assert line in pulse.json("budget", "digest", "job")["lines"]
    Path("job").write_text("a file\n")
    assert pulse("budget", "digest", "job").stdout == "1: a file\n"


def test_slice(pulse):
    near = pulse("budget", "slice", "build.log", "--match", "error").stdout.splitlines()
    assert (len(near), near[5]) == (11, f"100: {ERROR}")
    wide = pulse("budget", "slice", "build.log", "--match", "step")
    assert wide.returncode == 1
    assert wide.stdout.startswith("5,000 lines match")
    part = pulse.json("budget", "slice", "build.log", "--range", "-200:")
    assert part["next"] == "pulse budget slice build.log --range 5021:"


def test_save_keeps_every_byte_and_prints_a_summary(pulse):
    data = LOG.encode() + b"\xff\x1b[0m\r\n"
    path, *summary = pulse("budget", "save", input=data, encoding=None).stdout.decode().splitlines()
    assert Path(path).parent == Path("work/logs")
    assert Path(path).read_bytes() == data
    assert len(summary) < 20
    assert any(ERROR in line for line in summary)


def test_save_gives_the_statistics_of_a_diff(pulse):
    git("init", "-q")
    git("add", "build.log")
    Path("build.log").write_text(LOG.replace(ERROR, "one\ntwo"))
    saved = pulse.json("budget", "save", input=git("diff", "--color"))
    assert saved["diff"]["largest"] == [{"path": "build.log", "added": 2, "removed": 1}]


@pytest.mark.skipif(os.name == "nt", reason="needs FIFOs and links")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent", "absent: No such file"),
        ("fifo", "fifo: is not a regular file"),
        ("loop", "loop: Too many levels"),
        ("digest /dev/zero", "is not a regular file"),
        ("digest absent", "no such file, and no run called"),
        ("digest .", "is a folder"),
        ("slice build.log", "--match REGEX or --range A:B"),
        ("slice build.log --match (", "not a regular expression"),
        ("slice build.log --range 9:3", "ends before it starts"),
    ],
)
def test_bad_input_gets_one_clear_line(pulse, words, message):
    os.mkfifo("fifo")
    os.symlink("loop", "loop")
    done = pulse("budget", *words.split())
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr
