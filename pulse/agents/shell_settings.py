"""The one setting that sends a host's commands to `pulse-agent-shell`, in each kind of file.

`added` and `removed` change nothing else in the text, and raise ValueError if they cannot be sure.
"""

import re
import tomllib

from pulse.agents.jsontext import JsonText

SCRIPT = "pulse-agent-shell"
#: bash expands this itself, to nothing for a colleague who has no pulse.
_BASH_ENV = f"'$(command -v {SCRIPT})'"
_TABLE = "[shell_environment_policy.set]"


class ShellSetting:
    """A line of its own, at the end of the file."""

    line: str

    def __init__(self, path: str) -> None:
        self.path = path

    def added(self, text: str) -> str:
        return _appended(text, f"{self.line}\n")

    def removed(self, text: str) -> str:
        return re.sub(rf"(?m)^{re.escape(self.line)}(\r?\n|\Z)", "", text)


class DotEnv(ShellSetting):
    line = f"BASH_ENV={_BASH_ENV}"

    def added(self, text: str) -> str:
        if re.search(r"(?m)^\s*(export\s+)?BASH_ENV\s*[=:]", text):
            raise ValueError("it already sets BASH_ENV, which --shell needs")
        return super().added(text)


class IgnoredDotEnv(ShellSetting):
    """For a `.gitignore`."""

    line = "/.env"


class CodexConfig(ShellSetting):
    line = f"BASH_ENV = {_BASH_ENV}"
    #: Codex's sandbox forbids getpeername, so a top-level bash believes that sshd started it,
    #: and skips BASH_ENV.
    _not_top_level = "SHLVL = '2'"

    def added(self, text: str) -> str:
        return _with_variable(_with_variable(text, self.line), self._not_top_level)

    def removed(self, text: str) -> str:
        if self.line not in text:
            return text
        return _without_variable(_without_variable(text, self._not_top_level), self.line)


class ShellKey(ShellSetting):
    """`"shell"`, at the top of opencode's JSON file."""

    #: opencode would add this itself, and so change a file that has just been committed.
    _bare = '{\n  "$schema": "https://opencode.ai/config.json"\n}\n'

    def added(self, text: str) -> str:
        document = JsonText(text if text.strip() else self._bare)
        if not isinstance(document.value, dict):
            raise ValueError("it should hold an object, in { }")
        if "shell" in document.value:
            raise ValueError('it already sets "shell", which --shell needs')
        document.add((), SCRIPT, key="shell")
        return document.text

    def removed(self, text: str) -> str:
        if SCRIPT not in text:
            return text
        document = JsonText(text)
        if isinstance(document.value, dict) and document.value.get("shell") == SCRIPT:
            document.remove(("shell",))
        return "" if document.text == self._bare else document.text


def _with_variable(text: str, line: str) -> str:
    """TOML has several ways to spell a table. Each is tried, and the parser says which one fits."""
    wanted, name, end = tomllib.loads(text), line.split()[0], _line_ending(text)
    policy = wanted.setdefault("shell_environment_policy", {})
    variables = policy.setdefault("set", {}) if isinstance(policy, dict) else None
    if not isinstance(variables, dict) or name in variables:
        raise ValueError(f"it already sets {name}, which --shell needs")
    variables |= tomllib.loads(line)
    attempts = [_appended(text, f"{_TABLE}\n{line}\n")]
    for place, new in (
        (r"\.set\s*\].*\n", line + end),
        (r"\bset\s*=\s*\{", f" {line},"),
        (r"\bset\s*=\s*\{", f" {line} "),
        (r"policy\s*\].*\n", f"set.{line}{end}"),
    ):
        attempts += (text[: at.end()] + new + text[at.end() :] for at in re.finditer(place, text))
    if found := next((each for each in attempts if _parsed(each) == wanted), None):
        return found
    raise ValueError(f"put shell_environment_policy in a table of its own, as {_TABLE}")


def _without_variable(text: str, line: str) -> str:
    ours = re.escape(line)
    alone = rf"^{re.escape(_TABLE)}\r?\n{ours}(\r?\n|\Z)(?=\s*(\[|\Z))"
    new = re.sub(rf"(?m){alone}|^(set\.)?{ours}(\r?\n|\Z)| {ours}(,| (?=\s*\}}))", "", text)
    if _parsed(new) is None:
        raise ValueError(f"take out {line} yourself")
    return new


def _appended(text: str, lines: str) -> str:
    gap = "\n" if text and not text.endswith("\n") else ""
    return text + (gap + lines).replace("\n", _line_ending(text))


def _line_ending(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _parsed(text: str) -> object:
    try:
        return tomllib.loads(text)
    except ValueError:
        return None
