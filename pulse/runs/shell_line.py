"""From a line of shell, as agents and `--start` give it, to a program that pulse can run."""

import os
import re

from pulse.base.settings import Settings
from pulse.platform import NATIVE_SHELL
from pulse_io.quoting import Shell

_PLAIN_WORD = r"""(?>(?:[\w@%+=:,./-]++|'[^']*'|"[^"$`\\]*")+)"""
_NOT_PROGRAMS = frozenset(
    {".", ":", "cd", "command", "eval", "exec", "exit", "export", "hash", "read", "set", "source"}
    | {"time", "type", "ulimit", "umask", "unset", "wait"}
)
_LONGEST_SPLIT = 4096


def usual_shell(settings: Settings) -> Shell:
    """What such a line is written for. Off Windows that is bash, whatever the user prefers."""
    return settings.shell(NATIVE_SHELL) if NATIVE_SHELL == "powershell" else "bash"


def words_of(line: str, shell: Shell) -> list[str]:
    """The line's own words if it needs no shell, so that a run is called after its program."""
    line = line.strip()
    if shell == "powershell":
        from pulse.platform import system

        return system.powershell_command(line)
    if len(line) <= _LONGEST_SPLIT and re.fullmatch(rf"{_PLAIN_WORD}(?: +{_PLAIN_WORD})*", line):
        import shlex

        words = shlex.split(line)
        if "=" not in words[0] and words[0] not in _NOT_PROGRAMS:
            return words
    return ["bash" if NATIVE_SHELL != "bash" or _has_bash() else "sh", "-c", line]


def _has_bash() -> bool:
    return any(os.path.isfile(os.path.join(folder, "bash")) for folder in os.get_exec_path())
