import codecs
import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from pulse.agents import installation
from pulse.agents.hosts import CLAUDE, CODEX, CURSOR, GEMINI, HOSTS, OPENCODE
from pulse.agents.installation import Site
from pulse.base.errors import PulseError

THEIRS = {"type": "command", "command": "./lint.sh"}
SETTINGS = json.dumps(
    {"env": {"NAME": "Zoë"}, "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [THEIRS]}]}},
    indent=4,
    ensure_ascii=False,
)


@pytest.fixture(autouse=True)
def usual_folders(monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)


def site_with(data, host=CLAUDE, user=False):
    site = Site.here(host, user=user)
    Path(site.settings).parent.mkdir()
    Path(site.settings).write_bytes(data if isinstance(data, bytes) else data.encode())
    return site, Path(site.settings)


def install(site, wrap=False, shell=False):
    installation.carry_out(site, plan := installation.plan_install(site, wrap=wrap, shell=shell))
    return plan


def uninstall(site):
    installation.carry_out(site, plan := installation.plan_uninstall(site))
    return plan


@pytest.mark.parametrize("host", HOSTS.values(), ids=HOSTS)
@pytest.mark.parametrize("user", [False, True])
def test_installing_twice_changes_nothing_and_uninstalling_leaves_nothing(host, user):
    site = Site.here(host, user=user)
    shell = host is not CURSOR and os.name != "nt"
    assert {change.action for change in install(site, shell=shell).changes} == {"create"}
    assert {change.action for change in install(site, shell=shell).changes} == {"keep"}
    found = installation.status(site)
    assert (found["state"] == "installed", found["shell"]) == (bool(shell or host.events), shell)
    uninstall(site)
    assert os.listdir() == os.listdir(Path.home()) == []
    assert {change.action for change in uninstall(site).changes} == {"keep"}


@pytest.mark.parametrize(
    "data",
    [
        SETTINGS.encode(),
        codecs.BOM_UTF8 + SETTINGS.replace("\n", "\r\n").encode() + b"\r\n",
        SETTINGS.encode("utf-16"),
        SETTINGS.encode("cp1252"),
        SETTINGS.replace("    ", "\t").encode() + b"  \n\n",
        b'// mine\n{\n  "model": "x", /* fast */\n}\n',
        b'{"model":"x"}',
    ],
    ids=["plain", "bom-crlf", "utf-16", "cp1252", "tabs", "comments", "one-line"],
)
def test_settings_as_people_save_them_come_back_byte_for_byte(data):
    site, file = site_with(data)
    file.chmod(0o600)
    mode = file.stat().st_mode
    install(site)
    assert installation.status(site)["state"] == "installed"
    remaining = iter(file.read_bytes())
    assert all(byte in remaining for byte in data), "only additions"
    uninstall(site)
    assert (file.read_bytes(), file.stat().st_mode) == (data, mode)


def test_an_entry_written_by_hand_is_taken_over_and_its_neighbours_are_not():
    chained = {"type": "command", "command": "./audit && pulse hook claude"}
    ours = {"type": "command", "command": "/opt/bin/pulse hook claude", "timeout": 3}
    hooks = {
        "PreToolUse": [{"matcher": "Bash", "hooks": [ours, THEIRS]}],
        "Stop": [{"hooks": [ours, chained]}],
    }
    site, file = site_with(json.dumps({"hooks": hooks}, indent=2))
    assert installation.status(site)["state"] == "partial"
    install(site, wrap=True)
    found = json.loads(file.read_text())["hooks"]
    assert [group["matcher"] for group in found["PreToolUse"]] == ["Bash", "Bash|PowerShell|Read"]
    assert found["Stop"] == [{"hooks": [ours | {"command": "pulse hook claude --wrap"}, chained]}]
    assert installation.status(site)["wrap"]
    uninstall(site)
    assert json.loads(file.read_text())["hooks"] == {
        "PreToolUse": [{"matcher": "Bash", "hooks": [THEIRS]}],
        "Stop": [{"hooks": [chained]}],
    }


@pytest.mark.parametrize(
    ("host", "text", "complaint"),
    [
        (CLAUDE, '{\n"a": 1 "b"}', "line 2"),
        (CLAUDE, "[]", "an object"),
        (CODEX, '{"hooks": []}', '"hooks" should be an object'),
        (GEMINI, '{"hooks": {"BeforeTool": {}}}', "should be a list"),
        (CURSOR, '{"version": 2, "hooks": {}}', "version 2"),
    ],
)
def test_settings_that_cannot_be_understood_are_refused_and_kept(host, text, complaint):
    site, file = site_with(text, host)
    with pytest.raises(PulseError, match=complaint):
        install(site)
    assert (file.read_text(), os.listdir()) == (text, [f".{host.name}"])
    assert installation.status(site)["state"] == "unknown"


def test_a_link_is_followed_at_home_and_never_in_a_project(tmp_path):
    (dotfiles := tmp_path / "dotfiles").mkdir()
    (real := dotfiles / "settings.json").write_text(SETTINGS, "utf-8")
    os.symlink(dotfiles, ".claude")
    with pytest.raises(PulseError, match="symbolic link"):
        install(Site.here(CLAUDE, user=False))
    os.symlink(dotfiles, ".agents")
    assert "symbolic link" in install(Site.here(CODEX, user=False)).notes[0]
    assert (os.listdir(dotfiles), real.read_text("utf-8")) == (["settings.json"], SETTINGS)

    site, link = site_with("", user=True)
    link.unlink()
    link.symlink_to(real)
    install(site)
    assert link.is_symlink()
    assert "pulse hook claude" in real.read_text("utf-8")


def test_a_moved_settings_folder_is_found(monkeypatch, tmp_path):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "elsewhere"))
    install(Site.here(CLAUDE, user=True))
    assert sorted(os.listdir(tmp_path / "elsewhere")) == ["settings.json", "skills"]


