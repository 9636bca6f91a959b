"""OpenAI's Codex."""

import re

from pulse.agents.events import Answer, Event, Outcome, Payload
from pulse.agents.hosts.host import Host


class Codex(Host):
    name, title, file, moved_by = "codex", "Codex", "hooks.json", "CODEX_HOME"
    events = {
        "PreToolUse": "before",
        "PostToolUse": "after",
        "SessionStart": "start",
        "Stop": "stop",
    }
    also_to_do = ", and trust the new hooks with /hooks"

    def outcome_in(self, response: object) -> Outcome | None:
        if not isinstance(response, str):
            return super().outcome_in(response)
        # Most versions pass on the output alone, from which success cannot be told from failure.
        header, found, output = response.partition("utput:\n")
        code = re.search(
            r"(?m)^(?:Exit code:|Process exited with code) (-?\d{1,10})$", header[:400]
        )
        return Outcome(int(code[1]), output) if found and code else None

    def reply(self, event: Event, answer: Answer) -> Payload:
        reply = super().reply(event, answer)
        if answer.command:
            # It takes a rewrite only with `allow`, and still asks for approval afterwards.
            # To Claude Code the same word would mean "do not ask the user".
            reply["hookSpecificOutput"]["permissionDecision"] = "allow"
        return reply
