"""Google's Gemini CLI."""

import os
import re

from pulse.agents.events import Answer, Event, Outcome, Payload
from pulse.agents.hosts.host import Host, specific


class Gemini(Host):
    name, title, early_notes, reads_comments = "gemini", "Gemini CLI", False, True
    shell_tools, read_tools = ("run_shell_command",), ("read_file",)
    events = {
        "BeforeTool": "before",
        "AfterTool": "after",
        "SessionStart": "start",
        "AfterAgent": "stop",
    }

    def folder(self, project: str | None) -> str:
        return super().folder(project or os.environ.get("GEMINI_CLI_HOME"))

    def hook_line(self, command: str) -> str:
        # It denies the call on any exit above 1, such as the shell's 127 for a colleague who has
        # no pulse. This reads the same in bash and in PowerShell.
        return f"{command}; exit 0"

    def hook_entry(self, matcher: Payload, line: str, seconds: int) -> Payload:
        return super().hook_entry(matcher, line, seconds * 1000)

    def patience(self, event: Event) -> float:
        return 300.0  # It ends a command that is silent for this long, as any is under `--tail`.

    def outcome_in(self, response: object) -> Outcome | None:
        """Its text is `Output: ...`, then lines of its own, with an exit code unless that is 0."""
        text = response.get("llmContent") if isinstance(response, dict) else ""
        if not (report := re.match(r"(?s)(?:<\w+>\n)?Output: (.*)", str(text))):
            return None
        lines, own = report[1].rstrip().split("\n"), {}
        footer = r"(Exit Code|Signal|Background PIDs|Process Group PGID): (.*)|</\w+>"
        while len(lines) > 1 and (field := re.fullmatch(footer, lines[-1])):
            own[field[1]] = field[2]
            lines.pop()
        if re.fullmatch(r"\d{1,10}", code := own.get("Exit Code", "")):
            return Outcome(int(code), "\n".join(lines))
        return Outcome(None if "Signal" in own else 0, "\n".join(lines))

    def reply(self, event: Event, answer: Answer) -> Payload:
        if answer.objection:
            return {"decision": "deny", "reason": answer.objection}
        if answer.command:
            return specific(event, tool_input=event.arguments | {"command": answer.command})
        if event.moment == "before":
            return {"systemMessage": answer.note}  # The user sees this, and the model does not.
        return super().reply(event, answer)
