"""The agents that pulse has hooks for, and what each one calls things."""

import os
from typing import Literal, NamedTuple

#: When a hook is called: around a tool, and at either end of the agent's work.
Moment = Literal["before", "after", "failed", "start", "stop"]


class Host(NamedTuple):
    name: str
    title: str
    #: Its settings are in `.<name>/<file>`, in a project or at home.
    file: str
    events: dict[str, Moment]
    shell_tools: tuple[str, ...]
    read_tools: tuple[str, ...]
    #: Whether its model sees a note given before a tool runs. If not, notes follow the result.
    early_notes: bool
    #: The folder that holds `skills/`.
    skills: str = ".agents"

    def folder(self, project: str | None) -> str:
        """Where it looks for a project's settings, or with None for the user's."""
        if project:
            return os.path.join(project, f".{self.name}")
        if moved := os.environ.get(_MOVED_FOLDER.get(self.name, "")):
            return os.path.abspath(moved)
        home = os.environ.get("GEMINI_CLI_HOME") if self.name == "gemini" else None
        return os.path.join(home or os.path.expanduser("~"), f".{self.name}")

    def settings(self, project: str | None) -> str:
        return os.path.join(self.folder(project), self.file)


_MOVED_FOLDER = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}

CLAUDE = Host(
    "claude",
    "Claude Code",
    "settings.json",
    {
        "PreToolUse": "before",
        "PostToolUse": "after",
        "PostToolUseFailure": "failed",
        "SessionStart": "start",
        "Stop": "stop",
    },
    shell_tools=("Bash", "PowerShell"),
    read_tools=("Read",),
    early_notes=True,
    skills=".claude",
)
CODEX = Host(
    "codex",
    "Codex",
    "hooks.json",
    {"PreToolUse": "before", "PostToolUse": "after", "SessionStart": "start", "Stop": "stop"},
    shell_tools=("Bash",),
    read_tools=(),
    early_notes=True,
)
GEMINI = Host(
    "gemini",
    "Gemini CLI",
    "settings.json",
    {"BeforeTool": "before", "AfterTool": "after", "SessionStart": "start", "AfterAgent": "stop"},
    shell_tools=("run_shell_command",),
    read_tools=("read_file",),
    early_notes=False,
)
CURSOR = Host(
    "cursor",
    "Cursor",
    "hooks.json",
    {
        "preToolUse": "before",
        "postToolUse": "after",
        "postToolUseFailure": "failed",
        "sessionStart": "start",
        "stop": "stop",
    },
    shell_tools=("Shell",),
    read_tools=("Read",),
    early_notes=False,
)

HOSTS = {host.name: host for host in (CLAUDE, CODEX, GEMINI, CURSOR)}


def named(text: str) -> Host:
    if host := HOSTS.get(text.strip().lower()):
        return host
    raise ValueError(f"{text[:100]!r} is not one of {', '.join(HOSTS)}")
