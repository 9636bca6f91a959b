"""Google's Gemini CLI."""

import os
import re

from pulse.agents.events import HookEvent, HookReply, Outcome, Payload
from pulse.agents.hosts.host import Host, specific
from pulse_io.hints import TYPE_CHECKING

if TYPE_CHECKING:
    from pulse.agents.shell_settings import ShellSetting

#: Of a long output the model gets the start and the end.
_FIRST, _LAST = 8000, 32_000
_TOOL_CALL = r"(?s)[^\n]*_bgpids_file=[^\n]*\n\(\n[^\n]*trap [^\n]*\n(.*)\n\)\n__code="


class Gemini(Host):
    name, title, early_notes, reads_comments = "gemini", "Gemini CLI", False, True
    ends_silence, garbles = True, "<>"
    shell_tools, read_tools = ("run_shell_command",), ("read_file",)
    events = {
        "BeforeTool": "before",
        "AfterTool": "after",
        "SessionStart": "start",
        "AfterAgent": "stop",
    }

    def folder(self, project: str | None) -> str:
        return super().folder(project or os.environ.get("GEMINI_CLI_HOME"))

    def shell_settings(self, project: str | None) -> "list[ShellSetting]":
        from pulse.agents.shell_settings import DotEnv, IgnoredDotEnv

        path = self._env_file(project)
        if not project or os.path.dirname(path) != self.folder(project):
            return [DotEnv(path)]
        # In a colleague's clone it would hide the file that holds their key.
        return [DotEnv(path), IgnoredDotEnv(os.path.join(self.folder(project), ".gitignore"))]

    def shell_caveats(self, project: str | None) -> list[str]:
        if os.environ.get("BASH_ENV"):
            return ["--shell has no effect on Gemini CLI while BASH_ENV is set in your own shell"]
        if not project:
            return ["a project that has a .env file needs an install of its own for --shell"]
        if not self._env_file(project).startswith(os.path.join(project, "")):
            return ["Gemini CLI reads only that one .env file, so other projects get --shell too"]
        return []

    def _env_file(self, project: str | None) -> str:
        """It reads only the nearest one, so a new file would hide the user's, with their key."""
        home = os.path.dirname(self.folder(None))
        folders = [project or home]
        while project and (above := os.path.dirname(folders[-1])) != folders[-1]:
            folders.append(above)
        paths = [os.path.join(a, *b, ".env") for a in (*folders, home) for b in ([".gemini"], [])]
        return next(filter(os.path.isfile, paths), paths[0])

    def unwrap(self, line: str) -> str | None:
        call = "_bgpids_file=" in line[:300] and re.match(_TOOL_CALL, line)
        return call[1] if call else None

    def hook_line(self, command: str) -> str:
        # It denies the call on any exit above 1, such as the shell's 127 for a colleague who has
        # no pulse. This reads the same in bash and in PowerShell.
        return f"{command}; exit 0"

    def hook_entry(self, matcher: Payload, line: str, seconds: int) -> Payload:
        return super().hook_entry(matcher, line, seconds * 1000)

    def patience(self, event: HookEvent) -> float:
        return 300.0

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
        output = "\n".join(lines)
        seen = output[:_FIRST] + output[-_LAST:] if len(output) > _FIRST + _LAST else None
        if re.fullmatch(r"\d{1,10}", code := own.get("Exit Code", "")):
            return Outcome(int(code), output, seen)
        return Outcome(None if "Signal" in own else 0, output, seen)

    def reply(self, event: HookEvent, answer: HookReply) -> Payload:
        if answer.objection:
            return {"decision": "deny", "reason": answer.objection}
        if answer.command:
            return specific(event, tool_input=event.arguments | {"command": answer.command})
        return super().reply(event, answer)
