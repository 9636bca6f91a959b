"""What a host says to a hook, in terms that all hosts share."""

import os
from typing import Any, NamedTuple

from pulse.agents.hosts import CLAUDE, CURSOR, GEMINI, Host, Moment

Payload = dict[str, Any]

_RANGE_KEYS = ("offset", "limit", "pages", "start_line", "end_line")
_CLAUDE_USUAL_MS, _CLAUDE_MOST_MS = 120_000.0, 600_000.0
#: Gemini CLI ends a command that is silent for this long, and under `--tail` every command is.
_GEMINI_SILENCE_S = 300.0


class Event(NamedTuple):
    host: Host
    #: As the host spells it.
    name: str
    moment: Moment
    payload: Payload

    @classmethod
    def read(cls, host: Host, payload: object) -> "Event | None":
        """None for anything that is not one of the host's events that pulse has a use for."""
        if not isinstance(payload, dict):
            return None
        name = _text(payload, "hook_event_name")
        if host is CURSOR and name == "beforeShellExecution":  # All that an older Cursor has.
            call = {"tool_name": "Shell", "tool_input": {"command": payload.get("command")}}
            return cls(host, name, "before", payload | call)
        return cls(host, name, host.events[name], payload) if name in host.events else None

    @property
    def tool(self) -> str:
        return _text(self.payload, "tool_name")

    @property
    def arguments(self) -> Payload:
        found = self.payload.get("tool_input")
        return found if isinstance(found, dict) else {}

    @property
    def session(self) -> str:
        return _text(self.payload, "session_id", "conversation_id")

    @property
    def call_id(self) -> str:
        return _text(self.payload, "tool_use_id")

    @property
    def project(self) -> str:
        """The folder that the host has open, if it says."""
        roots = self.payload.get("workspace_roots")
        root = str(roots[0]) if isinstance(roots, list) and roots else ""
        return root[1:] if root[:1] + root[2:3] == "/:" else root  # Cursor writes /C:/code.

    @property
    def cwd(self) -> str:
        """Where the tool works. Empty if that is wherever the hook was started."""
        own = _text(self.arguments, "dir_path", "working_directory", "workdir", "cwd")
        return os.path.join(_text(self.payload, "cwd") or self.project, own)

    @property
    def command(self) -> str:
        """The shell text that the host will wait for. Empty for any other call."""
        detached = self.arguments.get("run_in_background") or self.arguments.get("is_background")
        waited_for = self.tool in self.host.shell_tools and not detached
        return _text(self.arguments, "command") if waited_for else ""

    @property
    def whole_file(self) -> str:
        """The file that is read from end to end. Empty for any other call."""
        in_part = any(self.arguments.get(key) is not None for key in _RANGE_KEYS)
        whole = self.tool in self.host.read_tools and not in_part
        return _text(self.arguments, "file_path", "absolute_path", "path") if whole else ""

    @property
    def patience(self) -> float | None:
        """How many seconds the host gives the command, if that is known."""
        if self.host is GEMINI:
            return _GEMINI_SILENCE_S
        asked = _positive(self.arguments.get("timeout") or self.arguments.get("timeout_ms"))
        if self.host is CLAUDE:
            usual = _positive(os.environ.get("BASH_DEFAULT_TIMEOUT_MS")) or _CLAUDE_USUAL_MS
            most = _positive(os.environ.get("BASH_MAX_TIMEOUT_MS")) or _CLAUDE_MOST_MS
            asked = min(asked or usual, max(most, usual))
        return asked / 1000 if asked else None

    @property
    def may_rewrite(self) -> bool:
        return "command" not in self.payload  # Only a command in `tool_input` can be replaced.

    @property
    def may_go_on(self) -> bool:
        """Whether a stopping agent may be asked for more: not twice over, nor once aborted."""
        if self.host is CURSOR:
            return self.payload.get("status") == "completed"
        return not self.payload.get("stop_hook_active")


def _text(values: Payload, *keys: str) -> str:
    return next((values[key] for key in keys if values.get(key) and type(values[key]) is str), "")


def _positive(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if 0 < number < 1e12 else None
