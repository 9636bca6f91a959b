"""GitHub Copilot CLI, which runs the hooks in Claude Code's settings."""

import re

from pulse.agents.events import HookEvent, HookReply, Outcome, Payload, text_of
from pulse.agents.hosts.host import Host


class Copilot(Host):
    name, title, borrows = "copilot", "Copilot CLI", "claude"

    def sent(self, payload: Payload) -> bool:
        return "timestamp" in payload and "permission_mode" not in payload

    def patience(self, event: HookEvent) -> float:
        return 3600.0  # It moves a slow command to the background, and sets it no limit.

    def outcome(self, event: HookEvent) -> Outcome | None:
        result = event.payload.get("tool_result")
        text = text_of(result, "text_result_for_llm") if isinstance(result, dict) else ""
        output, _, last = text.rpartition("\n")
        if not (code := re.fullmatch(r"<.* exit code (\d{1,10})>", last)):
            return None
        saved = re.match(r"Output too large .*? Saved to: (.+)", output)
        return Outcome(
            int(code[1]), output, seen=output if saved else None, saved=saved[1] if saved else ""
        )

    def reply(self, event: HookEvent, answer: HookReply) -> Payload:
        if answer.note and event.moment == "after":  # Here it reads only its own form.
            return {"additionalContext": answer.note}
        return super().reply(event, answer)
