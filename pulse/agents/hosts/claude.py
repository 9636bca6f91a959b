"""Claude Code."""

import os

from pulse.agents.events import Event, Outcome, positive
from pulse.agents.hosts.host import Host
from pulse_io.quoting import Shell


class Claude(Host):
    name, title, moved_by = "claude", "Claude Code", "CLAUDE_CONFIG_DIR"
    shell_tools, read_tools = ("Bash", "PowerShell"), ("Read",)
    events = {
        "PreToolUse": "before",
        "PostToolUse": "after",
        "PostToolUseFailure": "failed",
        "SessionStart": "start",
        "Stop": "stop",
    }

    def skills(self, project: str | None) -> str:
        return os.path.join(self.folder(project), "skills")

    def shell(self, event: Event) -> Shell:
        return "powershell" if event.tool == "PowerShell" else "bash"

    def patience(self, event: Event) -> float:
        usual = (positive(os.environ.get("BASH_DEFAULT_TIMEOUT_MS")) or 120_000) / 1000
        most = (positive(os.environ.get("BASH_MAX_TIMEOUT_MS")) or 600_000) / 1000
        return min(super().patience(event) or usual, max(most, usual))

    def outcome_in(self, response: object) -> Outcome | None:
        if not isinstance(response, dict):
            return None
        unfinished = response.get("interrupted") or response.get("backgroundTaskId")
        return None if unfinished else Outcome(0)
