"""Finding a command, passing it its arguments and carrying its bytes."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from harness import PULSE, python

from pulse.platform import locks
from pulse_io.files import replace_file

ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"
AWKWARD = ["plain", "", "two words", "caf\u00e9 \u65e5\u672c", "C:\\a b\\", "a=b,c;d", "(x)", "^"]
AWKWARD += ["!PATH!", "a&echo>injected", "a|b", "<in", 'say "hi"', '"&echo>injected&"']


@pytest.fixture
def tools(project, monkeypatch):
    """A folder on PATH, with the three files that npm installs."""
    folder = project / "Program Files (x86)"
    folder.mkdir()
    (folder / "echo.py").write_text(ECHO)
    (folder / "npm").write_text("#!/bin/sh\n")
    (folder / "npm.ps1").write_text("exit 9\n")
    (folder / "npm.cmd").write_text(f'@"{sys.executable}" "%~dp0echo.py" %*\n')
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return folder


def test_arguments_reach_a_program_unchanged(pulse):
    words = [*AWKWARD, "%PATH%", "line\nbreak", '\\"', "\\\\"]
    assert json.loads(pulse("run", "--", *python(ECHO), *words).stdout) == words


def test_npm_finds_npm_cmd_and_its_arguments_stay_text(pulse, tools):
    assert json.loads(pulse("run", "--", "npm", *AWKWARD).stdout) == AWKWARD
    assert not Path("injected").exists()


@pytest.mark.usefixtures("real_windows")  # Wine's cmd expands what %* stands for a second time.
def test_a_percent_sign_reaches_a_batch_file_as_text(pulse, tools):
    words = ["%PATH%", "100%", "%%", "a%20b%20c"]
    assert json.loads(pulse("run", "--", "npm", *words).stdout) == words


def test_a_batch_file_gives_its_exit_code(pulse, tools):
    (tools / "fail.bat").write_text("@exit /b 7\n")
    assert pulse("run", "--", "fail").returncode == 7


def test_a_line_for_cmd_keeps_its_quotes(pulse):
    done = pulse("run", "--", "cmd", "/c", 'echo "a b"&& exit 3')
    assert (done.stdout, done.returncode) == ('"a b"\n', 3)


@pytest.mark.parametrize(
    ("line", "wrapped"),
    [
        ("dir /b", "cmd /c dir /b"),
        ("Get-ChildItem -Recurse", "powershell -NoProfile -Command 'Get-ChildItem -Recurse'"),
    ],
)
def test_a_built_in_is_told_how_to_wrap_it(pulse, monkeypatch, line, wrapped):
    monkeypatch.delenv("SHELL", raising=False)
    # Git for Windows has a dir.exe.
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable))
    result = pulse.json("run", "--", *line.split())
    assert (result["exit_code"], result["next"]) == (127, f"pulse run -- {wrapped}")


def test_a_file_that_is_no_program_is_126(pulse):
    Path("notes.exe").write_text("just text")
    assert pulse("run", "--", ".\\notes.exe").returncode == 126


def test_a_crash_keeps_its_32_bit_code(pulse):
    crash = python("import os; os._exit(0xC0000005 - (1 << 32))")
    done = pulse("run", "--json", "--", *crash)
    assert done.returncode == json.loads(done.stdout)["exit_code"] == 0xC0000005


@pytest.mark.parametrize("flag", [["--pty"], ["--signal", "ABRT"]])
def test_a_flag_that_cannot_work_says_so_before_anything_starts(pulse, flag):
    done = pulse("run", *flag, "--", *python("open('ran', 'w')"))
    assert done.returncode == 2
    assert "does not work on Windows" in done.stderr
    assert os.listdir() == []


def test_bytes_pass_through_unchanged_and_streams_stay_apart(pulse):
    data = bytes(range(256)) * 12_000 + b"\r\n\n\x1a"
    copy = python(
        "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); sys.stderr.write('aside')"
    )
    done = pulse("run", "-q", "--stdin", "--", *copy, input=data, encoding=None)
    assert (done.stdout == data, done.stderr) == (True, b"aside")


def test_one_destination_keeps_the_order(pulse):
    script = "import os\nfor n in range(200): os.write(1 + n % 2, b'%d ' % n)"
    done = pulse("run", "-q", "--", *python(script), stderr=subprocess.STDOUT)
    assert done.stdout.split() == [str(number) for number in range(200)]


def test_a_reader_that_leaves_ends_the_writer(pulse):
    run = pulse.spawn("run", "--timeout", "70", "--", *python("while True: print('y' * 99)"))
    run.stdout.readline()
    run.stdout.close()
    assert run.wait(60) not in (0, 124)


def test_unread_input_is_mentioned(pulse):
    assert "--stdin" in pulse("run", "--", *python("pass"), input="data").stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "oem"])
def test_output_is_read_in_its_own_encoding(pulse, actor, encoding):
    command = python(f"import os; os.write(1, 'd\\xe9j\\xe0 vu\\r\\n'.encode({encoding!r}))")
    assert pulse.json("run", "--", *command)["tail"] == ["d\u00e9j\u00e0 vu"]
    screen = subprocess.run(
        actor("show-screen", *PULSE, "run", "-q", "--", *command),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        creationflags=subprocess.CREATE_NO_WINDOW,
    )
    assert "d\u00e9j\u00e0 vu" in screen.stdout.decode()


def test_pulses_own_words_are_utf_8_in_a_pipe(pulse):
    assert "\u65e5\u672c: command not found" in pulse("run", "--", "\u65e5\u672c").stderr


def test_a_lock_is_exclusive_and_its_file_can_be_removed():
    with locks.holding("lock"):
        assert locks.is_held("lock") is True
        with pytest.raises(TimeoutError):
            locks.acquire("lock", within=0)
    assert locks.is_held("lock") is False
    with locks.holding("lock"):
        os.unlink("lock")
    assert not os.path.exists("lock")


def test_a_file_is_replaced_once_its_reader_lets_go():
    Path("state").write_text("old")
    with open("state") as reader:
        with pytest.raises(PermissionError):
            os.unlink("state")
        threading.Timer(0.05, reader.close).start()
        replace_file("state", b"new")
    assert Path("state").read_text() == "new"
