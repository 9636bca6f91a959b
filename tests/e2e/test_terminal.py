"""A person at a terminal: the setting `pty = "auto"`, Ctrl+Z and Ctrl+C."""

import os
import select
import shlex
import subprocess
import termios
from pathlib import Path

import psutil
import pytest
from harness import eventually

#: Stays until it is told to go, or for a minute.
STAYS = "sh -c 'echo $$ >draft; mv draft pid; exec sleep 60'"


class Shell:
    """An interactive bash on a terminal of its own."""

    def __init__(self):
        self.master, slave = os.openpty()
        self._seen = b""
        self.process = subprocess.Popen(
            ["bash", "--norc", "--noprofile", "--noediting", "-i"],
            preexec_fn=lambda: os.login_tty(slave),
            pass_fds=[slave],
            env={"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], "TERM": "xterm"},
        )
        os.close(slave)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def screen(self):
        while select.select([self.master], [], [], 0)[0]:
            self._seen += os.read(self.master, 4096)
        return self._seen.decode(errors="replace")

    def shows(self, text):
        return eventually(lambda: text in self.screen())

    def gives_keys_away(self):
        return not termios.tcgetattr(self.master)[3] & termios.ICANON

    def has_prompt(self):
        return os.tcgetpgrp(self.master) == self.process.pid


@pytest.fixture
def shell():
    Path("pulse.toml").write_text('pty = "auto"\n')
    started = Shell()
    yield started
    os.close(started.master)
    started.process.kill()
    started.process.wait()


def job():
    eventually(Path("pid").exists)
    return psutil.Process(int(Path("pid").read_text()))


def test_the_command_gets_the_terminal_and_the_keyboard(shell):
    shell.type("""pulse run -- sh -c 'touch up; read x </dev/tty; test -t 1 && echo "got $x"'\n""")
    eventually(Path("up").exists)
    shell.type("this\r")
    assert shell.shows("got this")
    assert "--timeout" not in shell.screen()


@pytest.mark.parametrize(("before", "after"), [("", "| cat"), ("GEMINI_CLI=1", "")])
def test_a_pipeline_or_an_agent_gets_no_terminal(shell, before, after):
    shell.type(f"{before} pulse run -- sh -c 'test -t 1; echo code=$?' {after}\n")
    assert shell.shows("code=1")


def test_ctrl_z_suspends_the_run_and_the_shell_has_its_keys_until_fg(shell):
    shell.type("pulse run -- sh -c 'echo $$ >draft; mv draft pid; read x; echo got $x'\n")
    command = job()
    eventually(shell.gives_keys_away)
    shell.type("\x1a")
    shell.shows("Stopped")
    assert command.status() == psutil.STATUS_STOPPED
    shell.type("bg\n")
    eventually(lambda: command.status() != psutil.STATUS_STOPPED)
    shell.type("echo mine$((1+1)); fg\n")
    shell.shows("mine2")
    eventually(shell.gives_keys_away)
    shell.type("this\r")
    assert shell.shows("got this")


@pytest.mark.parametrize("streams", ["", ">log 2>&1"])
def test_ctrl_c_stops_the_calling_script_and_is_not_retried(shell, streams):
    script = f"pulse run --attempts 2 -- {STAYS} {streams}; touch later; true"
    shell.type(f"bash -c {shlex.quote(script)}\n")
    command = job()
    eventually(lambda: command.name() == "sleep" and (streams or shell.gives_keys_away()))
    shell.type("\x03")
    eventually(shell.has_prompt)
    assert not Path("later").exists()
    assert not shell.gives_keys_away()


@pytest.mark.slow
def test_ctrl_c_stops_a_script_that_waits_for_a_service(shell):
    script = f"pulse start --ready-log never -- {STAYS} >log 2>&1; touch later; true"
    shell.type(f"bash -c {shlex.quote(script)}\n")
    job()
    shell.type("\x03")
    eventually(shell.has_prompt)
    assert not Path("later").exists()


def test_a_setting_that_is_not_understood_is_refused(pulse):
    Path("pulse.toml").write_text("pty = true\n")
    done = pulse("run", "--", "true")
    assert done.returncode == 2
    assert '"auto" or "off"' in done.stderr


def test_a_password_can_be_typed_while_stdout_goes_to_a_file(shell):
    job = "echo asking >&2; touch up; read x </dev/tty; echo $x"
    shell.type(f"pulse run -- sh -c '{job}' >out; touch over\n")
    eventually(Path("up").exists)
    shell.type("this\r")
    eventually(Path("over").exists)
    assert Path("out").read_bytes() == b"this\n"


@pytest.mark.slow
def test_runs_that_overlap_leave_the_terminal_as_it_was(shell):
    until = "timeout 60 sh -c 'until [ -e {} ]; do sleep 0.05; done'".format
    script = (
        f"{{ pulse run -- {until('second')} <&9; touch first-over; }} &\n"
        f"{until('go')}\n"
        f'pulse run -- sh -c "touch second; {until("first-over")}"\n'
    )
    Path("both.sh").write_text(f"exec 9<&0\n{script}wait; touch over\n")
    shell.type("bash both.sh\n")
    eventually(shell.gives_keys_away)
    Path("go").touch()
    eventually(Path("over").exists, 60)
    assert not shell.gives_keys_away()
