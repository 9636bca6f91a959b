"""The one setting that sends a host's commands to `pulse-agent-shell`, in each kind of file.

`added` and `removed` change nothing else in the text, and raise ValueError if they cannot be sure.
"""

import re
import tomllib

from pulse.agents.jsontext import Document

SCRIPT = "pulse-agent-shell"
#: bash expands this itself, to nothing for a colleague who has no pulse.
_BASH_ENV = f"'$(command -v {SCRIPT})'"


class Line:
    """A line of its own, at the end of the file."""

    line: str

    def __init__(self, path: str) -> None:
        self.path = path

    def added(self, text: str) -> str:
        return _appended(text, f"{self.line}\n")

    def removed(self, text: str) -> str:
        return re.sub(rf"(?m)^{re.escape(self.line)}(\r?\n|\Z)", "", text)


class DotEnv(Line):
    line = f"BASH_ENV={_BASH_ENV}"

    def added(self, text: str) -> str:
        if re.search(r"(?m)^\s*(export\s+)?BASH_ENV\s*[=:]", text):
            raise ValueError("it already sets BASH_ENV, which --shell needs")
        return super().added(text)


class IgnoredDotEnv(Line):
    """For a `.gitignore`."""

    line = "/.env"


class CodexConfig(Line):
    """TOML has several ways to spell a table. Each is tried, and the parser says which one fits."""

    line = f"BASH_ENV = {_BASH_ENV}"
    _table = "[shell_environment_policy.set]\n"

    def added(self, text: str) -> str:
        wanted = tomllib.loads(text)
        policy = wanted.setdefault("shell_environment_policy", {})
        variables = policy.setdefault("set", {}) if isinstance(policy, dict) else None
        if not isinstance(variables, dict) or "BASH_ENV" in variables:
            raise ValueError("it already sets BASH_ENV, which --shell needs")
        variables |= tomllib.loads(self.line)
        end = _line_ending(text)
        attempts = [_appended(text, f"{self._table}{self.line}\n")]
        for place, new in (
            (r"\.set\s*\].*\n", self.line + end),
            (r"\bset\s*=\s*\{", f" {self.line},"),
            (r"\bset\s*=\s*\{", f" {self.line} "),
            (r"policy\s*\].*\n", f"set.{self.line}{end}"),
        ):
            attempts += (
                text[: at.end()] + new + text[at.end() :] for at in re.finditer(place, text)
            )
        if found := next((each for each in attempts if _parsed(each) == wanted), None):
            return found
        raise ValueError(f"add {self.line} to shell_environment_policy.set yourself")

    def removed(self, text: str) -> str:
        line, table = re.escape(self.line), re.escape(self._table.strip())
        alone = rf"^{table}\r?\n{line}(\r?\n|\Z)(?=\s*(\[|\Z))"
        new = re.sub(rf"(?m){alone}|^(set\.)?{line}(\r?\n|\Z)| {line}(,| (?=\s*\}}))", "", text)
        if new != text and _parsed(new) is None:
            raise ValueError("take BASH_ENV out of it yourself")
        return new


class ShellKey(Line):
    """`"shell"`, at the top of a JSON file."""

    def added(self, text: str) -> str:
        document = Document(text if text.strip() else "{}\n")
        if not isinstance(document.value, dict):
            raise ValueError("it should hold an object, in { }")
        if "shell" in document.value:
            raise ValueError('it already sets "shell", which --shell needs')
        document.add((), SCRIPT, key="shell")
        return document.text

    def removed(self, text: str) -> str:
        if SCRIPT not in text:
            return text
        document = Document(text)
        if isinstance(document.value, dict) and document.value.get("shell") == SCRIPT:
            document.remove(("shell",))
        return "" if document.text.strip() == "{}" else document.text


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
