"""What most hosts do. They copied Claude Code's hooks, and each file here holds the differences."""

import os
import re

from pulse.agents.events import (
    HookEvent,
    HookReply,
    Moment,
    Outcome,
    Payload,
    Task,
    positive,
    text_of,
)
from pulse_io.hints import TYPE_CHECKING
from pulse_io.quoting import Shell

if TYPE_CHECKING:
    from pulse.agents.shell_settings import ShellSetting

#: `guard` blocks these for a shell that is typed at. One that is given a line fails at once.
SYNTAX_ERRORS = ("unclosed-quote", "unclosed-heredoc", "unfinished-command")


class Host:
    name: str
    title: str
    events: dict[str, Moment] = {
        "PreToolUse": "before",
        "PostToolUse": "after",
        "SessionStart": "start",
        "Stop": "stop",
    }
    shell_tools: tuple[str, ...] = ("Bash",)
    read_tools: tuple[str, ...] = ()
    #: Whether its model sees a note given before a tool runs. If not, notes follow the result.
    early_notes = True
    #: Whether it needs `{}` to know that a hook has no opinion.
    needs_reply = False
    #: The name of another host, whose hooks it runs too.
    borrows = ""
    #: It ends a command that is silent for long, so output must never be held back.
    ends_silence = False
    #: Characters that it changes in a note, which spoils a command that has them.
    garbles = ""

    #: Its settings are in `.<name>/<file>`, in a project or at home.
    file = "settings.json"
    #: A variable that moves the folder of the user's own settings.
    moved_by = ""
    #: What a settings file holds before any hook is in it.
    frame: Payload = {}
    reads_comments = False
    #: What the user must do after a restart, before the hooks run.
    also_to_do = ""
    #: Its commands reach pulse-shell by `route_session`, and not by `shell_settings`.
    routed_by_hook = False

    def folder(self, project: str | None) -> str:
        """Where it looks for a project's settings, or with None for the user's."""
        if not project and (moved := os.environ.get(self.moved_by)):
            return os.path.abspath(moved)
        return os.path.join(project or os.path.expanduser("~"), f".{self.name}")

    def settings(self, project: str | None) -> str:
        return os.path.join(self.folder(project), self.file)

    def skills(self, project: str | None) -> str:
        return os.path.join(project or os.path.expanduser("~"), ".agents", "skills")

    def shell_settings(self, project: str | None) -> "list[ShellSetting]":
        """What sends its commands through pulse-shell. The first is the setting itself."""
        return []

    def shell_caveats(self, project: str | None) -> list[str]:
        return []

    def route_session(self, program: str) -> None:
        """At a session's start, have its commands go through this pulse-shell."""

    def sandbox_temporary_folder(self) -> str | None:
        """TMPDIR in its sandbox, if that is not the usual one. pulse-shell keeps its runs there."""
        return None

    def unwrap(self, line: str) -> str | None:
        """The model's own text, if this line is what the host makes of one."""
        return None

    def hook_line(self, command: str) -> str:
        return command

    def hook_entry(self, matcher: Payload, line: str, seconds: int) -> Payload:
        return {**matcher, "hooks": [{"type": "command", "command": line, "timeout": seconds}]}

    def sent(self, payload: Payload) -> bool:
        """Whether this event, given to a borrowed hook, is one of its own."""
        return False

    def read(self, payload: Payload) -> HookEvent | None:
        """None for an event that pulse has no use for."""
        name = text_of(payload, "hook_event_name")
        return HookEvent(self, name, self.events[name], payload) if name in self.events else None

    def shell(self, event: HookEvent) -> Shell | None:
        """The language of the command. None for the user's usual one."""
        return None

    def patience(self, event: HookEvent) -> float | None:
        """After how many seconds it may end the command, if that is known."""
        asked = positive(event.arguments.get("timeout") or event.arguments.get("timeout_ms"))
        return asked and asked / 1000

    def returns_from(self, event: HookEvent) -> tuple[str, ...]:
        """The rules of `guard` that block what returns here all the same."""
        return SYNTAX_ERRORS

    def overdue(self, event: HookEvent) -> Task | None:
        """The command, if it has outlasted its call and goes on in the background."""
        return None

    def tasks(self, event: HookEvent) -> list[Task]:
        """What it still has in the background at a stop."""
        return []

    def may_go_on(self, event: HookEvent) -> bool:
        """Whether a stopping agent may be asked for more: not twice over, nor once aborted."""
        return not event.payload.get("stop_hook_active")

    def outcome(self, event: HookEvent) -> Outcome | None:
        """How the command ended. None if it has not, was interrupted, or the host does not say."""
        payload = event.payload
        if event.moment != "failed":
            return self.outcome_in(payload.get("tool_response", payload.get("tool_output")))
        if payload.get("is_interrupt") or payload.get("failure_type") == "permission_denied":
            return None
        text = text_of(payload, "error", "error_message")
        coded = re.match(r"Exit code (\d{1,10})\b\n?", text)
        return Outcome(int(coded[1]), text[coded.end() :]) if coded else Outcome(None, text)

    def outcome_in(self, response: object) -> Outcome | None:
        if not isinstance(response, dict):
            return None
        code = response.get("exitCode", response.get("exit_code"))
        texts = (str(response[key]) for key in ("output", "stdout", "stderr") if response.get(key))
        return Outcome(code, "\n".join(texts)) if isinstance(code, int) else None

    def reply(self, event: HookEvent, answer: HookReply) -> Payload:
        if answer.note:
            return specific(event, additionalContext=answer.note)
        if answer.command:
            return specific(event, updatedInput=event.arguments | {"command": answer.command})
        if event.moment == "stop":
            return {"decision": "block", "reason": answer.objection}
        return specific(event, permissionDecision="deny", permissionDecisionReason=answer.objection)


def specific(event: HookEvent, **fields: object) -> Payload:
    return {"hookSpecificOutput": {"hookEventName": event.name, **fields}}
