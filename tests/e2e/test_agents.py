"""`pulse agents`. How each file is edited is in tests/pulse/agents."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import git


def test_a_dry_run_then_install_status_and_uninstall_from_a_subfolder(pulse, project):
    git("init", "-q")
    (project / "src").mkdir()
    (project / ".claude").mkdir()
    (settings := project / ".claude/settings.json").write_text(
        own := '{\n  "apiKeyHelper": "echo hush"\n}\n'
    )
    os.chdir("src")

    shown = pulse("agents", "install", "claude", "--dry-run").stdout
    assert '"command": "pulse hook claude"' in shown
    assert "hush" not in shown
    assert (settings.read_text(), os.listdir(settings.parent)) == (own, ["settings.json"])

    done = pulse.json("agents", "install", "claude")
    assert [file["action"] for file in done["files"]] == ["update", "create", "create"]
    assert not pulse.json("agents", "install", "claude")["changed"]
    here = pulse.json("agents", "status", "claude")["hosts"][0]
    assert (here["scope"], here["state"], here["wrap"]) == ("project", "installed", False)

    assert pulse("agents", "uninstall", "claude").returncode == 0
    assert (settings.read_text(), os.listdir(settings.parent)) == (own, ["settings.json"])


def test_bad_input_gets_one_line(pulse):
    unknown = pulse("agents", "install", "emacs")
    assert (unknown.returncode, unknown.stderr.count("\n")) == (2, 1)
    Path(".codex/hooks.json").mkdir(parents=True)
    blocked = pulse("agents", "install", "codex")
    assert (blocked.returncode, blocked.stderr.count("\n")) == (1, 1)
    assert "hooks.json" in blocked.stderr


#: Says whether pulse-shell stands between the caller and the command.
ROUTED = "ps -ww -o args= -p $PPID | grep -q 'pulse-shel[l]' && echo routed || echo direct"
GEMINI_CALL = f"_bgpids_file=x\n(\n  trap : EXIT\n{ROUTED}\n)\n__code=$?\nexit $__code"
posix = pytest.mark.skipif(os.name == "nt", reason="--shell is for bash and zsh")


def output_of(*words, **variables):
    env = os.environ | variables
    done = subprocess.run(words, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return done.stdout + done.stderr


@posix
def test_only_a_tool_call_is_routed_through_bash_env_and_only_where_pulse_is(pulse):
    pulse("agents", "install", "gemini", "--shell")
    setting = {"BASH_ENV": Path(".gemini/.env").read_text().split("'")[1]}
    assert output_of("bash", "-c", GEMINI_CALL, **setting) == "routed\n"
    assert output_of("bash", "-c", ROUTED, **setting, CODEX_TOOL_CALL_ID="1") == "routed\n"
    assert output_of("bash", "-c", ROUTED, **setting) == "direct\n"
    assert output_of("bash", "-c", GEMINI_CALL, **setting, PATH=os.defpath) == "direct\n"
    assert output_of("pulse-agent-shell", "-c", ROUTED, SHELL="/bin/fish") == "routed\n"


@posix
def test_claudes_session_is_routed_once_however_many_hooks_ask(pulse, monkeypatch, tmp_path):
    monkeypatch.setenv("CLAUDE_ENV_FILE", str(file := tmp_path / "session.sh"))
    for _ in range(2):
        pulse("hook", "claude", "--shell", input=json.dumps({"hook_event_name": "SessionStart"}))
    line = f"true && {file.read_text()}: && {ROUTED}; env | grep PULSE_ROUTED"
    assert output_of("bash", "-c", line) == "routed\n"


@pytest.mark.slow
@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("zsh"), reason="needs Linux and zsh"
)
def test_a_deadlock_is_ended_under_zsh_too():
    code = "import threading; lock = threading.Lock(); lock.acquire(); lock.acquire()"
    shell = ("timeout", "60", "pulse-agent-shell", "-c", f"python -c '{code}'; true")
    assert "(exit 125)" in output_of(*shell, SHELL=shutil.which("zsh"), PULSE_STUCK="1")
