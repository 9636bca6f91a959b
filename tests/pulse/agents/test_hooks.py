"""Each host's events and answers, in the shapes that its documents give."""

import json
import os
import shlex
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pulse.agents import failures, hooks
from pulse.agents.hosts import CLAUDE, CODEX, CURSOR, GEMINI, typed_text
from pulse.base.workspace import Workspace
from pulse.runs import shell_store, strikes

HOSTS = (CLAUDE, CODEX, GEMINI, CURSOR)
each_host = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)
STEPS, ERROR = "Compiling src/unit.c\n" * 2000, "src/db.c:41:7: error: unknown type name 'sizet'\n"
BURIED = STEPS + ERROR + STEPS


@pytest.fixture(autouse=True)
def usual_timeouts(monkeypatch):
    for name in ("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS"):
        monkeypatch.delenv(name, raising=False)


def event(host, moment, **fields):
    name = next(name for name, its in host.events.items() if its == moment)
    if host is CURSOR:
        common = {"conversation_id": "s", "cursor_version": "3.1", "cwd": ""}
        return {"hook_event_name": name, "workspace_roots": [os.getcwd()], **common, **fields}
    return {"hook_event_name": name, "session_id": "s", "cwd": os.getcwd(), **fields}


def call(host, command, moment="before", fields=None, **arguments):
    tool = {"tool_name": host.shell_tools[0], "tool_input": {"command": command, **arguments}}
    return event(host, moment, **tool, **fields or {})


def ended(host, command, code, text="", **fields):
    if host is CLAUDE and code:
        return call(host, command, "failed", {"error": f"Exit code {code}\n{text}", **fields})
    status = f"Exit Code: {code}\n" if code else ""
    report = f"Output: {text}\n{status}Process Group PGID: {os.urandom(1)[0]}"
    said = {
        "claude": {"tool_response": {"stdout": text, "stderr": "", "interrupted": False}},
        "codex": {"tool_response": f"Exit code: {code}\nWall time: 1 seconds\nOutput:\n{text}"},
        "gemini": {"tool_response": {"llmContent": f"<untrusted>\n{report}\n</untrusted>"}},
        "cursor": {"tool_output": json.dumps({"exitCode": code, "stdout": text})},
    }
    return call(host, command, "after", said[host.name] | fields)


def note(reply):
    specific = reply.get("hookSpecificOutput", {})
    return specific.get("additionalContext") or reply.get("additional_context", "")


def rewritten(reply):
    specific = reply.get("hookSpecificOutput", {})
    return specific.get("updatedInput") or specific.get("tool_input") or reply.get("updated_input")


def counts():
    return [tally.strikes for tally in tallies()]


def tallies():
    project = Workspace.find()
    return strikes.read_all(project)[0] + strikes.read_all(shell_store.of(project))[0]


@pytest.mark.parametrize("host", [CLAUDE, GEMINI, CURSOR], ids=lambda host: host.name)
def test_a_command_that_would_not_return_is_denied_with_its_cure(host):
    why = (
        "pulse: not run, because it would not return.\n"
        "foreground-server: npm run dev keeps running until it is stopped\n"
        "Run this instead:\ncd web && pulse start --name dev --any-port -- npm run dev"
    )
    nested = {"hookEventName": "PreToolUse", "permissionDecision": "deny"}
    expected = {
        "gemini": {"decision": "deny", "reason": why},
        "cursor": {"permission": "deny", "user_message": why, "agent_message": why},
    }.get(host.name, {"hookSpecificOutput": nested | {"permissionDecisionReason": why}})
    assert hooks.respond(host, call(host, "cd web && npm run dev"), wrap=True) == expected


@each_host
@pytest.mark.parametrize(
    "command",
    ["ls", "git log -3", "pulse run -- pytest", "echo 'npm run dev'", "sleep 30", "npm ci"],
)
def test_a_harmless_command_gets_no_answer_and_leaves_no_trace(host, command):
    assert hooks.respond(host, call(host, command), wrap=True) == {}
    assert hooks.respond(host, ended(host, command, 0)) == {}
    assert os.listdir() == []


@each_host
def test_a_warning_reaches_the_model_once_in_a_session_and_a_test_run_gets_none(host):
    def replies(command):
        return [
            hooks.respond(host, each) for each in (call(host, command), ended(host, command, 0))
        ]

    assert replies("pytest") == [{}, {}]
    (said,) = filter(None, map(note, heard := replies("find /") + replies("find /usr")))
    assert "--tail 40" in said and said.endswith(" -- find /")
    assert "permission" not in json.dumps(heard)
    assert os.listdir() == []