def test_a_skill_stays_while_another_host_uses_it_or_once_it_is_edited():
    codex, gemini = (Site.here(host, user=False) for host in (CODEX, GEMINI))
    install(codex)
    install(gemini)
    assert "Gemini CLI uses it" in uninstall(codex).notes[0]
    skill = Path(gemini.skill)
    skill.write_text(edited := skill.read_text() + "Our own rule.\n")
    assert "kept" in install(gemini).notes[0]
    uninstall(gemini)
    assert skill.read_text() == edited


posix = pytest.mark.skipif(os.name == "nt", reason="--shell is for bash and zsh")


@posix
@pytest.mark.parametrize(
    "text",
    [
        '# mine\r\nmodel = "x"\r\n',
        '[shell_environment_policy]\ninherit = "core"\n\n[other]\nset = {}\n',
        '[shell_environment_policy]\nset = { CI = "1" }\n',
        "[shell_environment_policy]\nset = {}\n",
        '[shell_environment_policy]\nset.CI = "1"\n',
        '[shell_environment_policy.set]  # mine\nCI = "1"\n',
    ],
)
def test_codexs_variable_joins_a_table_however_it_is_spelt(text):
    os.mkdir(".codex")
    (file := Path(".codex/config.toml")).write_bytes(text.encode())
    install(site := Site.here(CODEX, user=False), shell=True)
    assert "BASH_ENV" in tomllib.loads(file.read_text())["shell_environment_policy"]["set"]
    install(site)
    assert file.read_bytes() == text.encode()


@posix
@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        (CODEX, ".codex/config.toml", 'shell_environment_policy.set.BASH_ENV = "mine"'),
        (CODEX, ".codex/config.toml", "model = = 1"),
        (GEMINI, ".gemini/.env", "export BASH_ENV=mine"),
        (OPENCODE, "opencode.jsonc", '{"shell": "zsh"}'),
    ],
)
def test_a_shell_setting_of_the_users_own_is_never_replaced(host, name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    with pytest.raises(PulseError, match="left as it is"):
        install(Site.here(host, user=False), shell=True)
    assert (Path(name).read_text(), len(os.listdir())) == (text, 1)


@posix
def test_geminis_one_env_file_is_never_hidden_by_a_new_one():
    (own := Path.home() / ".gemini/.env").parent.mkdir()
    own.write_text(key := "GEMINI_API_KEY=made-up\n")
    site, user = Site.here(GEMINI, user=False), Site.here(GEMINI, user=True)
    assert "other projects" in install(site, shell=True).notes[-1]
    assert "BASH_ENV" in own.read_text()
    assert not os.path.exists(".gemini/.env")
    install(user, shell=True)
    uninstall(site)
    assert installation.status(user)["shell"]
    uninstall(user)
    assert own.read_text() == key


def test_the_skill_of_an_earlier_release_is_replaced(monkeypatch):
    install(site := Site.here(CLAUDE, user=False))
    Path(site.skill).write_bytes(b"old")
    monkeypatch.setattr(installation, "_OLD_SKILLS", [installation._checksum(b"old")])
    install(site)
    assert "references/playbook.md" in Path(site.skill).read_text()
    assert Path(site.skill).with_name("references").joinpath("playbook.md").stat().st_size


def test_the_skill_keeps_to_the_agent_skills_format():
    install(site := Site.here(CLAUDE, user=False))
    skill = Path(site.skill)
    _, head, body = skill.read_text().split("---\n", 2)
    fields = dict(line.split(": ") for line in head.splitlines())
    assert fields.keys() == {"name", "description"}
    assert fields["name"] == skill.parent.name
    assert len(fields["description"]) <= 1024
    assert body.count("\n") < 100
    runs = re.findall(r"(?m)^pulse run .*", body)
    assert runs
    assert all("--tail 40 --strikes refuse" in line for line in runs)


@pytest.mark.skipif(os.name == "nt", reason="the host's shell is sh")
def test_the_installed_command_copes_with_a_path_that_has_no_pulse(monkeypatch):
    def run(site, event):
        (group,) = json.loads(Path(site.settings).read_text())["hooks"][event]
        asked = {"hook_event_name": event, "tool_name": site.host.shell_tools[0]}
        data = json.dumps(asked | {"tool_input": {"command": "npm run dev"}})
        line = group["hooks"][0]["command"]
        return subprocess.run(line, shell=True, input=data, text=True, capture_output=True)

    install(shared := Site.here(GEMINI, user=False))
    monkeypatch.setenv("PATH", os.getcwd())
    assert run(shared, "BeforeTool").returncode == 0  # Anything above 1 would deny the call.
    assert "not on PATH" in install(own := Site.here(CLAUDE, user=False)).notes[0]
    assert '"deny"' in run(own, "PreToolUse").stdout
    assert installation.status(own)["state"] == "installed"
