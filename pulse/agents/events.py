"""What a host says to a hook, and what the hook answers, in terms that all hosts share."""

import os

from pulse_io.hints import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from pulse.agents.hosts import Host

Payload = dict[str, Any]
#: When a hook is called: around a tool, and at either end of the agent's work.
Moment = Literal["before", "after", "failed", "start", "stop"]

_RANGE_KEYS = ("offset", "limit", "pages", "start_line", "end_line")


class HookReply(NamedTuple):
    """At most one field is set. With none, pulse has no opinion."""

    #: Why the command must not run, or why the agent should not stop yet.
    objection: str = ""
    note: str = ""
    #: Shell text to run in place of what was asked for.
    command: str = ""


SILENCE = HookReply()


class Outcome(NamedTuple):
    #: None if the host says that it failed, and gives no code.
    exit_code: int | None
    output: str = ""
    #: What the model got, if the host cut the output short. It may have `saved` all in a file.
    seen: str | None = None
    saved: str = ""
    #: The host gave no exit code, so only the output can tell.
    unsure: bool = False


class Task(NamedTuple):
    """A command that the host runs in the background."""

    id: str
    command: str
    #: How the path of the file that takes its output ends.
    output: str


class HookEvent(NamedTuple):
    host: "Host"
    #: As the host spells it.
    name: str
    moment: Moment
    payload: Payload
    may_rewrite: bool = True

    @property
    def tool(self) -> str:
        return text_of(self.payload, "tool_name")

    @property
    def arguments(self) -> Payload:
        found = self.payload.get("tool_input")
        return found if isinstance(found, dict) else {}

    @property
    def session(self) -> str:
        return text_of(self.payload, "session_id", "conversation_id")

    @property
    def call_id(self) -> str:
        return text_of(self.payload, "tool_use_id")

    @property
    def project(self) -> str:
        """The folder that the host has open, if it says."""
        roots = self.payload.get("workspace_roots")
        root = str(roots[0]) if isinstance(roots, list) and roots else ""
        return root[1:] if root[:1] + root[2:3] == "/:" else root  # Cursor writes /C:/code.

    @property
    def cwd(self) -> str:
        """Where the tool works. Empty if that is wherever the hook was started."""
        own = text_of(self.arguments, "dir_path", "working_directory", "workdir", "cwd")
        return os.path.join(text_of(self.payload, "cwd") or self.project, own)

    @property
    def command(self) -> str:
        """The shell text that the host will wait for. Empty for any other call."""
        detached = self.arguments.get("run_in_background") or self.arguments.get("is_background")
        detached = detached or self.arguments.get("mode") == "async"
        waited_for = self.tool in self.host.shell_tools and not detached
        return text_of(self.arguments, "command") if waited_for else ""

    @property
    def whole_file(self) -> str:
        """The file that is read from end to end. Empty for any other call."""
        in_part = any(self.arguments.get(key) is not None for key in _RANGE_KEYS)
        whole = self.tool in self.host.read_tools and not in_part
        return text_of(self.arguments, "file_path", "absolute_path", "path") if whole else ""


def text_of(values: Payload, *keys: str) -> str:
    return next((values[key] for key in keys if values.get(key) and type(values[key]) is str), "")


def positive(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if 0 < number < 1e12 else None