def test_no_note_holds_a_command_that_gemini_would_garble():
    said = note(hooks.respond(GEMINI, ended(GEMINI, "find / 2>/dev/null", 0)))
    assert "print a great deal" in said
    assert ">" not in said


@pytest.mark.parametrize(
    ("command", "denied_by"),
    [
        ("python -m pdb app.py", [GEMINI]),
        ("wc -l <list; python", [CLAUDE, GEMINI]),
        ("npm run dev", [CLAUDE, GEMINI]),
        ("npm run dev &", [GEMINI]),
        ("yes", [CLAUDE, CODEX, GEMINI]),
        ("echo 'it is", []),
    ],
)
def test_only_what_would_not_return_on_that_host_is_denied(command, denied_by, monkeypatch):
    monkeypatch.setenv("PULSE_SHELL", "bash")  # On Windows some hosts use PowerShell.
    replies = {host: hooks.respond(host, call(host, command)) for host in (CLAUDE, CODEX, GEMINI)}
    assert [host for host, reply in replies.items() if "deny" in str(reply)] == denied_by


def test_what_codex_may_type_at_is_not_wrapped():
    assert hooks.respond(CODEX, call(CODEX, "pytest --pdb"), wrap=True) == {}


def test_copilot_is_heard_through_claudes_hook(project):
    own = {"timestamp": "2026-01-01T00:00:00Z"}
    assert "deny" in str(hooks.respond(CLAUDE, call(CLAUDE, "vite", fields=own)))
    assert hooks.respond(CLAUDE, call(CLAUDE, "vite", fields=own, mode="async")) == {}
    (saved := project / "saved.txt").write_text(BURIED)
    text = f"Output too large to read at once (9 KB). Saved to: {saved}\n<shellId: 0 exit code 2>"
    own["tool_result"] = {"text_result_for_llm": text}
    assert "sizet" in hooks.respond(CLAUDE, call(CLAUDE, "make", "after", own))["additionalContext"]
    assert saved.read_text() == BURIED


def test_a_cause_is_passed_on_only_if_the_host_cut_it_out():
    assert "sizet" in note(hooks.respond(GEMINI, ended(GEMINI, "./a", 1, BURIED)))
    assert hooks.respond(GEMINI, ended(GEMINI, "./b", 1, STEPS * 2 + ERROR)) == {}
    assert hooks.respond(GEMINI, ended(GEMINI, "./c", 0, BURIED)) == {}


@pytest.mark.parametrize("text", ["ls", "echo 'a' && eval 'b' < /dev/null\n)\nls \"$x\""])
def test_the_typed_text_is_found_inside_a_hosts_line(text):
    claude = f"source x || true && eval {shlex.quote(text)} < /dev/null && pwd -P >| /tmp/cwd"
    gemini = f"_bgpids_file=/tmp/a\n(\n  trap 'jobs -p' EXIT\n{text}\n)\n__code=$?\nexit $__code"
    assert typed_text(claude) == typed_text(gemini) == typed_text(text) == text


@pytest.mark.parametrize(
    ("host", "key"), [(CLAUDE, "run_in_background"), (GEMINI, "is_background")]
)
def test_what_the_host_runs_in_the_background_is_left_alone(host, key):
    for command in ("npm run dev", "pytest"):
        assert hooks.respond(host, call(host, command, **{key: True}), wrap=True) == {}


def test_claudes_powershell_tool_is_judged_as_powershell():
    asked = call(CLAUDE, "Get-Content app.log -Wait") | {"tool_name": "PowerShell"}
    assert "follow-mode" in json.dumps(hooks.respond(CLAUDE, asked))


def test_the_projects_rules_are_those_of_the_folder_that_the_command_runs_in(project):
    (project / "api").mkdir()
    (project / "api/pulse.toml").write_text('[guard]\nlong_running = ["./kiosk"]')
    assert hooks.respond(GEMINI, call(GEMINI, "./kiosk")) == {}
    assert hooks.respond(GEMINI, call(GEMINI, "./kiosk", dir_path="api"))["decision"] == "deny"


