"""Cursor."""

import json

from pulse.agents.events import HookEvent, HookReply, Outcome, Payload
from pulse.agents.hosts.host import Host


class Cursor(Host):
    name, title, file, borrows = "cursor", "Cursor", "hooks.json", "claude"
    shell_tools, read_tools = ("Shell",), ("Read",)
    early_notes, needs_reply, reads_comments = False, True, True
    frame = {"version": 1, "hooks": {}}
    events = {
        "preToolUse": "before",
        "postToolUse": "after",
        "postToolUseFailure": "failed",
        "sessionStart": "start",
        "stop": "stop",
    }

    def hook_entry(self, matcher: Payload, line: str, seconds: int) -> Payload:
        return {"command": line, **matcher, "timeout": seconds}

    def sent(self, payload: Payload) -> bool:
        return "cursor_version" in payload

    def read(self, payload: Payload) -> HookEvent | None:
        if payload.get("hook_event_name") != "beforeShellExecution":  # All that an old one has.
            return super().read(payload)
        call = {"tool_name": "Shell", "tool_input": {"command": payload.get("command")}}
        return HookEvent(self, "beforeShellExecution", "before", payload | call, may_rewrite=False)

    def may_go_on(self, event: HookEvent) -> bool:
        return event.payload.get("status") == "completed"

    def outcome_in(self, response: object) -> Outcome | None:
        try:
            return super().outcome_in(json.loads(response) if type(response) is str else response)
        except ValueError:
            return None

    def reply(self, event: HookEvent, answer: HookReply) -> Payload:
        if answer.note:
            return {"additional_context": answer.note}
        if answer.command:
            # It wants a permission with a rewrite, and this is the one that grants nothing.
            rewritten = event.arguments | {"command": answer.command}
            return {"permission": "ask", "updated_input": rewritten}
        if event.moment == "stop":
            return {"followup_message": answer.objection}
        words = answer.objection
        return {"permission": "deny", "user_message": words, "agent_message": words}
