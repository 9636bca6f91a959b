"""`pulse agents`. How each file is edited is in tests/pulse/agents."""

import os
from pathlib import Path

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
    assert [file["action"] for file in done["files"]] == ["update", "create"]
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
