"""The commands that exist, and where each one lives."""

import sys

from pulse.cli.options import Command

#: As `pulse --help` groups them. `wait-port` is the class `WaitPortCommand`.
GROUPS = {
    "Everyday": ("run", "why", "ps", "logs", "start", "wait", "stop"),
    "Services": ("with", "send", "restart", "wait-port", "probe"),
    "Long work": ("steps", "resume", "checkpoint", "strikes", "wrap-up"),
    "Watching": ("top", "watch", "progress", "pause", "queue", "rules", "metrics"),
    "Agents": ("agents", "guard", "budget", "hook", "mcp"),
    "Records": ("show", "reap", "clean"),
}
#: The file of each command that has none of its own name.
_FILES = {
    "reap": "clean",
    "wait-port": "probe",
    "send": "wait",
    "stop": "start",
    "with": "with_",
    "steps": "resume",
    "wrap-up": "resume",
}


def load(name: str) -> type[Command] | None:
    if not any(name in names for names in GROUPS.values()):
        return None
    __import__(module := f"pulse.cli.{_FILES.get(name, name)}")
    class_name = f"{name.title().replace('-', '')}Command"
    command: type[Command] = getattr(sys.modules[module], class_name)
    return command


def resolve(words: list[str]) -> tuple[type[Command] | None, list[str]]:
    """The command that `words` name, down through its subcommands, and the words left for it."""
    command = load(words[0]) if words else None
    words = words[1:]
    while command and words and words[0] in command.subcommands:
        command, words = command.subcommands[words[0]], words[1:]
    return command, words
