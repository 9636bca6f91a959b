"""`pulse hook`, as a host calls it. What it says to each host is in tests/pulse/agents."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import eventually, python


def shell_call(command, name="PreToolUse", **fields):
    tool = {"tool_name": "Bash", "tool_input": {"command": command}}
    return json.dumps({"hook_event_name": name, "cwd": os.getcwd(), **tool, **fields})


def test_it_answers_on_stdout_and_exits_0(pulse):
    denied = pulse("hook", "claude", input="\ufeff" + shell_call("tail -f app.log") + "\r\n")
    assert denied.returncode == 0
    assert json.loads(denied.stdout)["hookSpecificOutput"]["permissionDecision"] == "deny"
    quiet = pulse("hook", "claude", input=shell_call("ls"))
    assert (quiet.returncode, quiet.stdout, quiet.stderr) == (0, "", "")
    assert pulse.json("hook", "claude", input=shell_call("ls")) == {}
    assert pulse("hook", "cursor", input="garbage").stdout == "{}\n"


def test_the_hook_before_a_command_loads_nothing_heavy(pulse):
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    traced = pulse("hook", "claude", input=shell_call("git status"), env=env)
    loaded = {line.rpartition("|")[2].strip() for line in traced.stderr.splitlines()}
    assert "guard.judge" in loaded
    assert not loaded & {"typing", "subprocess", "importlib.resources", "pulse.runs.records"}


@pytest.mark.parametrize(
    "data", ["", "{", "[1]", "[" * 100_000, shell_call("vim " + "x" * 2_000_000)], ids=range(5)
)
def test_input_that_it_does_not_understand_lets_the_command_through(pulse, data):
    done = pulse("hook", "claude", input=data)
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr.count("\n") <= 1


def test_broken_settings_are_reported_and_block_nothing(pulse):
    Path("pulse.toml").write_text("timeout = = 5")
    done = pulse("hook", "claude", input=shell_call("npm run dev"))
    assert (done.returncode, done.stdout) == (0, "")
    assert "pulse.toml" in done.stderr


@pytest.mark.parametrize("words", [["vim", "--json"], ["claude", "--from-the-future"]])
def test_a_usage_error_is_not_the_exit_code_that_blocks(pulse, words):
    done = pulse("hook", *words, input=shell_call("ls"))
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("pulse: ")


def test_nothing_slow_is_loaded_before_a_command():
    command = [sys.executable, "-X", "importtime", "-m", "pulse", "hook", "claude", "--wrap"]
    done = subprocess.run(command, input=shell_call("pytest"), capture_output=True, text=True)
    assert "updatedInput" in done.stdout
    after_start = done.stderr.partition("| site\n")[2]
    loaded = {line.rpartition("|")[2].strip() for line in after_start.splitlines()}
    assert "guard" in loaded
    assert not loaded & {"typer", "rich", "psutil", "mcp", "subprocess", "pathlib", "dataclasses"}


@pytest.mark.skipif(os.name == "nt", reason="the line is for sh")
def test_a_wrapped_command_runs_and_shares_its_count_with_the_bare_one(pulse, project):
    (project / "test_it.py").write_text("def test_it(): pass")
    line = "pytest -q -p no:hypothesispytest test_it.py"
    pulse("run", "--", "true")  # Until pulse has a folder here, early strikes are kept elsewhere.
    pulse("hook", "claude", input=shell_call(line, "PostToolUseFailure", error="Exit code 1\nno"))
    assert pulse.json("strikes")["strikes"][0]["command"] == line
    reply = json.loads(pulse("hook", "claude", "--wrap", input=shell_call(line)).stdout)
    wrapped = reply["hookSpecificOutput"]["updatedInput"]["command"]
    assert "1 passed" in subprocess.run(wrapped, shell=True, capture_output=True, text=True).stdout
    assert pulse.json("strikes")["strikes"] == []


def test_a_stopping_agent_is_told_once_about_each_service(pulse):
    def stop(host="claude", name="Stop", **fields):
        event = json.dumps({"hook_event_name": name, "session_id": "one", **fields})
        return pulse.json("hook", host, input=event)

    run = pulse.json("start", "--", *python("import time; time.sleep(60)"))["run"]
    try:
        assert stop(stop_hook_active=True) == stop("cursor", "stop", status="aborted") == {}
        told = stop()
        assert told["decision"] == "block"
        assert f"pulse stop {run}" in told["reason"]
        assert stop() == {}
        assert stop("gemini", "AfterAgent", session_id="two")["decision"] == "deny"
        assert run in stop("cursor", "stop", session_id="3", status="completed")["followup_message"]
    finally:
        pulse("stop", run)
    assert stop(session_id="four") == {}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a deadlock")
def test_a_hang_in_the_hosts_background_is_explained_and_named_at_a_stop(pulse, project):
    code = (
        "import signal, threading; signal.alarm(80); l = threading.Lock(); l.acquire(); l.acquire()"
    )
    task = f"task{os.getpid()}"
    with open(output := project / f"{task}.output", "w") as file:
        hung = subprocess.Popen(python(code), stdout=file)
    response = {"backgroundTaskId": task, "backgroundOutputPath": str(output)}
    moved = shell_call("./sync", "PostToolUse", tool_response=response)
    stop = json.dumps({"hook_event_name": "Stop", "background_tasks": [{"id": task}]})
    try:
        eventually(lambda: "deadlock" in pulse("hook", "claude", input=moved).stdout)
        eventually(lambda: f"{task} is stuck" in pulse("hook", "claude", input=stop).stdout)
        assert pulse("hook", "claude", input=stop).stdout == ""
    finally:
        hung.kill()
        hung.wait()
    assert os.listdir() == [output.name]


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="pulse-shell is for POSIX")
def test_a_long_failure_under_pulse_shell_keeps_its_cause_and_counts(pulse):
    line = "seq 3000; echo 'db.c:4:7: error: no sizet'; seq 3000; exit 2"
    for _ in range(3):
        done = subprocess.run(["pulse-shell", "-c", line], capture_output=True, text=True)
        text = f"Output: {done.stdout}{done.stderr}Exit Code: 2"
        tool = {"tool_name": "run_shell_command", "tool_response": {"llmContent": text}}
        said = pulse("hook", "gemini", input=shell_call(line, "AfterTool", **tool)).stdout
    assert "failed 3 times" in said
    cut = shell_call(line, "PostToolUseFailure", error=f"Exit code 2\n{done.stdout[:10_000]}")
    assert "db.c:4" in pulse("hook", "claude", input=cut).stdout