def test_a_denial_is_short_however_long_the_command():
    reply = hooks.respond(GEMINI, call(GEMINI, "npm run dev\n" * 500))
    assert "and 497 more" in reply["reason"]
    assert len(reply["reason"]) < 1000


@each_host
def test_wrapping_splices_keeps_the_other_keys_and_grants_nothing(host):
    asked = call(host, "cd api  &&  pytest -x", description="Test", timeout=300_000)
    reply = hooks.respond(host, asked, wrap=True)
    seconds = {CLAUDE: 890, CODEX: 3590}.get(host, 290)
    tail = "" if host is GEMINI else " --tail 40"  # It ends a command that shows nothing.
    command = (
        f"cd api  &&  pulse run --yield {seconds} --stuck 15{tail} --strikes refuse -- pytest -x"
    )
    assert rewritten(reply) == {"command": command, "description": "Test", "timeout": 300_000}
    assert ('"allow"' in json.dumps(reply)) == (host is CODEX)
    assert hooks.respond(host, call(host, command), wrap=True) == {}


@pytest.mark.parametrize(
    "command", ["pytest | tail", "pytest > out", "make 2>&1", "x=$(make)", "curl localhost"]
)
def test_wrapping_leaves_pipes_redirects_substitutions_and_other_commands_alone(command):
    assert not rewritten(hooks.respond(CLAUDE, call(CLAUDE, command), wrap=True))


def test_nothing_is_wrapped_unasked_or_for_a_shell_that_has_no_pulse(monkeypatch):
    assert not rewritten(hooks.respond(CLAUDE, call(CLAUDE, "make")))
    monkeypatch.setenv("PATH", os.getcwd())
    assert not rewritten(hooks.respond(CLAUDE, call(CLAUDE, "make"), wrap=True))


@pytest.mark.parametrize(
    ("asked", "variables", "seconds"),
    [
        (None, {}, 110),
        ("soon", {}, 110),
        (3_600_000, {}, 590),
        (None, {"BASH_DEFAULT_TIMEOUT_MS": "60000"}, 50),
        (400_000, {"BASH_MAX_TIMEOUT_MS": "200000"}, 190),
    ],
)
def test_a_job_is_handed_back_only_when_claude_would_end_it(monkeypatch, asked, variables, seconds):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    reply = hooks.respond(CLAUDE, call(CLAUDE, "make", timeout=asked), wrap=True)
    assert f"--yield {seconds + 600} " in rewritten(reply)["command"]


@pytest.mark.parametrize("host", [CLAUDE, GEMINI, CURSOR], ids=lambda host: host.name)
def test_only_a_whole_read_of_a_large_text_is_warned_about(host, project):
    (project / "big.log").write_text("a line\n" * 5000)
    (project / "small.py").write_text("pass\n")
    (project / "paper.pdf").write_bytes(b"%PDF\0\1\2" * 50_000)

    def read(name, **part):
        tool = {"tool_name": host.read_tools[0], "tool_input": {"file_path": name, **part}}
        return hooks.respond(host, event(host, "before" if host.early_notes else "after", **tool))

    reply = read(str(project / "big.log"))
    assert "5,000 lines" in note(reply)
    assert "pulse budget digest big.log" in note(reply)
    assert "permission" not in json.dumps(reply)
    assert read("big.log", limit=50) == read("big.log", start_line=0) == {}
    assert read("small.py") == read("paper.pdf") == read("missing") == read(".") == {}


@each_host
def test_the_third_like_failure_is_called_and_a_success_clears_it(host):
    texts = [f"KeyError: 'id' after {seconds}s" for seconds in (0.3, 1.2, 0.9)]
    for text in texts[:2]:
        assert hooks.respond(host, ended(host, "./check", 1, text)) == {}
    assert os.listdir() == []
    said = note(hooks.respond(host, ended(host, "./check", 1, texts[2])))
    assert "failed 3 times" in said
    assert "pulse strikes --choice" in said
    assert [tally.strikes for tally in strikes.read_all(Workspace.find())[0]] == counts() == [3]
    hooks.respond(host, ended(host, "./check", 0))
    assert counts() == []


