"""Settings: a flag wins, then a `PULSE_*` variable, then `pulse.toml`, then the default.

A cloned repository brings its own `pulse.toml`, so no setting may name a command to run or
an address to send to.
"""

import os
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pulse.base.errors import UsageError
from pulse.base.workspace import Workspace, shown
from pulse_io.files import explain, read_text
from pulse_io.quoting import Shell
from pulse_io.text import did_you_mean

T = TypeVar("T")

#: What `pulse.toml` may hold at its top level. Each table's owner checks the keys inside it.
KEYS = (
    *("timeout", "idle", "stuck", "stall", "max_memory", "grace", "signal"),
    *("max_log", "tail", "keepalive", "strikes", "shell"),
    *("threshold", "every", "cooldown"),
)
TABLES = ("guard", "budget")
_LIMIT = 1 << 20


class Settings:
    def __init__(self, workspace: Workspace) -> None:
        self.path = os.path.join(workspace.root, "pulse.toml")
        self._file = self._read()
        self._check_keys(self._file, (*KEYS, *TABLES), prefix="")

    def get(self, key: str, parse: Callable[[str], T]) -> T | None:
        """The value of `timeout` or `budget.ok_lines`, or None if the user has not set it."""
        variable = "PULSE_" + key.upper().replace(".", "_")
        table, _, name = key.rpartition(".")
        if text := os.environ.get(variable, "").strip():
            source = variable
        elif (value := (self._table(table) if table else self._file).get(name)) is not None:
            text, source = str(value), f"{shown(self.path)}: {key}"
        else:
            return None
        try:
            return parse(text)
        except ValueError as error:
            raise UsageError(f"{source}: {error}") from None

    def table(self, name: str, keys: Iterable[str]) -> dict[str, Any]:
        """The table `[name]`, which may hold only `keys`."""
        table = self._table(name)
        self._check_keys(table, tuple(keys), prefix=f"{name}.")
        return table

    def error(self, message: str) -> UsageError:
        return UsageError(f"{shown(self.path)}: {message}")

    @property
    def shell(self) -> Shell:
        """The shell that suggested commands are written for."""
        return self.get("shell", shell_name) or default_shell()

    def _table(self, name: str) -> dict[str, Any]:
        table = self._file.get(name, {})
        if not isinstance(table, dict):
            raise self.error(f"{name} = {table!r} should be a table, under the line [{name}]")
        return _underscored(table)

    def _read(self) -> dict[str, Any]:
        try:
            text = read_text(self.path, limit=_LIMIT)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except OSError as error:
            raise UsageError(explain(error)) from None
        import tomllib  # Slow to load, and most folders have no settings.

        try:
            return _underscored(tomllib.loads(text))
        except RecursionError:
            raise self.error("is nested too deeply") from None
        except ValueError as error:
            raise self.error(_with_line(str(error), text)) from None

    def _check_keys(self, table: dict[str, Any], known: tuple[str, ...], prefix: str) -> None:
        for key in table:
            if key not in known:
                hint = did_you_mean(key, known)
                raise self.error(f"no setting is called {prefix + key!r}; {hint}")


def shell_name(text: str) -> Shell:
    name = text.strip().lower()
    if name in ("powershell", "pwsh"):
        return "powershell"
    if name in ("bash", "sh", "zsh"):
        return "bash"
    raise ValueError(f"{text!r} is not one of bash, sh, powershell")


def default_shell() -> Shell:
    login = os.path.basename(os.environ.get("SHELL", ""))
    # Git Bash sets SHELL on Windows, and PowerShell does not.
    return "powershell" if login == "pwsh" or (os.name == "nt" and not login) else "bash"


def _underscored(table: dict[str, Any]) -> dict[str, Any]:
    # People copy the flag's spelling, `max-log`, as often as they write `max_log`.
    return {key.replace("-", "_"): value for key, value in table.items()}


def _with_line(message: str, text: str) -> str:
    """Add the offending line to tomllib's message, which only gives its number."""
    lines = text.rstrip().split("\n")
    number = message.rpartition("at line ")[2].partition(",")[0]
    line = lines[min(int(number), len(lines)) - 1] if number.isdigit() else lines[-1]
    return f"{message}: {line.strip()[:80]!r}"
