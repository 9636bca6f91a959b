"""Claude Code."""

import os
import re

from pulse.agents.events import HookEvent, Outcome, Task, positive, text_of
from pulse.agents.hosts.host import SYNTAX_ERRORS, Host
from pulse.platform import user_id
from pulse_io.quoting import Shell, quote

#: At the call's limit a command is not ended: it gets this much longer, in the background.
_BACKGROUND_S = 600
#: Of a failure the model gets 10,000 characters, none of them from the end of a long one.
_CUT_FAILURE = 9500
_WORD = r"""(?>(?:'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|[^\s'"\\]++)+)"""
_TOOL_CALL = rf"(?s) && eval ({_WORD})(?: \\?< /dev/null)? && pwd -P >\| [^\n]+\Z"
#: It becomes part of each command's line, so the shell behind pulse-shell meets it too, and twice
#: if both the user and the project have the hook.
_ROUTE = """if [ -z "${{PULSE_ROUTED-}}" ] && [ -x {0} ]; then
  pulse_line=${{BASH_EXECUTION_STRING-${{ZSH_EXECUTION_STRING-}}}}
  [ -z "$pulse_line" ] || PULSE_ROUTED=1 exec {0} --agent "${{BASH:-$0}}" -c "$pulse_line" "$0"
fi
typeset +x PULSE_ROUTED
"""


class Claude(Host):
    name, title, moved_by = "claude", "Claude Code", "CLAUDE_CONFIG_DIR"
    shell_tools, read_tools = ("Bash", "PowerShell"), ("Read",)
    routed_by_hook = True
    events = {
        "PreToolUse": "before",
        "PostToolUse": "after",
        "PostToolUseFailure": "failed",
        "SessionStart": "start",
        "Stop": "stop",
    }

    def skills(self, project: str | None) -> str:
        return os.path.join(self.folder(project), "skills")

    def route_session(self, program: str) -> None:
        # CLAUDE_CODE_SHELL_PREFIX would need a path of this machine in the project's settings,
        # and a path that is missing breaks every command, hook and MCP server.
        if path := os.environ.get("CLAUDE_ENV_FILE"):
            with open(path, "a", encoding="utf-8", errors="surrogateescape") as file:
                file.write("\n" + _ROUTE.format(quote(program)))

    def sandbox_temporary_folder(self) -> str:
        return os.path.join(os.environ.get("CLAUDE_CODE_TMPDIR", "/tmp"), f"claude-{user_id()}")

    def unwrap(self, line: str) -> str | None:
        import shlex

        call = " && pwd -P >| " in line and re.search(_TOOL_CALL, line)
        return "".join(shlex.split(call[1])) if call else None

    def shell(self, event: HookEvent) -> Shell:
        return "powershell" if event.tool == "PowerShell" else "bash"

    def patience(self, event: HookEvent) -> float:
        usual = (positive(os.environ.get("BASH_DEFAULT_TIMEOUT_MS")) or 120_000) / 1000
        most = (positive(os.environ.get("BASH_MAX_TIMEOUT_MS")) or 600_000) / 1000
        return min(super().patience(event) or usual, max(most, usual)) + _BACKGROUND_S

    def returns_from(self, event: HookEvent) -> tuple[str, ...]:
        if event.tool != "Bash":
            return SYNTAX_ERRORS
        # Output goes to a file, which nobody waits to see closed. Input is the null device,
        # unless the text redirects some: then the rest of it gets a socket that stays open.
        unfed = () if "<" in event.command else ("repl", "terminal-read", "editor")
        return (*SYNTAX_ERRORS, "background-holds-pipes", *unfed)

    def overdue(self, event: HookEvent) -> Task | None:
        response = event.payload.get("tool_response")
        if not isinstance(response, dict) or not (task := text_of(response, "backgroundTaskId")):
            return None
        path = text_of(response, "backgroundOutputPath")
        return Task(task, event.command, os.path.realpath(path) if path else f"/{task}.output")

    def tasks(self, event: HookEvent) -> list[Task]:
        listed = event.payload.get("background_tasks")
        return [
            Task(task, text_of(each, "command"), f"/{task}.output")
            for each in (listed if isinstance(listed, list) else ())
            if isinstance(each, dict) and (task := text_of(each, "id"))
        ]

    def outcome(self, event: HookEvent) -> Outcome | None:
        ended = super().outcome(event)
        cut = ended and event.moment == "failed" and len(ended.output) > _CUT_FAILURE
        return ended._replace(seen=ended.output) if ended and cut else ended

    def outcome_in(self, response: object) -> Outcome | None:
        if not isinstance(response, dict):
            return None
        unfinished = response.get("interrupted") or response.get("backgroundTaskId")
        return None if unfinished else Outcome(0, text_of(response, "stdout"))