def test_a_failure_counts_when_a_pipe_or_the_host_hides_its_exit_code(monkeypatch):
    monkeypatch.setenv("PULSE_SHELL", "bash")  # On Windows some hosts use PowerShell.
    failed = "--- FAIL: TestTotal (0.00s)\nFAIL"
    for command in ("go test 2>&1 | tail -20", "go test | grep -E 'ok|FAIL' | head"):
        hooks.respond(CLAUDE, ended(CLAUDE, command, 0, failed))
    hooks.respond(CLAUDE, ended(CLAUDE, "cat old.txt | tail", 0, failed))
    assert counts() == [2]
    assert note(hooks.respond(CODEX, call(CODEX, "go test", "after", {"tool_response": failed})))
    hooks.respond(CLAUDE, ended(CLAUDE, "go test | tail", 0, "ok, 0 failed"))
    assert counts() == []


def test_a_long_output_is_compared_by_what_failed():
    for error, expected in (("KeyError: 'a'", 1), ("KeyError: 'a'", 2), ("OSError: full", 1)):
        text = "ok\n" * 40 + error + "\nfine" * 40
        hooks.respond(CLAUDE, ended(CLAUDE, "./check", 1, text))
        assert counts() == [expected]


def test_what_is_no_failure_of_ours_to_count_is_not_counted():
    denied = {"error_message": "no", "failure_type": "permission_denied"}
    for host, payload in [
        (CLAUDE, ended(CLAUDE, "cd a && .venv/bin/pulse run -- make", 2)),
        (CLAUDE, ended(CLAUDE, "pulse wait train --timeout 5", 75)),
        (CLAUDE, ended(CLAUDE, "make", 2, "pulse: failed after 2s (exit 2)\n  log: x")),
        (CLAUDE, ended(CLAUDE, "make", 130, is_interrupt=True)),
        (CLAUDE, ended(CLAUDE, "grep absent notes", 1)),
        (CURSOR, call(CURSOR, "make", "failed", denied)),
        (CODEX, call(CODEX, "make", "after", {"tool_response": "Error 2"})),
    ]:
        hooks.respond(host, payload)
        assert counts() == [], payload
    Path("pulse.toml").write_text('strikes = "off"')
    hooks.respond(CLAUDE, ended(CLAUDE, "make", 2, "no rule"))
    assert counts() == []


def test_one_call_is_one_strike_however_many_hooks_see_it():
    for call_id in ("a", "a", "b", "b"):
        hooks.respond(CLAUDE, ended(CLAUDE, "make", 2, "no rule", tool_use_id=call_id))
    assert counts() == [2]


def test_counts_of_commands_that_are_never_typed_again_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(failures, "_COUNTS_KEPT", 2)
    for number in range(5):
        hooks.respond(CLAUDE, ended(CLAUDE, f"cat {number}", 1, "no such file"))
    assert [tally.subject.command for tally in tallies()] == ["cat 3", "cat 4"]


def test_cursors_older_event_can_deny_and_cannot_wrap():
    older = {"hook_event_name": "beforeShellExecution"}
    assert hooks.respond(CURSOR, older | {"command": "npm run dev"})["permission"] == "deny"
    assert hooks.respond(CURSOR, older | {"command": "make"}, wrap=True) == {}


def test_claudes_hook_answers_cursor_unless_cursor_has_its_own():
    asked = call(CURSOR, "npm run dev")
    assert hooks.respond(CLAUDE, asked)["permission"] == "deny"
    os.mkdir(".cursor")
    Path(".cursor/hooks.json").write_text('{"hooks": {"stop": [{"command": "pulse hook cursor"}]}}')
    assert hooks.respond(CLAUDE, asked) == {}
    assert hooks.respond(CURSOR, asked)["permission"] == "deny"


@each_host
def test_a_session_begins_with_the_briefing_if_there_is_one(host):
    began = event(host, "start", source="compact")
    assert hooks.respond(host, began) == {}
    os.mkdir("work")
    Path("work/STATE.md").write_text("## Goal\nShip it\n\n## Next\n- Write the docs\n")
    assert note(hooks.respond(host, began)).endswith("goal: Ship it\nto do: Write the docs")


junk = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "ls", "{", "é"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["command", "timeout", "llmContent", "exitCode"]), inner)
    ),
    max_leaves=4,
)
keys = ["tool_input", "tool_response", "tool_output", "error", "session_id", "tool_use_id"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(HOSTS), st.data(), st.dictionaries(st.sampled_from(keys), junk))
def test_a_field_of_any_type_never_denies_or_crashes(host, data, fields):
    moment = data.draw(st.sampled_from(list(host.events.values())))
    assert "deny" not in json.dumps(hooks.respond(host, call(host, "ls", moment) | fields))
