"""OpenAI's Codex."""

import os
import re

from pulse.agents.events import HookEvent, HookReply, Outcome, Payload
from pulse.agents.hosts.host import Host
from pulse_io.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from pulse.agents.shell_settings import ShellSetting


class Codex(Host):
    name, title, file, moved_by = "codex", "Codex", "hooks.json", "CODEX_HOME"
    also_to_do = ", and trust the new hooks with /hooks"

    def shell_settings(self, project: str | None) -> "list[ShellSetting]":
        from pulse.agents.shell_settings import CodexConfig

        return [CodexConfig(os.path.join(self.folder(project), "config.toml"))]

    def shell_caveats(self, project: str | None) -> list[str]:
        if (shell := os.path.basename(os.environ.get("SHELL", "bash"))) != "bash":
            return [f"--shell works in Codex only if your login shell is bash, and it is {shell}"]
        return []

    def patience(self, event: HookEvent) -> float:
        return 3600.0  # It has no limit of its own.

    def returns_from(self, event: HookEvent) -> tuple[str, ...]:
        """Every call returns within 30 s, with a session that the model can read and type at."""
        from guard.rules import RULES

        useless = ("endless-output", "endless-wait", "self-matching-pgrep")
        return tuple(r.id for r in RULES.values() if r.verdict == "BLOCK" and r.id not in useless)

    def outcome_in(self, response: object) -> Outcome | None:
        if not isinstance(response, str):
            return super().outcome_in(response)
        # Most versions pass on the output alone, from which success cannot be told from failure.
        header, found, output = response.partition("utput:\n")
        code = re.search(
            r"(?m)^(?:Exit code:|Process exited with code) (-?\d{1,10})$", header[:400]
        )
        return (
            Outcome(int(code[1]), output) if found and code else Outcome(0, response, unsure=True)
        )

    def reply(self, event: HookEvent, answer: HookReply) -> Payload:
        reply = super().reply(event, answer)
        if answer.command:
            # It takes a rewrite only with `allow`, and still asks for approval afterwards.
            # To Claude Code the same word would mean "do not ask the user".
            reply["hookSpecificOutput"]["permissionDecision"] = "allow"
        return reply
